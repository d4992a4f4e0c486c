"""AHSM's two stages, over groups of crops, so that each task settles as much as it can.

Hard: the pairs of groups that are likely one person and not yet known to be, above all across cameras.
Non-redundant: no two questions share a crop, or set the same two groups side by side.
"""

import heapq
from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from ml_backend.core.arrays import NOBODY, Floats, Ints, Mask
from ml_backend.core.identities.facts import pair_of
from ml_backend.core.questions.groups import Groups
from ml_backend.core.questions.pairs import Pairs, fit_weights
from ml_backend.core.questions.question import PAGE, Odds, Question
from ml_backend.core.strategies.choice import Choice

_CANDIDATES, _MOST_ANCHORS, _MOST_ASKS = 60, 5000, 4
# A match across cameras teaches the model more than one within a camera.
_ACROSS_CAMERAS = 1.0
# Growing an identity is worth more than founding another, which may have to be merged later.
_SIZE_POWER = 0.5
# A question about an identity must promise this many times the pairs that the pool has for each crop.
# The less of the pool is estimated to be found, the longer the shots that are taken.
_AT_RECALLS, _LEAST_YIELDS = (0.82, 0.85), (0.2, 1.2)
# Fewer such questions than this share of a round are not worth the round.
_LEAST_ROUND = 0.1
# As a share of a task. The anchor is in mind already, and there is no Submit to wait for.
_SECOND_PAGE_COST = 1 / 3


def select_ahsm_groups(choice: Choice) -> list[Question]:
    groups = Groups(choice.facts, choice.index, choice.cameras)
    pairs, is_free = Pairs(groups, choice.index, choice.neighbours), _free(groups, choice)
    anchors = choice.rng.permutation(np.flatnonzero(is_free))
    anchors = anchors[np.argsort(~groups.is_identity[anchors], kind="stable")][:_MOST_ANCHORS]
    if not len(anchors):
        return []
    answered = groups.as_read(choice.answered)
    one, other, is_again = _candidates(groups, pairs, anchors, is_free, answered, choice.pending)
    if not len(one):
        return [Question(groups.subject(anchor)) for anchor in anchors[~groups.is_identity[anchors]][:1]]
    terms = pairs.terms(one, other, is_again)
    chances = expit(terms @ fit_weights(groups, answered))
    was_left, was_ticked = groups.told_apart[one, other] > 0, groups.ticked_once[one, other] > 0

    def odds(row: int) -> Odds:
        rounded = tuple(terms[row].round(3).tolist())
        return Odds(round(float(chances[row]), 3), bool(was_left[row]), bool(was_ticked[row]), rounded)

    questions = []
    for anchor, rows in _screens(groups, anchors, one, other, chances, choice).items():
        rows = rows[np.argsort(-chances[rows], kind="stable")]
        questions.append(
            Question(groups.subject(anchor), tuple(map(groups.subject, other[rows])), tuple(map(odds, rows)))
        )
    must_go_on = any(each.crops or any(card.was_ticked for card in each.odds) for each in questions)
    return questions if must_go_on or len(questions) >= _LEAST_ROUND * choice.count else []


def _free(groups: Groups, choice: Choice) -> Mask:
    """A crop is in one question at a time. An identity may be in several."""
    busy = {groups.group_of(each) for question in choice.pending for each in (question.anchor, *question.cards)}
    return groups.is_identity | ~np.isin(np.arange(len(groups)), list(busy - {NOBODY}))


def _candidates(
    groups: Groups,
    pairs: Pairs,
    anchors: Ints,
    is_free: Mask,
    answered: Sequence[Question],
    pending: Sequence[Question],
) -> tuple[Ints, Ints, Mask]:
    """Anchors and cards. A pair can come a second time, since someone may have missed a match or slipped."""
    asked = groups.side_by_side(answered).maximum(groups.told_apart).maximum(groups.ticked_once)
    left_out = groups.closed + groups.side_by_side(pending) + ((asked > 1) > groups.ticked_once)
    # Other answers can keep two ticked groups apart for good.
    left_out += asked >= _MOST_ASKS
    fresh = np.array(pairs.nearest(anchors, _CANDIDATES, left_out + asked, is_free))
    again = np.array(((asked > 0) > (left_out > 0)).nonzero())
    one, other = np.hstack([fresh, again[:, is_free[again].all(axis=0)]])
    return one, other, np.arange(len(one)) >= fresh.shape[1]


def _screens(groups: Groups, anchors: Ints, one: Ints, other: Ints, chances: Floats, choice: Choice) -> dict[int, Ints]:
    """Greedily, the pages of free cards that are worth most for their cost. Returns the rows of each anchor's cards."""
    sizes, is_identity = groups.sizes, groups.is_identity
    joined = sizes[one] * sizes[other]
    worth = chances * joined**_SIZE_POWER * (1 + _ACROSS_CAMERAS * (1 - groups.camera_overlap(one, other)))
    least_joined = np.interp(choice.recall, _AT_RECALLS, _LEAST_YIELDS) * (sizes * (sizes - 1) / 2).sum() / sizes.sum()
    order = np.lexsort((-worth, one))
    bounds = np.searchsorted(one[order], np.arange(len(groups) + 1))
    is_taken, side_by_side, room = np.zeros(len(groups), dtype=bool), set[tuple[int, int]](), choice.crops_left
    screens: dict[int, list[int]] = {}

    def best_cards(anchor: int) -> Ints:
        rows = order[bounds[anchor] : bounds[anchor + 1]]
        rows = rows[[not is_taken[card] and pair_of(anchor, card) not in side_by_side for card in other[rows].tolist()]]
        is_crop, needs_room = ~is_identity[other[rows]], not (is_identity[anchor] or anchor in screens)
        return np.asarray(rows[~is_crop | (np.cumsum(is_crop) + needs_room <= room)][:PAGE])

    # Worth only falls as cards are taken, so a stale figure is a bound.
    heap = [(-worth[best_cards(anchor)].sum(), place, anchor) for place, anchor in enumerate(anchors.tolist())]
    heapq.heapify(heap)
    spent = 0.0
    while heap and spent < choice.count and room > 0:
        _, place, anchor = heapq.heappop(heap)
        rows, is_first_page = best_cards(anchor), anchor not in screens
        cost = 1 if is_first_page else _SECOND_PAGE_COST
        must_pay = is_identity[anchor] or not is_first_page
        if (is_first_page and is_taken[anchor]) or (must_pay and chances[rows] @ joined[rows] <= cost * least_joined):
            continue
        if heap and worth[rows].sum() / cost < -heap[0][0]:
            heapq.heappush(heap, (-worth[rows].sum() / cost, place, anchor))
            continue
        crops = [group for group in (anchor, *other[rows]) if not (is_identity[group] or is_taken[group])]
        is_taken[crops], room, spent = True, room - len(crops), spent + cost
        side_by_side.update(pair_of(anchor, card) for card in other[rows].tolist())
        screens.setdefault(anchor, []).extend(rows.tolist())
        if is_first_page and len(rows) == PAGE:
            heapq.heappush(heap, (-worth[best_cards(anchor)].sum() / _SECOND_PAGE_COST, place, anchor))
    return {anchor: np.array(rows, dtype=np.int64) for anchor, rows in screens.items()}
