import numpy as np
import pytest

from ml_backend.core.idrm import Ranking
from ml_backend.core.loop import Recommendation
from ml_backend.simulation.annotator import SimulatedAnnotator
from ml_backend.simulation.effort import tally

# Crops 0 to 3 made identities 1 to 4. Crop 4 shows the person of identity 2, and crop 5 a stranger.
TRUTH = np.array([70, 71, 72, 73, 71, 99])
CARDS = Recommendation(Ranking(np.array([4, 1, 2, 3]), np.zeros(4)), np.array([0.6, 0.1, 0.1, 0.1]), 0.1)


def reply(crop, patience=None, error_rate=0):
    return SimulatedAnnotator(TRUTH, patience, error_rate, [0, 1, 2, 3]).answer(crop, CARDS, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("answer", "identity", "cards", "matched"),
    [
        (reply(4), 2, 3, True),
        (reply(4, patience=3), 2, 3, True),
        (reply(4, patience=2), 5, 2, False),
        (reply(5), 5, 4, False),
        (reply(5, patience=2), 5, 2, False),
        (reply(4, error_rate=1), 4, 1, True),
    ],
)
def test_cards_are_read_in_order_until_a_match_or_patience_ends(answer, identity, cards, matched):
    assert (answer.identity, answer.comparisons, answer.matched) == (identity, cards, matched)


def test_effort_counts_new_people_too_and_matched_crops_apart():
    assert tally([reply(4), reply(5)]) == pytest.approx(
        {
            "tasks": 2,
            "comparisons": 7,
            "comparisons_matched": 3,
            "unranked_comparisons": 6,
            "unranked_comparisons_matched": 2,
            "first_card_rate": 0,
            "page_one_rate": 1,
            "calibration_error": 0.6,
        }
    )
