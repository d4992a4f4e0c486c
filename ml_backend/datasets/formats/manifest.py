"""A CSV manifest: a row for each crop, with its file and whatever else is known."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath

from ml_backend.datasets.dataset import Dataset, Reading, Record, tracks_together
from ml_backend.datasets.format import Candidate, Format, Writer
from ml_backend.datasets.items import Item, Layout
from ml_backend.datasets.survey import TABLE_SUFFIXES, Survey
from ml_backend.datasets.texts import read_text
from ml_backend.errors import ReidError

# An export's list of where each crop came from. It is no second dataset.
PROVENANCE = "provenance.csv"
# Headers are compared by their letters alone. Where a role has several, the earliest here is taken.
_HEADERS = {
    "file": ("source", "path", "filepath", "imagepath", "imgpath", "file", "filename", "image", "img"),
    "copy": ("image",),
    "person": ("identity", "identityid", "person", "personid", "pid", "label", "id"),
    "camera": ("camera", "cameraid", "cam", "camid"),
    "track": ("track", "trackid", "tracklet"),
    "frame": ("frame", "frameid"),
    "split": ("split",),
    "provenance": ("provenance",),
}
_EMPTY = ("", "-", "-1", "na", "n/a", "#n/a", "nan", "null", "none", "unknown")
_SPLITS = {"": "train", "train": "train", "val": "train", "query": "query", "gallery": "gallery", "test": "gallery"}
_FORMULA = tuple("=+-@\t\r\n'")
_TITLE_ROWS = 20


def find(survey: Survey) -> Iterator[Candidate]:
    path = survey.path
    if path.is_file() and (survey.asks_for("csv") or path.suffix.lower() in TABLE_SUFFIXES):
        yield Candidate(path, partial(read, path))
    for table in sorted(survey.root.glob("[!.]*")) if path.is_dir() else []:
        if table.suffix.lower() in TABLE_SUFFIXES and table.name != PROVENANCE and is_manifest(table):
            yield Candidate(table, partial(read, table))


def is_manifest(path: Path) -> bool:
    """One that cannot be read may be one too, and is better refused than passed over."""
    try:
        return _find_header(read_text(path)) is not None
    except ReidError:
        return True


def read(path: Path, reading: Reading) -> Dataset:
    parts: dict[str, list[Record]] = {"train": [], "query": [], "gallery": []}
    sightings = []
    for line, row in _rows(path, reading):
        part = _SPLITS.get(row["split"].lower())
        if part is None:
            raise ReidError(f"Line {line} of {path} has the split “{row['split']}”. Use train, query or gallery.")
        file = _locate(row["file"], path.parent) or _locate(row["copy"], path.parent)
        if file is None:
            reading.skip(f"line {line} of {path}, “{row['file']}”", "there is no such file")
            continue
        person, camera, track, frame = (_value(row[role]) for role in ("person", "camera", "track", "frame"))
        track = track and f"{camera}:{track}"
        parts[part].append(Record(file, None if row["provenance"] == "model" else person, camera, track))
        if track and frame:
            sightings.append(((camera, frame), track))
    _refuse_two_spellings(path, parts["train"])
    together = tracks_together(sightings)
    return Dataset("a CSV manifest", str(path), parts["train"], parts["query"], parts["gallery"], together=together)


def _rows(path: Path, reading: Reading) -> Iterator[tuple[int, dict[str, str]]]:
    text = read_text(path)
    if (found := _find_header(text)) is None:
        raise ReidError(
            f"{path} has no header row with a column of files. Name it path, and the others identity and camera."
        )
    delimiter, skipped = found
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        header = list(map(_letters, next(islice(reader, skipped, None))))
        columns = {role: next((name for name in names if name in header), None) for role, names in _HEADERS.items()}
        if twice := next((name for name in columns.values() if name and header.count(name) > 1), None):
            raise ReidError(f"{path} has two columns called {twice}. Rename one.")
        if columns["person"] == "id":
            raise ReidError(f"The column “id” in {path} could number people or rows. Call it identity, or row.")
        if columns["person"] is None and (unused := [name for name in header if name and name not in columns.values()]):
            reading.skip(f"the columns {', '.join(unused)} of {path}", "if one holds the people, call it identity")
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise ReidError(
                    f"Line {reader.line_num} of {path} has more cells than the header. "
                    f"Quote any “{delimiter}” in a cell."
                )
            row = dict(zip(header, map(_unguarded, cells), strict=False))
            if any(row.values()) and list(map(_letters, cells)) != header:
                yield reader.line_num, {role: row.get(name, "") if name else "" for role, name in columns.items()}
    except csv.Error as error:
        raise ReidError(f"Line {reader.line_num} of {path} is not valid CSV: {error}.") from None


def _find_header(text: str) -> tuple[str, int] | None:
    """The delimiter, and how many rows lie above the header: the row that names the most known columns."""
    known, found = {name for names in _HEADERS.values() for name in names}, []
    for delimiter in ",;\t|":
        rows = csv.reader(io.StringIO(text[:20_000], newline=None), delimiter=delimiter, skipinitialspace=True)
        for skipped, cells in enumerate(islice(rows, _TITLE_ROWS)):
            names = set(map(_letters, cells))
            if names.intersection(_HEADERS["file"]):
                found.append((len(names & known), delimiter, skipped))
    return max(found, key=lambda each: each[0])[1:] if found else None


def _letters(header: str) -> str:
    return re.sub(r"[\s_-]", "", header).lower()


def _value(cell: str) -> str | None:
    """A spreadsheet or pandas may have saved 7 as 7.0."""
    cell = re.sub(r"^(-?\d+)[.,]00?$", r"\1", unicodedata.normalize("NFC", cell))
    return None if cell.lower() in _EMPTY else cell


def _locate(cell: str, folder: Path) -> Path | None:
    """Relative to the manifest. A path from another machine is tried without its first folders."""
    if not cell or "\0" in cell or len(cell) > 1000:
        return None
    path = PurePosixPath(cell.replace("\\", "/"))
    is_foreign = path.is_absolute() or (path.parts[:1] and path.parts[0].endswith(":"))
    tails = [path, *(PurePosixPath(*path.parts[n:]) for n in range(1, len(path.parts)) if is_foreign)]
    # macOS spells accents differently from the rest.
    spellings = (
        spelt for tail in tails for spelt in (str(tail), *(unicodedata.normalize(f, str(tail)) for f in ("NFC", "NFD")))
    )
    found = next((folder / each for each in spellings if os.path.isfile(folder / each)), None)  # noqa: PTH113
    return found and found.parent.resolve() / found.name


def _refuse_two_spellings(path: Path, records: list[Record]) -> None:
    spellings: dict[str, str] = {}
    for person in (record.person for record in records if record.person):
        if (first := spellings.setdefault(person.casefold().lstrip("0"), person)) != person:
            raise ReidError(
                f"“{first}” and “{person}” in {path} could be one person or two. Spell them alike, or more apart."
            )


def lay_out(items: list[Item], _folder: Path) -> Layout:
    return Layout([f"images/{item.crop:06}{item.mark}.png" for item in items])


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A cell that a spreadsheet would run as a formula gets an apostrophe, which the reader takes off."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows([f"'{c}" if isinstance(c, str) and c.startswith(_FORMULA) else c for c in row] for row in rows)
    return text.getvalue()


def _unguarded(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") else cell


FORMATS = [Format("csv", find, Writer(lay_out))]
