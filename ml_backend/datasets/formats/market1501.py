"""Market-1501's layout, in which 0002_c1s1_000451_03.jpg shows person 2 to camera 1. CUHK03's folders have it too."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ml_backend.datasets.dataset import Dataset, Reading
from ml_backend.datasets.file_names import names_fit, records
from ml_backend.datasets.format import Candidate, Evidence, Format, Writer
from ml_backend.datasets.images import image_files
from ml_backend.datasets.items import Item, Layout, Part, numbered, part_called
from ml_backend.datasets.survey import Survey
from ml_backend.errors import ReidError

TRAIN, QUERY, GALLERY = "bounding_box_train", "query", "bounding_box_test"
CUHK03_BOXES = ("detected", "labeled")
# CVAT and VeRi-776 have names of their own for it.
_POOLS = (TRAIN, "bounding_box_default", "image_train")
_MOST_PEOPLE, _MOST_CAMERAS = 1501, 6
# The field's loaders look for this anywhere in a file's whole path.
_LOADERS_PATTERN = re.compile(r"[-\d]+_c\d")


def find(survey: Survey) -> Iterator[Candidate]:
    is_asked = survey.asks_for("market1501")
    for place in survey.places:
        is_marked = (place / TRAIN).is_dir() or any(names_fit(image_files(place / name)) for name in _POOLS[1:])
        if is_marked and (is_asked or place.name not in CUHK03_BOXES):
            yield Candidate(place, partial(read, place))
    if survey.path.is_dir() and (is_asked or names_fit(survey.images)):
        reader = partial(_read_names, survey.path, survey.images)
        yield Candidate(survey.path, reader, Evidence.FILE_NAMES, "people from the file names")


def read(root: Path, reading: Reading) -> Dataset:
    layout = f"CUHK03's folders, {root.name}" if root.name in CUHK03_BOXES else "Market-1501"
    paths: dict[Part, list[Path]] = {part: [] for part in Part}
    for folder in sorted(filter(Path.is_dir, root.glob("[!._]*"))):
        # Other folders, such as train/, are often the same crops rearranged.
        is_own = folder.name == QUERY or folder.name.startswith(("bounding_box_", "image_"))
        if is_own and (part := part_called(folder.name)):
            paths[part] += image_files(folder)
        else:
            reading.skip(folder, "it belongs to no split")
    pool, query = records(paths[Part.TRAIN], reading), records(paths[Part.QUERY], reading)
    has_distractors = all(record.person != "0" for record in query)
    return Dataset(layout, str(root), pool, query, records(paths[Part.GALLERY], reading, is_gallery=has_distractors))


def _read_names(folder: Path, paths: list[Path], reading: Reading) -> Dataset:
    """One split's folder, or any folder of files named that way, as the pool."""
    root, is_gallery = folder.parent if folder.name == TRAIN else folder, folder.name == GALLERY
    pool = records(paths, reading, is_gallery=is_gallery)
    if is_gallery:
        reading.guess(f"Person 0 in {GALLERY} stands for distractors, and gets no label.")
    elif any(record.person == "0" for record in pool):
        reading.guess("Person 0 is a person like the others. If it stands for no label, import those files apart.")
    return Dataset("Market-1501's file names", str(root), pool)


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
