"""CUHK03's cuhk-03.mat: HDF5 with transposed arrays. A person is a camera pair and a row, with ten slots."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from PIL import Image
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from ml_backend.datasets.dataset import Dataset, Reading, Record
from ml_backend.datasets.format import Candidate, Format
from ml_backend.datasets.formats import market1501
from ml_backend.datasets.images import MOST_PIXELS
from ml_backend.datasets.survey import Survey
from ml_backend.errors import ReidError

MARKER = "cuhk-03.mat"
SPLITS = 20
_SLOTS_A_VIEW = 5


def find(boxes: str, survey: Survey) -> Iterator[Candidate]:
    for mat in [survey.path] if survey.path.suffix.lower() == ".mat" else [place / MARKER for place in survey.places]:
        if mat.is_file():
            yield Candidate(mat, partial(read, mat, boxes))
    for place in survey.places:
        if place.name == boxes and (place / market1501.TRAIN).is_dir():
            yield Candidate(place, partial(market1501.read, place))


def read(file: Path, boxes: str, reading: Reading) -> Dataset:
    """`boxes` is "detected" or "labeled". The default split is the first of the paper's twenty."""
    split = reading.options.split or "1"
    if split not in ("new", *map(str, range(1, SPLITS + 1))):
        raise ReidError(f"CUHK03 has splits 1 to {SPLITS} and “new”, and no split {split}.")
    try:
        with h5py.File(file) as mat:
            crops = dict(_crops(mat, file, boxes, reading))
            if split == "new":
                return _new_protocol(file, boxes, crops)
            tested = {f"{int(pair)}_{int(row):03}" for pair, row in mat[mat["testsets"][0][int(split) - 1]][:].T}
    except (OSError, KeyError, IndexError, ValueError, TypeError, MatReadError) as error:
        raise ReidError(f"Could not read {file} as CUHK03's: {error}") from error
    test = [record for record in crops.values() if record.person in tested]
    pool = [record for record in crops.values() if record.person not in tested]
    return Dataset(f"CUHK03, {boxes}, split {split} of {SPLITS}", str(file), pool, test, test, single_shot=True)


def _crops(mat: Any, file: Path, boxes: str, reading: Reading) -> Iterator[tuple[str, Record]]:
    """Under the names that the new protocol gives them."""
    pairs = [mat[reference][:].T for reference in mat[boxes][0]]
    people = [(pair, row, slots) for pair, rows in enumerate(pairs, 1) for row, slots in enumerate(rows, 1)]
    for done, (pair, row, slots) in enumerate(people, 1):
        for slot, reference in enumerate(slots):
            pixels, view = mat[reference], slot // _SLOTS_A_VIEW + 1
            if pixels.ndim == 3 and 0 < pixels.size <= MOST_PIXELS:
                name = f"{pair}_{row:03}_{view}_{slot + 1:02}"
                path = reading.scratch / f"{name}.bmp"
                Image.fromarray(np.asarray(pixels[:].T, dtype=np.uint8)).save(path)
                # Each pair has two cameras of its own.
                camera = str(2 * (pair - 1) + view)
                yield name, Record(path, f"{pair}_{row:03}", camera, origin=f"{file}#{boxes}/{name}")
        reading.progress("Unpacking", done, len(people))


def _new_protocol(file: Path, boxes: str, crops: dict[str, Record]) -> Dataset:
    name = f"cuhk03_new_protocol_config_{boxes}.mat"
    config = next((folder / name for folder in file.parents[:2] if (folder / name).is_file()), None)
    if config is None:
        raise ReidError(f"The new protocol's split is in {name}. Put that beside {file}.")
    split = loadmat(config)
    records = [crops[Path(str(cell[0])).stem] for cell in split["filelist"].ravel()]
    pool, query, gallery = (
        [records[int(n) - 1] for n in split[f"{part}_idx"].ravel()] for part in ("train", "query", "gallery")
    )
    return Dataset(f"CUHK03, {boxes}, new protocol", str(file), pool, query, gallery)


FORMATS = [Format(f"cuhk03-{boxes}", partial(find, boxes)) for boxes in market1501.CUHK03_BOXES]
