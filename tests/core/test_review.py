import numpy as np
import pytest

from ml_backend.core.identities.facts import Weight
from ml_backend.core.questions.audit import find_duplicates, find_suspects
from ml_backend.core.questions.reviews import mix
from ml_backend.core.retrieval.scoring import pairwise_accuracy
from tests.support.pools import clusters, different, loop_over, person, same

FEATURES, TRUTH = clusters(people=50)


def faulty_loop(**plan):
    """Crops 0 and 100 have wrong labels, and half of person 3 is identity 51."""
    labels = TRUTH.copy()
    labels[[0, 100]], labels[24:30] = (20, 21), 51
    return loop_over(FEATURES, enumerate(labels), **plan)


def test_wrong_labels_and_duplicates_come_first():
    loop = faulty_loop()
    suspects = [each for each in find_suspects(loop.index, loop.labels) if TRUTH[each.crop] != 3]
    assert {(each.crop, each.suggested) for each in suspects[:2]} == {(0, 1), (100, 9)}
    assert find_duplicates(loop.index, loop.labels)[0].pair == (3, 51)


def test_different_is_remembered_also_through_a_merge():
    loop = faulty_loop()
    loop.apply([different(51, 3)])
    assert (3, 51) not in {each.pair for each in find_duplicates(loop.index, loop.labels)}
    loop.apply([same(3, 2)])
    assert (2, 51) not in {each.pair for each in find_duplicates(loop.index, loop.labels)}


def test_a_duplicate_made_under_the_eyes_of_its_card_is_still_found():
    loop = faulty_loop()
    loop.apply([different(51, 3, weight=Weight.PASSED)])
    assert find_duplicates(loop.index, loop.labels)[0].pair == (3, 51)


def test_the_leads_word_is_not_doubted():
    loop = faulty_loop()
    loop.apply([person(0, 20, Weight.RULING)])
    assert 0 not in {each.crop for each in find_suspects(loop.index, loop.labels)}


@pytest.mark.parametrize("share", [0, 0.01, 0.05, 1])
def test_reviews_stay_within_their_share_and_never_repeat(share):
    loop, asked = faulty_loop(review_share=share), []
    while reviews := loop.reviews(asked, 600):
        asked += reviews
        loop.apply(same(each.anchor.number, each.cards[0].number) for each in reviews if each.cards)
    assert len(set(asked)) == len(asked) <= share * 600
    assert bool(asked) == bool(share)


def test_a_team_that_makes_no_mistakes_is_hardly_asked():
    loop = loop_over(FEATURES, enumerate(TRUTH))
    first = loop.reviews([], 600)
    assert len(first) <= 0.03 * 600
    assert loop.reviews(first, 600) == []


@pytest.mark.parametrize("labelled", [[], [(0, 1)], [(0, 1), (1, 1)], [(0, 1), (12, 2)]])
def test_reviews_cope_with_hardly_any_labels(labelled):
    loop = loop_over(FEATURES, labelled)
    assert len(loop.reviews([], 600)) <= len(labelled)


def test_reviews_are_spaced_through_a_round():
    assert [subject for subject, _ in mix([0, 1, 2, 3], [10, 11])] == [0, 10, 1, 2, 11, 3]


def test_pairwise_accuracy_on_a_case_counted_on_paper():
    # The labels claim 3 + 1 pairs, the truth has 1 + 3, and (0, 1) and (3, 4) are in both.
    assert pairwise_accuracy(np.array([1, 1, 1, 2, 2]), np.array([7, 7, 8, 8, 8])) == (2 / 4, 2 / 4)
    assert pairwise_accuracy(np.array([1, 1, 2]), np.array([7, 7, 7])) == (1, 1 / 3)
