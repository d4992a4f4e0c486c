"""How right and how whole the pool's identities are, in pairs of crops. docs/method.md gives the reasoning."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, expit

from ml_backend.core.arrays import NOBODY, Floats, Ints
from ml_backend.core.identities.labels import Labels
from ml_backend.core.questions.groups import Groups
from ml_backend.core.questions.pairs import Pairs, fit_weights
from ml_backend.core.questions.question import Question

_ANCHORS, _LOOK_ALIKES = 600, 400
# Each further time that a pair was left unticked.
_MISS_RATE = 0.03
# Most missing pairs lie beyond the cards that were shown, so their count may be off by this factor either way.
_MISSING_ERROR = 2.0
# The model does not expect the pairs of misplaced crops, nor of views that look nothing alike.
_MISSING_FOR_EACH_EXPECTED = 1.4
# Before any spot check, one crop in a hundred is taken to be wrong, as if twenty had been checked.
_PRIOR_WRONG, _PRIOR_CHECKS = 0.2, 20
_INTERVAL = 0.05, 0.95


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def draw_spot_checks(labels: Labels, embedded: int, checked: set[int], count: int, rng: np.random.Generator) -> Ints:
    """Each is one end of a pair of crops that share an identity, drawn at random."""
    identity, lead = labels.identity[:embedded], labels.tracks.lead[:embedded]
    crops = np.flatnonzero((identity != NOBODY) & ~np.isin(lead, list(checked)))
    partners = np.bincount(identity[identity != NOBODY])[identity[crops]] - np.bincount(lead)[lead[crops]]
    crops, partners = crops[partners > 0], partners[partners > 0]
    drawn = (
        rng.choice(crops, min(count, len(crops)), replace=False, p=partners / partners.sum()) if len(crops) else crops
    )
    return np.unique(lead[drawn])


def estimate_precision(failed: int, checks: int) -> Estimate:
    """A pair is right if neither of its crops is misplaced."""
    wrong = (failed + _PRIOR_WRONG) / (checks + _PRIOR_CHECKS)
    least, most = betaincinv(failed + 0.5, checks - failed + 0.5, _INTERVAL)
    return Estimate(*(float(1 - share) ** 2 for share in (wrong, max(most, wrong), min(least, wrong) * bool(failed))))


def estimate_recall(groups: Groups, pairs: Pairs, answered: Sequence[Question], precision: float) -> Estimate:
    sizes = groups.sizes
    if len(sizes) < 2:
        return Estimate(1, 1, 1)
    joined = precision * float((sizes * (sizes - 1)).sum()) / 2
    shared, across = _expected_missing(groups, pairs, groups.as_read(answered))
    missing = _MISSING_FOR_EACH_EXPECTED * (shared + max(across, _missing_if_seen_twice(groups, shared)))
    recalls = (joined / (joined + n) if n else 1.0 for n in missing * _MISSING_ERROR ** np.array([0.0, 1, -1]))
    return Estimate(*map(float, recalls))


def _expected_missing(groups: Groups, pairs: Pairs, answered: Sequence[Question]) -> tuple[float, float]:
    """The pairs that joining all true matches would add: of groups that share a camera, and of those that do not."""
    sizes = groups.sizes
    # An even sample of the crops, so that large groups, which hold most of the pairs, are surely in it.
    steps = (np.arange(_ANCHORS) + 0.5) * sizes.sum() / _ANCHORS
    anchors, draws = np.unique(np.searchsorted(np.cumsum(sizes), steps), return_counts=True)
    stands_for = np.zeros(len(sizes))
    stands_for[anchors] = draws * sizes.sum() / _ANCHORS
    one, other = pairs.nearest(anchors, 2 * _LOOK_ALIKES, groups.closed, np.ones(len(sizes), dtype=bool))
    if not len(one):
        return 0.0, 0.0
    asked = groups.side_by_side(answered).maximum(groups.told_apart)[one, other]
    chances = expit(pairs.terms(one, other, asked > 0) @ fit_weights(groups, answered, for_any_pair=True))
    missing: Floats = chances * _MISS_RATE ** np.maximum(asked - 1, 0) * stands_for[one] * sizes[other] / 2
    is_across = groups.camera_overlap(one, other) == 0
    return float(missing[~is_across].sum()), float(missing[is_across].sum())


def _missing_if_seen_twice(groups: Groups, missing_within: float) -> float:
    """The pairs that are missing if whoever is known from one camera alone also passed another.

    A model that cannot match across cameras expects no such pairs, and no answer would prove it wrong. The more
    of the pool it has matched across cameras, the likelier it is that the rest really passed one camera alone.
    """
    sizes, cameras = groups.sizes, (groups.cameras > 0).sum(axis=1)
    if groups.cameras.shape[1] < 2:
        return 0.0
    crops_in_a_camera = (sizes**2 / cameras).sum() / sizes.sum() + 2 * missing_within / sizes.sum() / cameras.mean()
    seen_once = sizes[cameras == 1].sum()
    return float(seen_once / sizes.sum() * seen_once * crops_in_a_camera / 2)
