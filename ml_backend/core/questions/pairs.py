"""The chance that two groups are one person: a logistic model, which is refitted to the answers."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import expit

from ml_backend.core.arrays import NOBODY, Floats, Ints, Mask, paired_dots, row_blocks, top_columns
from ml_backend.core.questions.groups import Groups
from ml_backend.core.questions.question import Question
from ml_backend.core.retrieval.index import Index
from ml_backend.core.retrieval.neighbours import Neighbours, edges_to

# Each term's weight before any answer, and how far the answers may be expected to move it.
_PRIOR, _PRIOR_SPREAD = np.array(
    [
        (-4.0, 3.0),  # a constant
        (5.0, 4.0),  # the cosine of the two centres
        (3.0, 4.0),  # the same, with each crop steadied by its neighbours
        (-4.0, 4.0),  # how crowded it is around the two
        (2.0, 2.0),  # the share of the smaller one's nearest views that lie in the other
        (1.0, 2.0),  # the same, of mutual neighbours
        (0.0, 1.0),  # the size of the smaller
        (0.0, 1.0),  # the size of the larger
        (0.0, 1.0),  # the size of the smaller, times the cosine
        (0.0, 1.0),  # the size of the larger, times the cosine
        (0.0, 4.0),  # the smaller one's best match that nobody has ruled out
        (0.0, 4.0),  # the larger one's
        (0.0, 1.0),  # how many groups the smaller one was told apart from
        (0.0, 1.0),  # and the larger one
        (0.0, 2.0),  # how far the same cameras saw them
        (-3.0, 1.0),  # someone told them apart, and may have missed a match
        (4.0, 1.0),  # someone ticked them once
    ]
).T
# These help to rank look-alikes, and mislead about the many pairs that are far less alike than any card.
_FOR_LOOK_ALIKES = slice(8, 14)
_CROWD, _USUAL_COSINE = 10, 0.5
# The model changes under the answers, so recent questions count most.
_HALF_LIFE, _LONG_HALF_LIFE, _HALF_LIVES = 200, 600, 5


class Pairs:
    def __init__(self, groups: Groups, index: Index, neighbours: Neighbours) -> None:
        self._groups, self._index = groups, index
        self._centres, self._steadied = groups.centres(index.embeddings), groups.centres(index.steadied)
        crops, cosines = neighbours.in_any_camera()
        places = np.tile(1 / np.arange(2, neighbours.crops.shape[2] + 2), 2)
        near = edges_to(crops, np.isfinite(cosines) * places)
        self._near, self._mutual = groups.between(near + near.T), groups.between(index.graph.sign())

    def nearest(self, anchors: Ints, count: int, left_out: sparse.csr_array, is_free: Mask) -> tuple[Ints, Ints]:
        """Pairs of an anchor and one of its look-alikes, half of which are from other cameras if there are such."""
        cameras, found = self._groups.cameras, []
        for block in row_blocks(len(anchors), len(self._groups)):
            rows = anchors[block]
            table = self._steadied[rows] @ self._centres.T
            table[left_out[rows].nonzero()] = table[np.arange(len(rows)), rows] = table[:, ~is_free] = -np.inf
            for each in (table, np.where(cameras[rows] @ cameras.T > 0, -np.inf, table)):
                best = top_columns(each, count // 2)
                places, columns = np.nonzero(np.isfinite(np.take_along_axis(each, best, axis=1)))
                found.append(rows[places] * len(is_free) + best[places, columns])
        return np.divmod(np.unique(np.concatenate(found)), len(is_free))

    def terms(self, one: Ints, other: Ints, was_asked: Mask) -> Floats:
        groups = self._groups
        by_size = np.where(groups.sizes[one] <= groups.sizes[other], [one, other], [other, one])
        smaller, sizes = groups.sizes[by_size[0]], np.log(groups.sizes[by_size])
        cosines, ticked = paired_dots(self._centres, one, other), groups.ticked_once[one, other]
        crowding, best_open = self._surroundings
        columns = (
            np.ones(len(one)),
            cosines,
            paired_dots(self._steadied, one, other),
            (crowding[one] + crowding[other]) / 2,
            np.sqrt(self._near[one, other] / smaller),
            np.sqrt(self._mutual[one, other] / smaller),
            *sizes,
            *(sizes * (cosines - _USUAL_COSINE)),
            *(best_open[by_size] - _USUAL_COSINE),
            *np.log1p(groups.told_apart.sum(axis=1)[by_size]),
            groups.camera_overlap(one, other),
            was_asked * (1 - ticked),
            ticked,
        )
        return np.stack(columns, axis=1)

    @cached_property
    def _surroundings(self) -> tuple[Floats, Floats]:
        """Each centre's mean cosine to its nearest few, and its highest to a group that it was not told apart from.

        If there are very many groups, an even sample stands for them.
        """
        every = -(-len(self._centres) // 20_000)
        sample, count = self._centres[::every], len(self._centres)
        apart = (self._groups.told_apart + sparse.eye_array(count, format="csr"))[:, ::every]
        nearest, crowding, best_open = min(_CROWD + 1, len(sample)), np.empty(count), np.empty(count)
        for block in row_blocks(count, len(sample)):
            table = self._centres[block] @ sample.T
            crowding[block] = np.sort(np.partition(table, -nearest, axis=1)[:, -nearest:])[:, :-1].sum(axis=1) / _CROWD
            table[apart[block].nonzero()] = 0
            best_open[block] = table.max(axis=1)
        return crowding, best_open


def fit_weights(groups: Groups, answered: Sequence[Question], *, for_any_pair: bool = False) -> Floats:
    """The most probable weights, by Newton's method. A card counts as a match if it is one with its anchor by now."""
    half_life = _LONG_HALF_LIFE if for_any_pair else _HALF_LIFE
    rows = [
        (groups.group_of(question.anchor), groups.group_of(card), 0.5 ** (age / half_life), *odds.terms)
        for age, question in enumerate(reversed(answered[-_HALF_LIVES * half_life :]))
        for card, odds in zip(question.cards, question.odds, strict=False)
    ]
    table = np.array(rows).reshape(-1, 3 + len(_PRIOR))
    table = table[(table[:, :2] != NOBODY).all(axis=1)]
    (one, other), recency, terms = table[:, :2].T.astype(int), table[:, 2], table[:, 3:]
    if for_any_pair:
        terms[:, _FOR_LOOK_ALIKES] = 0
    weights: Floats = _PRIOR.copy()
    precision = np.diag(_PRIOR_SPREAD**-2)
    if not len(table):
        return weights
    matched = (one == other) | (groups.ticked_once[one, other] > terms[:, -1])
    for _ in range(25):
        chances = expit(terms @ weights)
        slope = terms.T @ (recency * (matched - chances)) - precision @ (weights - _PRIOR)
        step = np.linalg.solve((terms.T * recency * chances * (1 - chances)) @ terms + precision, slope)
        weights += step / max(1.0, float(np.abs(step).max()) / 2)
    return weights
