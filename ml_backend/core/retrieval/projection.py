"""From a network's wide output to compact features, with each camera's cast taken out. No labels."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from ml_backend.core.arrays import Floats, Ints, unit

DIMENSIONS = 1024
# A camera's own statistics count for half once it has this many crops.
_CAMERA_PRIOR = 20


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
    """Standardise per camera, weigh each of the F columns, and keep the principal components."""
    mean, variance = outputs.mean(axis=0), outputs.var(axis=0)
    known = np.unique(cameras)
    means, variances = [], []
    for camera in known:
        own = outputs[cameras == camera]
        trust = len(own) / (len(own) + _CAMERA_PRIOR)
        means.append(trust * own.mean(axis=0) + (1 - trust) * mean)
        variances.append(trust * own.var(axis=0) + (1 - trust) * variance)
    # Without a floor, a channel that hardly fires would be blown up into noise.
    floor = 0.1 * np.sqrt(variance).mean() + 1e-6
    shift = np.stack([*means, mean])
    scale = weights / (np.sqrt(np.stack([*variances, variance])) + floor)
    standard = Projection(known, shift, scale, np.empty(0)).standardise(outputs, cameras)
    return Projection(known, shift, scale, _principal_subspace(standard))


def _principal_subspace(rows: Floats) -> Floats:
    """An orthonormal basis near the leading components, by one randomised power step."""
    width = min(DIMENSIONS, *rows.shape)
    sketch = rows.T @ np.random.default_rng(0).standard_normal((len(rows), width), dtype=np.float32)
    return np.asarray(linalg.qr(rows.T @ (rows @ sketch), mode="economic")[0])
