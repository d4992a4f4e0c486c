import numpy as np
import pytest

from ml_backend.core.questions.question import Card, Question, Shown, Subject, Verdict
from ml_backend.core.questions.showing import show
from ml_backend.simulation.annotator import SimulatedAnnotator
from ml_backend.simulation.effort import Effort, tally
from tests.support.pools import clusters, loop_over

# Crops 0 to 59 made identities 1 to 60, and crop 60 is asked about.
LOOP = loop_over(clusters(people=61, views=1)[0], [(crop, crop + 1) for crop in range(60)])
SHOWN = show(LOOP, Question.about_crop(60))
RANKED = LOOP.gallery.rank(60).identities.tolist()


def answer(*places, seed=0, shown=SHOWN, **traits):
    """The identities in these places of the ranking, counted from 1, show the asked person."""
    truth = np.arange(61)
    truth[[RANKED[place - 1] - 1 for place in places]] = 60
    reply, effort = SimulatedAnnotator(truth, **traits).answer(shown, LOOP, np.random.default_rng(seed))
    return [RANKED.index(tick.number) + 1 for tick in reply.ticks], effort, reply


@pytest.mark.parametrize(
    ("places", "patience", "ticked", "cards", "to_first_match"),
    [
        ([3], None, [3], 10, 3),
        ([3, 7, 12], None, [3, 7], 10, 3),
        ([12], None, [12], 20, 12),
        ([12], 10, [], 10, 10),
        ([55], None, [55], 60, 55),
        ([], None, [], 60, 60),
        ([], 20, [], 20, 20),
    ],
)
def test_whole_pages_are_read_until_a_match_or_patience_ends(places, patience, ticked, cards, to_first_match):
    ticks, effort, reply = answer(*places, patience=patience)
    assert (ticks, effort.comparisons, effort.to_first_match) == (ticked, cards, to_first_match)
    assert (reply.pages, reply.version) == ({1, cards // 10}, SHOWN.version)


def test_each_kind_of_error_comes_at_its_stated_rate():
    pre_ticked = SHOWN._replace(cards=tuple(card._replace(ticked=n == 4) for n, card in enumerate(SHOWN.cards, 1)))
    replies = [answer(2, seed=seed, shown=pre_ticked, error_rate=0.1, patience=10)[0] for seed in range(1000)]
    rates = [np.mean([place in ticks for ticks in replies]) for place in (1, 2, 3, 4)]
    assert rates == pytest.approx([0.1, 0.9, 0, 0.3], abs=0.03)


def test_a_card_shows_whom_its_pictures_show_whatever_else_the_identity_holds():
    def card(number, *views):
        return Card(Subject.identity(number), views, 99)

    shown = Shown.of(card(9, 0), (card(1, 1, 3, 4), card(2, 3, 1, 2), card(3, 1, 3)), None)
    reply, _ = SimulatedAnnotator(np.array([7, 7, 7, 8, 8])).answer(shown, LOOP, np.random.default_rng(0))
    assert (reply.verdict, [tick.number for tick in reply.ticks]) == (Verdict.TICKED, [2, 3])


def test_effort_counts_new_people_and_reviews_too_but_hit_rates_do_not():
    matched, new = Effort(True, 10, 3, 2, 3, 3, 0.6, False), Effort(False, 4, 4, 4, 2, 0, 0.6, False)
    assert tally([matched, new], reviews=[Effort(True, 2, 1, 1, 2, 1, None, False)]) == pytest.approx(
        {
            "tasks": 3,
            "review_tasks": 1,
            "clicks": 7,
            "comparisons": 16,
            "comparisons_to_first_match": 8,
            "comparisons_matched": 4,
            "unranked_comparisons": 7,
            "unranked_comparisons_matched": 3,
            "first_card_rate": 0,
            "page_one_rate": 1,
            "calibration_error": 0.6,
        }
    )
