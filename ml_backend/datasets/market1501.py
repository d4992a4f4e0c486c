"""Market-1501's layout, in which 0002_c1s1_000451_03.jpg shows person 2 to camera 1."""

import re
from pathlib import Path

from ml_backend.datasets.dataset import Dataset, Record
from ml_backend.datasets.images import image_files
from ml_backend.errors import ReidError

TRAIN, QUERY, GALLERY = "bounding_box_train", "query", "bounding_box_test"
_NAME = re.compile(r"(-1|\d{1,9})_c(\d{1,4})(?:s\d+)?_", re.IGNORECASE | re.ASCII)
_JUNK, _DISTRACTOR = -1, 0


def read(root: Path) -> Dataset:
    return Dataset("Market-1501", root, *(_split(root / name) for name in (TRAIN, QUERY, GALLERY)))


def read_split(folder: Path) -> Dataset:
    """One split's folder, or any folder of files named that way, as the pool."""
    root = folder.parent if folder.name == TRAIN else folder
    return Dataset("Market-1501 file names", root, _split(folder))


def names_fit(paths: list[Path]) -> bool:
    """Most of them do. The others are then refused by name, so that no camera is dropped in silence."""
    return 2 * sum(bool(_NAME.match(path.name)) for path in paths) > len(paths)


def _split(folder: Path) -> list[Record]:
    records = []
    for path in image_files(folder) if folder.is_dir() else []:
        if not (match := _NAME.match(path.name)):
            raise ReidError(
                f"{path} lies among Market-1501's file names but is not named like 0002_c1s1_000451_03.jpg. "
                "Rename it or move it out."
            )
        person, camera = int(match[1]), int(match[2])
        if person != _JUNK:
            records.append(Record(path, None if person == _DISTRACTOR else str(person), camera))
    return records
