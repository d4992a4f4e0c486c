"""Training batches: a few crops each of several people, augmented."""

import numpy as np

from ml_backend.core.arrays import NOBODY, Ints
from ml_backend.model.pixels import Pixels

VIEWS = 4
_ERASE_CHANCE = 0.5


class Sampler:
    """Each person comes once before any comes again."""

    def __init__(self, labels: Ints, cameras: Ints, rng: np.random.Generator) -> None:
        crops = np.flatnonzero(labels != NOBODY)
        crops = crops[np.argsort(labels[crops], kind="stable")]
        self._people = np.split(crops, np.flatnonzero(np.diff(labels[crops])) + 1)
        self._cameras, self._rng = cameras, rng
        self.to_come: list[int] = []

    def draw(self, size: int) -> Ints:
        """Up to this many crops, as (people, VIEWS)."""
        at_once = min(size // VIEWS, len(self._people))
        if len(self.to_come) < at_once:
            self.to_come = self._rng.permutation(len(self._people)).tolist()
        drawn, self.to_come = self.to_come[:at_once], self.to_come[at_once:]
        return np.stack([_views(self._people[person], self._cameras, self._rng) for person in drawn])


def _views(crops: Ints, cameras: Ints, rng: np.random.Generator) -> Ints:
    """From as many cameras as possible, because matching across cameras is the hard part."""
    crops = rng.permutation(crops)[:64]
    earlier_from_camera = np.tril(cameras[crops, None] == cameras[crops]).sum(axis=1)
    return np.resize(crops[np.argsort(earlier_from_camera, kind="stable")], VIEWS)


def augment(images: Pixels, rng: np.random.Generator) -> Pixels:
    """Shift, mirror, and blank out a patch."""
    count, height, width, _ = images.shape
    margin = height // 32
    padded = np.pad(images, ((0, 0), (margin, margin), (margin, margin), (0, 0)), mode="edge")
    result = np.empty_like(images)
    for row in range(count):
        top, left = rng.integers(2 * margin + 1, size=2)
        window = padded[row, top : top + height, left : left + width]
        result[row] = window[:, ::-1] if rng.random() < 0.5 else window
        if rng.random() < _ERASE_CHANCE:
            tall, wide = int(height * rng.uniform(0.12, 0.44)), int(width * rng.uniform(0.2, 0.6))
            top, left = rng.integers(height - tall), rng.integers(width - wide)
            result[row, top : top + tall, left : left + wide] = (124, 116, 104)
    return result
