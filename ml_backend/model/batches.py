"""Training batches: a few crops each of several people, augmented."""

import numpy as np
import torch
from torch import Tensor

from ml_backend.core.arrays import NOBODY, Ints, Mask

VIEWS = 4
_ERASE_CHANCE, _ERASE_COLOUR = 0.5, (124, 116, 104)
_BRIGHTNESS = 0.15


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


def augment(images: Tensor, rng: np.random.Generator) -> Tensor:
    """Shift, mirror, blank out a patch and change the brightness, on the images' own device: bytes to floats."""
    count, height, width, _ = images.shape

    def on_device(values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(images.device)

    def shifted(size: int) -> Ints:
        shifts = rng.integers(-(height // 32), height // 32 + 1, (count, 1))
        return np.asarray(np.clip(np.arange(size) + shifts, 0, size - 1))

    def in_patch(size: int, least: float, most: float) -> Mask:
        length = (size * rng.uniform(least, most, (count, 1))).astype(int)
        from_start = np.arange(size) - rng.integers(size - length)
        return np.asarray((from_start >= 0) & (from_start < length))

    rows, columns = shifted(height) + height * np.arange(count)[:, None], shifted(width)
    columns = np.where(rng.random((count, 1)) < 0.5, columns[:, ::-1], columns)
    places = on_device(rows * width)[:, :, None] + on_device(columns)[:, None]
    moved = images.reshape(-1, 3).index_select(0, places.flatten()).view(images.shape)
    tall = on_device(in_patch(height, 0.12, 0.44) & (rng.random((count, 1)) < _ERASE_CHANCE))
    patch = tall[:, :, None, None] & on_device(in_patch(width, 0.2, 0.6))[:, None, :, None]
    brightness = rng.uniform(1 - _BRIGHTNESS, 1 + _BRIGHTNESS, (count, 1, 1, 1)).astype(np.float32)
    return torch.where(patch, moved.new_tensor(_ERASE_COLOUR), moved) * on_device(brightness)
