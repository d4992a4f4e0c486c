"""From a network's wide output to compact features, with each camera's cast taken out. No labels."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from ml_backend.core.arrays import Floats, Ints, row_blocks, unit

DIMENSIONS = 1024
# A camera's own statistics count for half once it has this many crops.
_CAMERA_PRIOR = 20
# Of the mean deviation. Without a floor, a channel that hardly fires would be blown up into noise.
_FLOOR = 0.1


@dataclass(frozen=True)
class Projection:
    """Row i of `shift` and `scale` serves `cameras[i]`; the last row serves any other camera."""

    cameras: Ints  # (C,)
    shift: Floats  # (C + 1, F)
    scale: Floats  # (C + 1, F)
    basis: Floats  # (F, D)

    def standardise(self, outputs: Floats, cameras: Ints) -> Floats:
        rows = np.where(np.isin(cameras, self.cameras), np.searchsorted(self.cameras, cameras), len(self.cameras))
        return unit((outputs - self.shift[rows]) * self.scale[rows])

    def __call__(self, outputs: Floats, cameras: Ints) -> Floats:
        return self.standardise(outputs, cameras) @ self.basis


def fit_projection(outputs: Floats, cameras: Ints, weights: Floats) -> Projection:
    """Standardise per camera, weigh each of the F columns, and keep the principal components.

    `outputs` is overwritten, since at ResNet-50's width each copy of it would take a gigabyte.
    """
    known, overall = np.unique(cameras), _moments(outputs, np.arange(len(outputs)))
    rows = [_toward(overall, outputs, np.flatnonzero(cameras == camera)) for camera in known]
    means, variances = map(np.stack, zip(*rows, overall, strict=True))
    scale = weights / (np.sqrt(variances) + _FLOOR * np.sqrt(overall[1]).mean() + 1e-6)
    standardising = Projection(known, means, scale, np.empty(0))
    for block in row_blocks(*outputs.shape):
        outputs[block] = standardising.standardise(outputs[block], cameras[block])
    return Projection(known, means, scale, _principal_subspace(outputs))


def with_camera(projection: Projection, camera: int, outputs: Floats, weights: Floats) -> Projection:
    """It also serves a camera from outside the pool, by the outputs of some of its crops."""
    floored = weights / projection.scale[-1]
    floor = floored.mean() * _FLOOR / (1 + _FLOOR)
    mean, variance = _toward((projection.shift[-1], (floored - floor) ** 2), outputs, np.arange(len(outputs)))
    row = int(np.searchsorted(projection.cameras, camera))
    return Projection(
        np.insert(projection.cameras, row, camera),
        np.insert(projection.shift, row, mean, axis=0),
        np.insert(projection.scale, row, weights / (np.sqrt(variance) + floor), axis=0),
        projection.basis,
    )


def _toward(overall: tuple[Floats, Floats], outputs: Floats, rows: Ints) -> tuple[Floats, Floats]:
    """One camera's mean and variance, pulled toward those of all cameras while it has few crops."""
    trust, (mean, variance) = len(rows) / (len(rows) + _CAMERA_PRIOR), _moments(outputs, rows)
    return trust * mean + (1 - trust) * overall[0], trust * variance + (1 - trust) * overall[1]


def _moments(outputs: Floats, rows: Ints) -> tuple[Floats, Floats]:
    parts = [rows[block] for block in row_blocks(len(rows), outputs.shape[1])]
    mean = np.sum([outputs[part].sum(axis=0) for part in parts], axis=0) / len(rows)
    return mean, np.sum([((outputs[part] - mean) ** 2).sum(axis=0) for part in parts], axis=0) / len(rows)


def _principal_subspace(rows: Floats) -> Floats:
    """An orthonormal basis near the leading components, by one randomised power step."""
    width = min(DIMENSIONS, *rows.shape)
    sketch = rows.T @ np.random.default_rng(0).standard_normal((len(rows), width), dtype=np.float32)
    return np.asarray(linalg.qr(rows.T @ (rows @ sketch), mode="economic")[0])
