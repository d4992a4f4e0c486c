"""From similarities to the chance of each answer, fitted to what people went on to answer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ml_backend.core.arrays import Floats

CANDIDATES = 50
NEW_PERSON = -1
# Models change under the answers, so recent answers count most.
MEMORY = 600
_HALF_LIFE = 150
_PRIOR = np.array([20.0, 0.5, 8.0, 8.0, 6.0, 8.0])
_PRIOR_PRECISION = np.diag(1 / np.array([8.0, 1.0, 5.0, 8.0, 5.0, 8.0]) ** 2)


@dataclass(frozen=True)
class Outcome:
    """A crop's similarities to its candidates before it was answered, and the answer."""

    similarities: Floats  # best first; one past CANDIDATES stands for everyone further down
    chosen: int  # a position in `similarities`, or NEW_PERSON


@dataclass(frozen=True)
class Calibration:
    """A softmax over the answers, with six weights.

    A candidate scores by its similarity, and the first has a bonus. "New person" and "someone
    further down" each score by a line in the best similarity.
    """

    weights: Floats

    def chances(self, similarities: Floats) -> Floats:
        """One chance for each similarity, then that of a new person."""
        return np.asarray(softmax(_terms(similarities) @ self.weights))


def fit_calibration(outcomes: Sequence[Outcome]) -> Calibration:
    """The most probable weights, by Newton's method. Outcomes are in the order they were given."""
    recent = outcomes[-MEMORY:]
    terms = np.zeros((len(recent), CANDIDATES + 2, len(_PRIOR)))
    absent = np.full(terms.shape[:2], -np.inf)
    chosen = np.zeros((len(recent), len(_PRIOR)))
    for row, outcome in enumerate(recent):
        own = _terms(outcome.similarities)
        terms[row, : len(own)], absent[row, : len(own)], chosen[row] = own, 0, own[outcome.chosen]
    recency = 0.5 ** (np.arange(len(recent))[::-1] / _HALF_LIFE)
    weights = _PRIOR.copy()
    for _ in range(50 if recent else 0):
        chances = softmax(terms @ weights + absent, axis=1)
        expected = np.einsum("nk,nkt->nt", chances, terms)
        slope = recency @ (chosen - expected) - _PRIOR_PRECISION @ (weights - _PRIOR)
        spread = (terms - expected[:, None]) * np.sqrt(recency[:, None] * chances)[..., None]
        flat = spread.reshape(-1, len(_PRIOR))
        step = np.linalg.solve(flat.T @ flat + _PRIOR_PRECISION, slope)
        # A full step can overshoot while the softmax is saturated.
        weights += step / max(1.0, float(np.abs(step).max()) / 2)
        if np.abs(step).max() < 1e-2:
            break
    return Calibration(weights)


def _terms(similarities: Floats) -> Floats:
    terms = np.zeros((len(similarities) + 1, len(_PRIOR)))
    shown, best = similarities[:CANDIDATES], similarities.max(initial=0)
    terms[: len(shown), 0] = shown
    terms[: min(1, len(shown)), 1] = 1
    terms[-1, 2:4] = 1, best
    terms[CANDIDATES:-1, 4:6] = 1, best
    return terms
