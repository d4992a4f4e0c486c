"""AHSM's two stages, over groups of crops, so that each task settles as much as it can.

Hard: the pairs of groups that are likely one person and not yet known to be, above all across cameras.
Non-redundant: no two questions share a crop, or set the same two groups side by side.
"""

import heapq
from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from ml_backend.core.arrays import NOBODY, Floats, Ints
from ml_backend.core.questions.groups import Groups
from ml_backend.core.questions.pairs import Pairs, fit_weights
from ml_backend.core.questions.question import PAGE, Odds, Question
from ml_backend.core.strategies.choice import Choice

_CANDIDATES, _MOST_ANCHORS = 40, 5000
# A match across cameras teaches the model more than one within a camera.
_ACROSS_CAMERAS = 1.0
_SIZE_POWER = 0.5
# A task about identities pays while it should find this share of the pairs that a crop has on average.
_LEAST_YIELD = 1.0
_LEAST_ROUND = 0.1
_SECOND_PAGE = 99


def select_ahsm_groups(choice: Choice) -> list[Question]:
    groups = Groups(choice.facts, choice.index, choice.cameras)
    pairs, is_free = Pairs(groups, choice.index, choice.neighbours), _free(groups, choice)
    anchors = choice.rng.permutation(np.flatnonzero(is_free))
    anchors = anchors[np.argsort(~groups.is_identity[anchors], kind="stable")][:_MOST_ANCHORS]
    if not len(anchors):
        return []
    asked = groups.side_by_side(choice.answered).maximum(groups.told_apart)
    left_out = groups.closed + groups.side_by_side(choice.pending) + ((asked > 1) > groups.ticked_once)
    one, other = pairs.nearest(anchors, _CANDIDATES, left_out + asked, is_free)
    # Someone may have missed a match, so a pair can be asked about a second time.
    again = np.array(((asked > 0) > (left_out > 0)).nonzero())
    again = again[:, is_free[again].all(axis=0)]
    is_again = np.arange(len(one) + again.shape[1]) >= len(one)
    one, other = np.concatenate([[one, other], again], axis=1)
    terms = pairs.terms(one, other, is_again) if len(one) else np.zeros((0, 0))
    chances = expit(terms @ fit_weights(groups, choice.answered)) if len(one) else np.zeros(0)
    was_left, was_ticked = (
        each[one, other] > 0 if len(one) else [] for each in (groups.told_apart, groups.ticked_once)
    )

    questions = []
    for anchor, rows in _screens(groups, anchors, one, other, chances, choice):
        rows = rows[np.argsort(-chances[rows], kind="stable")]
        odds = (
            Odds(round(float(chances[n]), 3), bool(was_left[n]), bool(was_ticked[n]), tuple(terms[n].round(3).tolist()))
            for n in rows
        )
        questions.append(Question(groups.subject(anchor), tuple(map(groups.subject, other[rows])), tuple(odds)))
    # A trickle of questions about identities is not worth another round.
    must_go_on = any(each.crop is not None or any(odds.was_ticked for odds in each.odds) for each in questions)
    return questions if must_go_on or len(questions) >= _LEAST_ROUND * choice.count else []


def _free(groups: Groups, choice: Choice) -> np.ndarray:
    """A crop is in one question at a time. An identity may be in several."""
    is_free = np.ones(len(groups) + 1, dtype=bool)
    is_free[[groups.group_of(each) for question in choice.pending for each in (question.anchor, *question.cards)]] = (
        False
    )
    return is_free[:NOBODY] | groups.is_identity


def _screens(
    groups: Groups, anchors: Ints, one: Ints, other: Ints, chances: Floats, choice: Choice
) -> Iterator[tuple[int, Ints]]:
    """Greedily, the anchor whose best free cards are worth most, with the rows of those cards."""
    sizes, is_identity = groups.sizes, groups.is_identity
    found_pairs = chances * sizes[one] * sizes[other]
    overlap = (groups.cameras[one] * groups.cameras[other]).sum(axis=1)
    worth = chances * (sizes[one] * sizes[other]) ** _SIZE_POWER * (1 + _ACROSS_CAMERAS * (1 - overlap))
    least_pairs = _LEAST_YIELD * (sizes * (sizes - 1) / 2).sum() / sizes.sum()
    order = np.lexsort((-worth, one))
    starts, ends = (np.searchsorted(one[order], np.arange(len(groups)), side) for side in ("left", "right"))
    is_taken, side_by_side, room = np.zeros(len(groups), dtype=bool), set[tuple[int, int]](), choice.crops_left

    def best_cards(anchor: int) -> Ints:
        rows = order[starts[anchor] : ends[anchor]]
        rows = rows[~is_taken[other[rows]]]
        rows = rows[[(card, anchor) not in side_by_side for card in other[rows].tolist()]]
        rows = rows[
            is_identity[other[rows]] | (np.cumsum(~is_identity[other[rows]]) <= room - (not is_identity[anchor]))
        ]
        return rows[: 2 * PAGE if chances[rows[PAGE : 2 * PAGE]].sum() >= _SECOND_PAGE else PAGE]

    # Worth only falls as cards are taken, so a stale figure is a bound.
    heap = [(-worth[best_cards(anchor)].sum(), place, anchor) for place, anchor in enumerate(anchors.tolist())]
    heapq.heapify(heap)
    count = 0
    while heap and count < choice.count and room > 0:
        _, place, anchor = heapq.heappop(heap)
        rows = best_cards(anchor)
        if is_taken[anchor] or (is_identity[anchor] and found_pairs[rows].sum() <= least_pairs):
            continue
        if heap and worth[rows].sum() < -heap[0][0]:
            heapq.heappush(heap, (-worth[rows].sum(), place, anchor))
            continue
        crops = [group for group in (anchor, *other[rows]) if not is_identity[group]]
        is_taken[crops], room, count = True, room - len(crops), count + 1
        side_by_side.update((anchor, card) for card in other[rows].tolist())
        yield anchor, rows
