"""A CSV manifest: a row for each crop, with its file and whatever else is known."""

import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath

from ml_backend.datasets import columns
from ml_backend.datasets.boxes import Box, Edges, edges_of, people_among
from ml_backend.datasets.classes import choose_classes, is_class, is_people
from ml_backend.datasets.columns import BoxColumns, box_columns, letters, place_of, settle_style
from ml_backend.datasets.cutting import cut_dataset
from ml_backend.datasets.dataset import BoxStyle, Dataset, Place, Reading, Record, tracks_together
from ml_backend.datasets.files import head_of
from ml_backend.datasets.format import Candidate, Format, Writer
from ml_backend.datasets.frame_numbers import first_frame_of_video
from ml_backend.datasets.frames import frame_size, is_video
from ml_backend.datasets.items import Item, Layout, Part, part_called
from ml_backend.datasets.pictures import Pictures
from ml_backend.datasets.spelling import class_in, name_in, refuse_two_spellings
from ml_backend.datasets.studio_tasks import holds_rectangles
from ml_backend.datasets.survey import TABLE_SUFFIXES, Survey
from ml_backend.datasets.tables import Table, read_table
from ml_backend.errors import ReidError

# An export's list of where each crop came from. It is no second dataset.
PROVENANCE = "provenance.csv"
_FILE = ("source", "path", "filepath", "imagepath", "imgpath", "file", "filename", "image", "img", "imagename")
# Where a role has several headers, the earliest here is taken.
_HEADERS = {
    "file": _FILE,
    "copy": ("image",),
    "person": ("identity", "identityid", "person", "personid", "pid", "label", "id"),
    "camera": ("camera", "cameraid", "cam", "camid"),
    "track": columns.TRACK,
    "frame": columns.FRAME,
    "class": columns.CLASS,
    "label": ("label",),
    "split": ("split",),
    "provenance": ("provenance",),
    "footage": ("footage",),
}
_SAMPLED_ROWS = 50


@dataclass(frozen=True)
class _Row:
    file: Path
    part: Part
    person: str | None
    camera: str | None
    track: str | None
    frame: str | None
    kind: str | None
    footage: str  # an export's: what the box lies on, when the file is the finished crop
    box: Edges | None  # as the numbers stand


def find(survey: Survey) -> Iterator[Candidate]:
    path = survey.path
    tables = [each for each in survey.others if each.suffix.lower() in TABLE_SUFFIXES or each == path]
    tables = [each for each in tables if not holds_rectangles(head_of(each, 1_000_000))]
    if path in tables and (survey.asks_for("csv") or path.suffix.lower() in TABLE_SUFFIXES):
        yield Candidate(path, partial(_read, survey, [path], path))
    elif path.is_dir():
        tables = [each for each in tables if each.name != PROVENANCE]
        at_top = [each for each in tables if each.parent == survey.root and is_manifest(each)]
        yield from (Candidate(each, partial(_read, survey, [each], each)) for each in at_top)
        # Detection datasets have a table of boxes in each split's folder.
        if not at_top and (deeper := list(filter(_has_boxes, tables))):
            yield Candidate(deeper[0], partial(_read, survey, deeper, path))


def is_manifest(path: Path) -> bool:
    """One that cannot be read may be one too, and is better refused than passed over."""
    try:
        return _table(path) is not None
    except ReidError:
        return True


def _has_boxes(path: Path) -> bool:
    try:
        table = _table(path)
    except ReidError:
        return False
    return bool(table and box_columns(header := list(map(letters, table.header))) and "footage" not in header)


def _table(path: Path) -> Table | None:
    return read_table(path, _FILE, {name for names in _HEADERS.values() for name in names})


def _read(survey: Survey, paths: list[Path], root: Path, reading: Reading) -> Dataset:
    rows, boxes, pictures = list[_Row](), None, Pictures(survey)
    for path in paths:
        if (table := _table(path)) is None:
            raise ReidError(
                f"{path} has no header row with a column of files. Name it path, and the others identity and camera. "
                "If it is a tracker's output, give it as --tracks."
            )
        boxes = None if reading.options.boxes is BoxStyle.NONE else box_columns(list(map(letters, table.header)))
        rows += _rows(table, boxes, pictures, reading)
    if boxes and _are_on_frames(rows, boxes, root, reading):
        pictures.note_missing(True, reading)
        return _cut(rows, boxes, root, reading)
    pictures.note_missing(bool(rows), reading)
    if any(row.kind and is_people(row.kind) for row in rows) or reading.options.classes:
        kept = choose_classes((row.kind for row in rows), root, reading)
        rows = [row for row in rows if row.kind is None or row.kind in kept]
    parts = [[_record(row) for row in rows if row.part is part] for part in Part]
    refuse_two_spellings((record.person for record in parts[0]), root)
    seen = (
        ((row.footage, row.camera, row.frame), f"{row.camera}:{row.track}") for row in rows if row.track and row.frame
    )
    return Dataset("a CSV manifest", str(root), parts[0], parts[1], parts[2], together=tracks_together(seen))


def _rows(table: Table, boxes: BoxColumns | None, pictures: Pictures, reading: Reading) -> Iterator[_Row]:
    path, places = table.path, _roles(table, boxes, reading)
    for line, cells in table.rows():
        row = {role: "" if place is None else cells[place] for role, place in places.items()}
        if (part := part_called(row["split"] or "train")) is None:
            raise ReidError(f"Line {line} of {path} has the split “{row['split']}”. Use train, query or gallery.")
        folder = reading.options.images or path.parent
        file = _locate(row["file"], folder) or _locate(row["copy"], folder)
        if file is None and boxes and places["footage"] is None and re.fullmatch(r"[^/\\]+", row["file"]):
            # A file of boxes often names its pictures without their folder.
            if (file := pictures.find(row["file"], path)) is None:
                continue
        elif file is None:
            reading.skip(f"line {line} of {path}, “{row['file']}”", "there is no such file")
            continue
        try:
            box = boxes.numbers(cells) if boxes and any(name_in(cells[place]) for place in boxes.places) else None
        except ValueError:
            raise ReidError(f"Line {line} of {path} has a box that is not four numbers.") from None
        person, camera, track, frame = (name_in(row[role]) for role in ("person", "camera", "track", "frame"))
        person = None if row["provenance"] == "model" else person
        yield _Row(file, part, person, camera, track, frame, class_in(row["class"]), row["footage"], box)


def _roles(table: Table, boxes: BoxColumns | None, reading: Reading) -> dict[str, int | None]:
    path, header, options = table.path, list(map(letters, table.header)), reading.options
    places = {role: place_of(names, header) for role, names in _HEADERS.items()}
    if twice := next((header[p] for p in places.values() if p is not None and header.count(header[p]) > 1), None):
        raise ReidError(f"{path} has two columns called {twice}. Rename one.")
    if (label := places["label"]) is not None and places["class"] is None and options.identity_from != "label":
        values = {cells[label] for _, cells in table.rows()}
        if options.classes or any(map(is_people, values)) or (boxes and any(map(is_class, values))):
            reading.guess("The column “label” holds classes. If it holds people, give --identity-from label.")
            places["class"], places["person"] = label, None if places["person"] == label else places["person"]
        elif boxes and places["person"] == label and not options.identity_from and "footage" not in header:
            if all(value.isdecimal() for value in values - {""}) and not options.hide_labels:
                raise ReidError(
                    f"The column “label” in {path} could number people or classes. "
                    "Give --identity-from label, or --class and the number that people have."
                )
            reading.guess("The column “label” holds identities. If it holds classes, give --class.")
    if options.identity_from:
        places["person"] = place_of([letters(options.identity_from)], header)
        if places["person"] is None and options.identity_from != "none":
            raise ReidError(f"{path} has no column {options.identity_from}. It has {', '.join(table.header)}.")
    elif (person := places["person"]) is not None and header[person] == "id":
        raise ReidError(f"The column “id” in {path} could number people or rows. Call it identity, or row.")
    elif person is None:
        used = {*places.values(), *(boxes.places if boxes else ())} - {None if boxes else places["class"]}
        if unused := [
            name for place, name in enumerate(header) if name not in ("", "width", "height") and place not in used
        ]:
            reading.skip(f"the columns {', '.join(unused)} of {path}", "if one holds the people, call it identity")
    return places


def _are_on_frames(rows: list[_Row], boxes: BoxColumns, where: Path, reading: Reading) -> bool:
    """Or else the files are finished crops, and the boxes say where they came from."""
    boxed = [(row.file, row.box) for row in rows if row.box and not row.footage]
    if not boxed or reading.options.boxes or len(set(boxed)) > len(dict(boxed)) or is_video(boxed[0][0]):
        return bool(boxed)
    fits = []
    for file, numbers in boxed[:: len(boxed) // _SAMPLED_ROWS + 1]:
        if size := frame_size(file):
            left, top, right, bottom = edges_of(numbers, boxes.style)
            is_the_crop = abs(right - left - size[0]) <= 2 and abs(bottom - top - size[1]) <= 2
            fits.append(not is_the_crop and (left + right) / 2 < size[0] and (top + bottom) / 2 < size[1])
    if fits and 0.2 < sum(fits) / len(fits) < 0.9:
        raise ReidError(
            f"Only some of the boxes in {where} fit their files. Give --boxes {boxes.style} to cut them, "
            "or --boxes none if the files are crops already."
        )
    if 2 * sum(fits) > len(fits):
        reading.guess("The files are whole frames, and the boxes are cut from them. If not, give --boxes none.")
        return True
    reading.guess(f"The files are crops already, since the boxes do not fit them. If not, give --boxes {boxes.style}.")
    return False


def _cut(rows: list[_Row], boxes: BoxColumns, root: Path, reading: Reading) -> Dataset:
    boxed = [(row, row.box) for row in rows if row.box]
    if bare := len(rows) - len(boxed):
        reading.skip(f"{bare:,} rows of {root}", "they have no box")
    style, in_shares = settle_style(boxes, [box for _, box in boxed], frame_size(boxed[0][0].file), root, reading)
    shift = _frame_shift([row for row, _ in boxed if is_video(row.file)], root, reading)
    # Only a set with queries is split for scoring. A detector's test images are more people to label.
    has_queries = any(row.part is Part.QUERY for row in rows)
    parts = []
    for part in Part:
        found = []
        for row, numbers in boxed:
            if part is (row.part if has_queries else Part.TRAIN):
                frame = int(row.frame or 0) + shift if is_video(row.file) else None
                box = Box(row.file, edges_of(numbers, style), in_shares, frame=frame, kind=row.kind, person=row.person)
                track = row.track and f"{os.path.relpath(box.sequence, root)}:{row.camera}:{row.track}"
                found.append(replace(box, camera=row.camera, track=track))
        people = people_among(found, root, reading) if found else []
        parts.append(cut_dataset("a CSV manifest of boxes", root, people, reading))
    return replace(parts[0], query=parts[1].pool, gallery=parts[2].pool)


def _frame_shift(in_videos: list[_Row], where: Path, reading: Reading) -> int:
    if not in_videos:
        return 0
    if odd := next((row for row in in_videos if not (row.frame or "").isdecimal()), None):
        raise ReidError(f"{where} has a box on {odd.file.name} without a whole number in the column frame.")
    return 1 - first_frame_of_video(min(int(row.frame or 0) for row in in_videos), where, reading)


def _record(row: _Row) -> Record:
    place = None
    if row.footage and row.box:
        left, top, width, height = map(round, row.box)
        frame = int(row.frame) if row.frame and row.frame.isdecimal() else None
        place = Place(row.footage, frame, (left, top, width, height))
    return Record(row.file, row.person, row.camera, row.track and f"{row.camera}:{row.track}", place=place)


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


def lay_out(items: list[Item], _folder: Path) -> Layout:
    return Layout([f"images/{item.crop:06}{item.mark}.png" for item in items])


FORMATS = [Format("csv", find, Writer(lay_out, takes_unlabelled=True))]
