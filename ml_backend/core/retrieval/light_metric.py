"""The light metric: a linear map that shrinks what varies within a person. It fits in about a second."""

import numpy as np
from scipy import linalg

from ml_backend.core.arrays import NOBODY, Floats, Ints, class_centres, row_blocks

DIMENSIONS = 160
# The within-person scatter is pulled toward a sphere as if by this many extra crops.
_PRIOR_CROPS = 600
_LEAST_SHRINKAGE = 0.02


def fit_metric(features: Floats, labels: Ints) -> Floats:
    """A (D, d) matrix. Cosines between mapped features compare people. Features have zero mean."""
    total = features.T @ features / len(features)
    within, freedom = _within_person_scatter(features, labels)
    sphere = np.eye(len(total), dtype=np.float32)
    if np.trace(within) <= 1e-9:
        variances, axes = _leading(total, sphere)
        return np.asarray(axes / (variances + 1e-3 * variances[0] + 1e-12) ** 0.25, dtype=np.float32)
    shrinkage = min(1.0, _LEAST_SHRINKAGE + _PRIOR_CROPS / (freedom + _PRIOR_CROPS))
    within = (1 - shrinkage) * within + shrinkage * np.trace(within) / len(within) * sphere
    ratios, axes = _leading(total, within)
    # Axes fade out as they near the last one kept, so the cut-off hardly matters.
    fade = 1 - 0.99 * ratios[-1] / (ratios + 1e-12)
    return np.asarray(axes * fade**0.75, dtype=np.float32)


def _within_person_scatter(features: Floats, labels: Ints) -> tuple[Floats, int]:
    identities, centres = class_centres(features, labels)
    labelled = np.flatnonzero(labels != NOBODY)
    scatter = np.zeros((features.shape[1],) * 2, dtype=np.float32)
    for block in row_blocks(len(labelled), features.shape[1]):
        crops = labelled[block]
        residuals = features[crops] - centres[np.searchsorted(identities, labels[crops])]
        scatter += residuals.T @ residuals
    freedom = len(labelled) - len(identities)
    return scatter / max(freedom, 1), freedom


def _leading(numerator: Floats, denominator: Floats) -> tuple[Floats, Floats]:
    values, vectors = linalg.eigh(numerator, denominator)
    return np.maximum(values[::-1][:DIMENSIONS], 0), vectors[:, ::-1][:, :DIMENSIONS]
