"""The light metric: linear maps that shrink what varies within a person. It fits in about a second."""

from dataclasses import dataclass, field

import numpy as np
from scipy import linalg

from ml_backend.core.arrays import NOBODY, Floats, Ints, class_centres, row_blocks, unit

DIMENSIONS = 256
# The within-person scatter is pulled toward a sphere as if by this many extra crops.
_PRIOR_CROPS = 600
_LEAST_SHRINKAGE = 0.02
# How firmly a camera's turn is held at no change, in people.
_TURN_PRIOR = 0.5


@dataclass(frozen=True)
class Metric:
    """From a model's features to embeddings, whose cosines compare people."""

    axes: Floats  # (D, d)
    # A (d, d) matrix for each camera whose view of people is known to differ from the others'.
    turns: dict[int, Floats] = field(default_factory=dict)

    def __call__(self, features: Floats, cameras: Ints) -> Floats:
        embeddings = features @ self.axes
        for camera, turn in self.turns.items():
            embeddings[cameras == camera] = embeddings[cameras == camera] @ turn
        return unit(embeddings)


def fit_metric(features: Floats, labels: Ints, confirmed: Ints, cameras: Ints) -> Metric:
    """`labels` may be the model's own. A model that cannot match two cameras learns that only from `confirmed` ones."""
    axes, crops = _fit_axes(features, labels), np.flatnonzero(confirmed != NOBODY)
    return Metric(
        axes, _fit_turns(unit(features @ axes)[crops], confirmed[crops], cameras[crops]) if len(crops) else {}
    )


def _fit_turns(embeddings: Floats, people: Ints, cameras: Ints) -> dict[int, Floats]:
    """Ridge regression from one camera's view of a person to the mean of all cameras' views."""
    (people, cameras), view_of_crop = np.unique(np.stack([people, cameras]), axis=1, return_inverse=True)
    views = class_centres(embeddings, view_of_crop)[1]
    _, people, view_counts = np.unique(people, return_inverse=True, return_counts=True)
    aims = unit(class_centres(views, people)[1])[people] * np.linalg.norm(views, axis=1).mean()
    is_matched, unchanged, turns = view_counts[people] > 1, np.eye(views.shape[1], dtype=np.float32), {}
    for camera in np.unique(cameras[is_matched]).tolist():
        own, aim = (each[is_matched & (cameras == camera)] for each in (views, aims))
        turns[camera] = unchanged + np.linalg.solve(own.T @ own + _TURN_PRIOR * unchanged, own.T @ (aim - own))
    return turns


def _fit_axes(features: Floats, labels: Ints) -> Floats:
    """Features have zero mean."""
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
