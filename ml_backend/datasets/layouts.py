"""Telling which layout a folder has."""

from pathlib import Path

from ml_backend.datasets import market1501
from ml_backend.datasets.dataset import Dataset, Record
from ml_backend.datasets.images import SUFFIXES, image_files
from ml_backend.errors import ReidError


def read_dataset(path: Path) -> Dataset:
    if not path.is_dir():
        raise ReidError(f"{path} is not a folder. Give a folder of person crops.")
    dataset = _read(path.resolve())
    if not dataset.pool:
        raise ReidError(f"{path} holds no crops to label. Looked for {', '.join(sorted(SUFFIXES))}.")
    return dataset


def _read(folder: Path) -> Dataset:
    # Archives unpack into a folder of their own, and people point at the one above it.
    splits = [*folder.glob(market1501.TRAIN), *folder.glob(f"[!._]*/{market1501.TRAIN}")]
    if len(splits) > 1:
        names = " and ".join(sorted(str(split.parent) for split in splits))
        raise ReidError(f"{folder} holds several datasets: {names}. Give one of them.")
    if splits:
        return market1501.read(splits[0].parent)
    paths = image_files(folder)
    if market1501.names_fit(paths):
        return market1501.read_split(folder)
    return Dataset("folder of crops", folder, [Record(path) for path in paths])
