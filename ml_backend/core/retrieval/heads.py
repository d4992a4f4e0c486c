"""The two heads that the paper's selection rules read, as plain arrays."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_softmax
from sklearn.linear_model import LogisticRegression

from ml_backend.core.arrays import NOBODY, Floats, Ints, class_centres, row_blocks, unit

_LIGHT_SHARPNESS = 16
_LIGHT_PAIRS = 4000


@dataclass(frozen=True)
class Heads:
    features: Floats  # (N, D) what both heads take, for every crop
    identities: Ints  # (K,) rising: the classes of the identification head
    identification: Floats  # (K, D)
    verification: Floats  # (D + 1,) weights on the squared difference, then the bias

    def log_probabilities(self, features: Floats) -> Floats:
        """Eq. 4, in log space: (n, K)."""
        return np.asarray(log_softmax(features @ self.identification.T, axis=1))

    def same_person(self, first: Floats, second: Floats) -> Floats:
        """The verification head's chance that each pair of rows shows one person: (n,)."""
        logits = (first - second) ** 2 @ self.verification[:-1] + self.verification[-1]
        return np.asarray(expit(logits.astype(np.float64)))

    def centres(self, labels: Ints) -> Floats:
        """Eq. 11 for each class (K, D). One whose crops were all relabelled falls back on its weights."""
        identities, means = class_centres(self.features, labels[: len(self.features)])
        known = np.isin(identities, self.identities)
        centres = unit(self.identification)
        centres[np.searchsorted(self.identities, identities[known])] = means[known]
        return centres

    def score(self, crops: Ints, rule: Callable[[Floats, Floats], Floats]) -> Floats:
        """Apply rule(features, log-probabilities) to the crops, a block at a time."""
        blocks = row_blocks(len(crops), len(self.identities))
        parts = (self.features[crops[block]] for block in blocks)
        return np.concatenate([rule(part, self.log_probabilities(part)) for part in parts])


def fit_light_heads(embeddings: Floats, labels: Ints, rng: np.random.Generator) -> Heads | None:
    """Heads over fixed embeddings, for when no network has been trained. None below two identities."""
    identities, centres = class_centres(embeddings, labels)
    if len(identities) < 2:
        return None
    crops = np.flatnonzero(labels != NOBODY)
    crops = crops[np.argsort(labels[crops], kind="stable")]
    first = rng.choice(crops, _LIGHT_PAIRS)
    # A crop may be paired with itself, so "same" has examples before anyone has two crops.
    starts, ends = (np.searchsorted(labels[crops], labels[first], side) for side in ("left", "right"))
    same = crops[rng.integers(starts, ends)]
    other = crops[(ends + rng.integers(len(crops) - (ends - starts))) % len(crops)]
    squares = (embeddings[np.tile(first, 2)] - embeddings[np.concatenate([same, other])]) ** 2
    fitted = LogisticRegression(C=10).fit(squares, np.repeat([1, 0], _LIGHT_PAIRS))
    verification = np.append(fitted.coef_[0], fitted.intercept_).astype(np.float32)
    return Heads(embeddings, identities, _LIGHT_SHARPNESS * unit(centres), verification)
