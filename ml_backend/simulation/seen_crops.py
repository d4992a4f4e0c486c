"""Keeping what a model was trained on out of its test. A copy is known by its pixels, whatever it is called."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from ml_backend.core.arrays import NO_CAMERA, NOBODY, Floats, Mask, row_blocks
from ml_backend.datasets.images import UnreadableImageError, decode
from ml_backend.errors import ReidError
from ml_backend.progress import Progress
from ml_backend.simulation.splits import Split, Splits

_SIZE = 8, 16
# The root mean square difference of two thumbnails, out of 255. A JPEG of a crop stays below it.
_SAME_CROP = 3


class SeenCrops:
    def __init__(self, files: list[Path], sources: set[str], progress: Progress) -> None:
        self._sources, self._progress = sources, progress
        self._thumbnails = _thumbnails(files, progress)

    def left_out_of(self, splits: Splits, where: Path) -> Splits:
        """Without those crops, and without their people, whose other crops would flatter the model too."""
        test = splits.test
        seen = self._are_seen(test)
        if not seen.any():
            return splits
        kept = np.flatnonzero(~(seen | np.isin(test.people, test.people[seen & (test.people != NOBODY)])))
        queries, gallery = kept[kept < splits.queries], kept[kept >= splits.queries]
        if not any(_has_match(test, query, gallery) for query in queries):
            raise ReidError(
                f"{seen.sum():,} of the test crops in {where} are in this workspace's pool, so the score would "
                "flatter the model. Give a dataset with a query and a gallery of other crops."
            )
        rest = Split(
            [test.images[n] for n in kept], [test.sources[n] for n in kept], test.people[kept], test.cameras[kept]
        )
        return replace(splits, test=rest, queries=len(queries))

    def _are_seen(self, test: Split) -> Mask:
        seen = np.array([source in self._sources for source in test.sources])
        ours, theirs = self._thumbnails, _thumbnails(test.images, self._progress)
        lengths = np.einsum("ij,ij->i", ours, ours)
        for block in row_blocks(len(theirs), len(ours)):
            squares = (theirs[block] ** 2).sum(axis=1)[:, None] + lengths - 2 * theirs[block] @ ours.T
            seen[block] |= (squares < _SAME_CROP**2 * ours.shape[1]).any(axis=1)
        return seen


def _has_match(test: Split, query: int, gallery: np.ndarray) -> bool:
    person, camera = test.people[query], test.cameras[query]
    elsewhere = (test.cameras[gallery] != camera) | (camera == NO_CAMERA)
    return bool(person != NOBODY and ((test.people[gallery] == person) & elsewhere).any())


def _thumbnails(files: list[Path], progress: Progress) -> Floats:
    """A file that cannot be read is like no other."""
    rows = np.full((len(files), 3 * _SIZE[0] * _SIZE[1]), np.nan, dtype=np.float32)
    for row, file in enumerate(files):
        with suppress(UnreadableImageError):
            rows[row] = np.asarray(decode(file).resize(_SIZE, Image.Resampling.BILINEAR)).ravel()
        progress("Comparing with the pool", row + 1, len(files))
    return rows
