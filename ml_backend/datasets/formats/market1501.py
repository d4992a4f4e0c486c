"""Market-1501's layout, in which 0002_c1s1_000451_03.jpg shows person 2 to camera 1. CUHK03's folders have it too."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ml_backend.datasets.dataset import Dataset, Reading, Record
from ml_backend.datasets.format import Candidate, Evidence, Format, Writer
from ml_backend.datasets.images import image_files
from ml_backend.datasets.items import Item, Layout, Part, numbered
from ml_backend.datasets.survey import Survey
from ml_backend.errors import ReidError

TRAIN, QUERY, GALLERY = "bounding_box_train", "query", "bounding_box_test"
CUHK03_BOXES = ("detected", "labeled")
_NAME = re.compile(r"(-1|\d{1,9})_c(\d{1,10})(?:s\d+)?_", re.IGNORECASE | re.ASCII)
_JUNK, _DISTRACTOR = -1, 0
_MOST_PEOPLE, _MOST_CAMERAS = 1501, 6
# The field's loaders look for this anywhere in a file's whole path.
_LOADERS_PATTERN = re.compile(r"[-\d]+_c\d")


def find(survey: Survey) -> Iterator[Candidate]:
    is_asked = survey.asks_for("market1501")
    for place in survey.places:
        if (place / TRAIN).is_dir() and (is_asked or place.name not in CUHK03_BOXES):
            yield Candidate(place, partial(read, place))
    if survey.path.is_dir() and (is_asked or names_fit(survey.images)):
        reader = partial(read_names, survey.path, survey.images)
        yield Candidate(survey.path, reader, Evidence.FILE_NAMES, "people from the file names")


def read(root: Path, reading: Reading) -> Dataset:
    layout = f"CUHK03's folders, {root.name}" if root.name in CUHK03_BOXES else "Market-1501"
    for name in ("gt_bbox", "gt_query"):
        if (root / name).is_dir():
            reading.skip(root / name, "it belongs to no split")
    splits = (records(image_files(root / name), reading) for name in (TRAIN, QUERY, GALLERY))
    return Dataset(layout, str(root), next(splits), next(splits), next(splits))


def read_names(folder: Path, paths: list[Path], reading: Reading) -> Dataset:
    """One split's folder, or any folder of files named that way, as the pool."""
    root = folder.parent if folder.name == TRAIN else folder
    return Dataset("Market-1501's file names", str(root), records(paths, reading))


def person_and_camera(path: Path) -> tuple[int, str] | None:
    match = _NAME.match(path.name)
    return (int(match[1]), match[2]) if match else None


def names_fit(paths: list[Path]) -> bool:
    """Most of them do. The others are then refused by name, so that no camera is dropped in silence."""
    return 2 * sum(bool(_NAME.match(path.name)) for path in paths) > len(paths)


def records(paths: list[Path], reading: Reading) -> list[Record]:
    found = []
    for path in paths:
        if not (named := person_and_camera(path)):
            raise ReidError(
                f"{path} lies among Market-1501's file names but is not named like 0002_c1s1_000451_03.jpg. "
                "Rename it or move it out."
            )
        person, camera = named
        if person == _JUNK:
            reading.skip(path, "person -1 is junk")
        else:
            found.append(Record(path, None if person == _DISTRACTOR else str(person), camera))
    return found


def lay_out(items: list[Item], folder: Path) -> Layout:
    people, cameras = numbered(item.identity for item in items), numbered(item.camera for item in items)
    if len(people) > _MOST_PEOPLE or len(cameras) > _MOST_CAMERAS:
        raise ReidError(
            f"Market-1501's layout holds up to {_MOST_PEOPLE:,} people and {_MOST_CAMERAS} cameras, and this has "
            f"{len(people):,} and {len(cameras):,}. Use --format msmt17, which has no such limit."
        )
    if trap := _LOADERS_PATTERN.search(str(folder)):
        raise ReidError(f"Loaders would read “{trap[0]}” in {folder} as every crop's person and camera. Give another.")
    if all(camera in range(1, _MOST_CAMERAS + 1) for camera in cameras):
        cameras = {camera: camera or 0 for camera in cameras}
    splits = {Part.TRAIN: TRAIN, Part.QUERY: QUERY, Part.GALLERY: GALLERY}
    return Layout(
        [
            f"market1501/Market-1501-v15.09.15/{splits[item.part]}/"
            f"{people[item.identity]:04}_c{cameras[item.camera]}s1_{item.crop:06}_00{item.mark}.jpg"
            for item in items
        ]
    )


FORMATS = [Format("market1501", find, Writer(lay_out, needs_split=True))]
