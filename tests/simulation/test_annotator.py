import numpy as np
import pytest

from ml_backend.core.arrays import NOBODY
from ml_backend.core.identities.labels import Labels
from ml_backend.core.loop import Recommendation
from ml_backend.core.questions.idrm import Ranking
from ml_backend.simulation.annotator import SimulatedAnnotator
from ml_backend.simulation.effort import tally
from tests.support.pools import person

# Crops 0 to 3 made identities 1 to 4. Crop 4 shows the person of identity 2, and crop 5 a stranger.
TRUTH = np.array([70, 71, 72, 73, 71, 99])
CARDS = Recommendation(Ranking(np.array([4, 1, 2, 3]), np.zeros(4)), np.array([0.6, 0.1, 0.1, 0.1]), 0.1)


def annotator(patience=None, error_rate=0, more=()):
    labels = Labels(6, [person(*pair) for pair in [(0, 1), (1, 2), (2, 3), (3, 4), *more]])
    return SimulatedAnnotator(TRUTH, labels, patience, error_rate)


def reply(crop, **traits):
    return annotator(**traits).answer(crop, CARDS, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("answer", "identity", "cards"),
    [
        (reply(4), 2, 3),
        (reply(4, patience=3), 2, 3),
        (reply(4, patience=2), NOBODY, 2),
        (reply(5), NOBODY, 4),
        (reply(5, patience=2), NOBODY, 2),
        (reply(4, error_rate=1), 4, 1),
        (reply(4, more=[(4, 4)]), 2, 3),
    ],
)
def test_cards_are_read_in_order_until_a_match_or_patience_ends(answer, identity, cards):
    assert (answer.identity, answer.comparisons) == (identity, cards)


@pytest.mark.parametrize(
    ("cards", "error_rate", "taken"),
    [([1, 2, 3], 0, (2, 2)), ([1, 3], 0, (None, 2)), ([2, 3], 1, (3, 2)), ([2], 1, (None, 1))],
)
def test_a_merge_question_is_answered_the_same_way(cards, error_rate, taken):
    assert annotator(error_rate=error_rate, more=[(4, 5)]).compare(5, cards, np.random.default_rng(0)) == taken


def test_reviews_count_as_effort_but_not_in_hit_rates():
    counted = tally([reply(4)], afresh=[reply(5)], lineups=[10, 2])
    assert [counted[each] for each in ("tasks", "review_tasks", "comparisons", "page_one_rate")] == [4, 3, 19, 1]


def test_effort_counts_new_people_too_and_matched_crops_apart():
    assert tally([reply(4), reply(5)]) == pytest.approx(
        {
            "tasks": 2,
            "review_tasks": 0,
            "comparisons": 7,
            "comparisons_matched": 3,
            "unranked_comparisons": 6,
            "unranked_comparisons_matched": 2,
            "first_card_rate": 0,
            "page_one_rate": 1,
            "calibration_error": 0.6,
        }
    )
