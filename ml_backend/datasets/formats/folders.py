"""A folder for each identity, on its own or under train/, query/ and gallery/."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ml_backend.datasets.dataset import Dataset, Reading, Record
from ml_backend.datasets.format import Candidate, Evidence, Format, Writer
from ml_backend.datasets.formats import market1501
from ml_backend.datasets.items import Item, Layout, Part
from ml_backend.datasets.survey import Survey

_NOT_A_PERSON = re.compile(
    r"(c|cam|camera|day|seq|sequence|scene|vid|video|clip|batch|part|set|session|run|track|tracklet)[\W_]*\d.*"
    r"|cam[\W_].*|.*camera.*|\d{4}-\d\d-\d\d.*|20\d\d[01]\d[0-3]\d"
    r"|train|test|val|query|gallery|images|crops|unlabell?ed|unknown|unsorted|misc|other",
    re.IGNORECASE,
)
_MOST_CROPS_OF_MOST_PEOPLE = 1000


def find(survey: Survey) -> Iterator[Candidate]:
    if not survey.path.is_dir():
        return
    root, paths = survey.root, survey.images
    is_plain = survey.asks_for("folders") or has_splits(root, paths)
    if is_plain or len(by_folder(root, paths).keys() - {""}) > 1:
        why = None if is_plain else doubt(root, paths)
        yield Candidate(root, partial(read, root, paths), Evidence.FOLDERS, "a folder for each person", why)


def read(root: Path, paths: list[Path], reading: Reading) -> Dataset:
    if not has_splits(root, paths):
        return Dataset("a folder for each identity", str(root), _records(root, paths, reading))
    parts: dict[str, list[Record]] = {part: [] for part in Part}
    for top, own in by_folder(root, paths).items():
        if top.lower() in parts:
            parts[top.lower()] = _records(root / top, own, reading)
        else:
            reading.skip(root / top, "it is not train, query or gallery")
    return Dataset("a folder for each identity, in splits", str(root), parts["train"], parts["query"], parts["gallery"])


def by_folder(root: Path, paths: list[Path]) -> dict[str, list[Path]]:
    """Under the folder right below `root`. Files that lie in `root` itself are under ""."""
    grouped: dict[str, list[Path]] = {}
    depth = len(root.parts)
    for path in paths:
        grouped.setdefault(path.parts[depth] if len(path.parts) > depth + 1 else "", []).append(path)
    return grouped


def has_splits(root: Path, paths: list[Path]) -> bool:
    return "train" in map(str.lower, by_folder(root, paths))


def doubt(root: Path, paths: list[Path]) -> str | None:
    """Why the folders may be something other than people."""
    folders = by_folder(root, paths)
    if loose := folders.get(""):
        return f"{loose[0].name} is in no folder"
    if odd := next((name for name in folders if _NOT_A_PERSON.fullmatch(name)), None):
        return f"“{odd}” does not sound like a person"
    if sorted(map(len, folders.values()))[len(folders) // 2] > _MOST_CROPS_OF_MOST_PEOPLE:
        return f"most folders hold over {_MOST_CROPS_OF_MOST_PEOPLE:,} crops"
    if market1501.names_fit(paths):
        pairs = {
            (name, named[0])
            for name, own in folders.items()
            for named in map(market1501.person_and_camera, own)
            if named
        }
        if any(Counter(side).most_common(1)[0][1] > 1 for side in zip(*pairs, strict=True)):
            return "the file names give other people than the folders"
    return None


def _records(root: Path, paths: list[Path], reading: Reading) -> list[Record]:
    folders = by_folder(root, paths)
    if list(folders) == [""] and market1501.names_fit(paths):
        return market1501.records(paths, reading)
    if folders.pop("-1", None):
        reading.skip(root / "-1", "person -1 is junk")
    return [
        Record(path, name or None, named[1] if (named := market1501.person_and_camera(path)) else None)
        for name, own in folders.items()
        for path in own
    ]


def lay_out(items: list[Item], _folder: Path) -> Layout:
    is_split = any(item.part is not Part.TRAIN for item in items)
    return Layout(
        [
            f"{f'{item.part}/' if is_split else ''}{item.identity:04}/"
            f"{item.identity:04}{'' if item.camera is None else f'_c{item.camera}'}_{item.crop:06}{item.mark}.png"
            for item in items
        ]
    )


FORMATS = [Format("folders", find, Writer(lay_out))]
