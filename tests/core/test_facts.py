import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ml_backend.core.arrays import NOBODY
from ml_backend.core.identities.facts import Fact, Relation, Weight
from ml_backend.core.identities.labels import Labels
from ml_backend.core.identities.tracks import Tracks
from ml_backend.core.questions.idrm import Gallery
from ml_backend.core.questions.meaning import facts_of_ticks
from ml_backend.core.questions.question import Subject
from tests.support.pools import clusters, different, loop_over, person, said, same
from tests.support.rules import broken_rules

CROPS, TOGETHER = 6, [(0, 1), (1, 2)]
SUBJECT = st.integers(0, CROPS - 1).map(Subject.crop) | st.integers(1, 5).map(Subject.identity)


@st.composite
def entries(draw):
    """Answers, their edits and deletions, and rulings with their undos."""
    entry = {"key": draw(st.sampled_from([None, None, *"abcd"])), "voter": draw(st.integers(1, 3))}
    anchor, *cards = draw(st.lists(SUBJECT, min_size=1, max_size=4, unique=True))
    crop, number = draw(st.integers(0, CROPS - 1)), draw(st.integers(1, 5))
    match draw(st.integers(0, 9)):
        case 0:
            return said(**entry)
        case 1:
            return said(Fact(draw(st.sampled_from([Relation.UNSURE, Relation.UNUSABLE])), crops=(crop,)), **entry)
        case 2:
            ruling = draw(st.sampled_from([same, different, lambda _, n, **rest: person(crop, n, **rest)]))
            return ruling(number, number % 5 + 1, weight=Weight.RULING, key=entry["key"])
    ticks = [card for card in cards if draw(st.booleans())]
    number = next((each.number for each in (anchor, *ticks) if each.is_identity), number)
    return said(*facts_of_ticks(anchor, number, ticks, cards, is_deciding=draw(st.integers(0, 5)) == 0), **entry)


def in_frames(log=()):
    return Labels(CROPS, log, Tracks(np.arange(CROPS), TOGETHER))


def state_of(labels):
    groups = list(map(labels.merges.current, range(1, 6)))
    return labels.identity.tolist(), labels.members, labels.unsettled, groups, labels.merges.contradictions


@settings(max_examples=300)
@given(st.lists(entries(), min_size=5, max_size=25))
def test_the_running_state_is_that_of_a_replay_and_holds_no_different_that_stands(log):
    running = in_frames()
    for end, entry in enumerate(log, 1):
        running.apply([entry])
        assert state_of(running) == state_of(in_frames(log[:end]))
        assert broken_rules(log[:end], running, TOGETHER) == []
    assert running.members == {n: set(np.flatnonzero(running.identity == n)) for n in set(running.identity) - {NOBODY}}


@given(st.permutations(range(9)), st.data())
def test_true_answers_give_the_true_people_in_any_order(crops, data):
    """Crops 0 to 2 show one person, and so on. Each is first taken for a new person."""
    log = [person(crop, crop + 1) for crop in crops]
    for crop in crops:
        cards = [Subject.identity(other + 1) for other in range(9) if other != crop]
        ticks = [card for card in cards if (card.number - 1) // 3 == crop // 3]
        facts = facts_of_ticks(Subject.identity(crop + 1), crop + 1, ticks, cards, is_deciding=False)
        log.insert(data.draw(st.integers(0, len(log))), said(*facts))
    labels = Labels(9, [entry._replace(order=order) for order, entry in enumerate(log)])
    assert (labels.identity.tolist(), labels.merges.contradictions) == ([1, 1, 1, 4, 4, 4, 7, 7, 7], {})


def vote(voter, identity, weight=Weight.VOTE):
    if identity in ("unsure", "unusable"):
        return said(Fact(Relation(identity), crops=(0,), weight=weight), voter=voter)
    return person(0, identity, weight, voter=voter)


@pytest.mark.parametrize(
    ("votes", "identity"),
    [
        ([vote(1, 5), vote(2, 5)], 5),
        ([vote(1, 5), vote(2, 6)], NOBODY),
        ([vote(1, 5), vote(2, "unusable")], NOBODY),
        ([vote(1, 5), vote(2, 6), vote(3, 5)], 5),
        ([vote(1, 5), vote(2, 6), vote(3, 7)], NOBODY),
        ([vote(1, 5), vote(1, 6)], 6),
        ([vote(1, 5), vote(2, 6), vote(1, 5)], NOBODY),
        ([vote(1, "unsure"), vote(2, 6)], 6),
        ([vote(1, 5), vote(2, "unsure")], 5),
        ([vote(1, 5), vote(1, "unsure")], 5),
        ([vote(1, 5), vote(2, 5), vote(3, 6, Weight.DECIDING)], 6),
        ([vote(None, 7, Weight.RULING), vote(1, 5), vote(2, 5, Weight.DECIDING)], 7),
        ([vote(1, 5), vote(2, 6), same(6, 5)], 5),
    ],
)
def test_how_several_answers_about_a_crop_are_settled(votes, identity):
    assert Labels(1, votes).identity[0] == identity


@pytest.mark.parametrize(
    ("later", "identities", "contradictions"),
    [
        ([different(4, 3), same(4, 3)], [3, 4, 5], [(3, 4)]),
        ([same(4, 3), different(4, 3)], [3, 4, 5], [(3, 4)]),
        ([different(5, 3), same(4, 3), same(5, 4)], [3, 3, 5], [(3, 5)]),
        ([different(4, 3), same(4, 3), same(4, 3, weight=Weight.DECIDING)], [3, 3, 5], []),
        ([different(4, 3), same(4, 3), different(4, 3, weight=Weight.DECIDING)], [3, 4, 5], []),
        ([different(4, 3, key="a"), same(4, 3), said(key="a")], [3, 3, 5], []),
        ([different(4, 3, weight=Weight.RULING), same(4, 3, weight=Weight.DECIDING)], [3, 4, 5], []),
    ],
)
def test_a_contradiction_joins_nothing_until_it_is_decided(later, identities, contradictions):
    labels = in_frames([*(person(crop, crop)._replace(order=0) for crop in (3, 4, 5)), *later])
    assert (labels.identity[3:].tolist(), list(labels.merges.contradictions)) == (identities, contradictions)


def test_only_the_lead_can_join_two_tracks_that_share_a_frame():
    labels = in_frames([person(0, 1), person(1, 2), person(3, 3), same(3, 1), same(3, 2, weight=Weight.DECIDING)])
    assert labels.identity[0] != labels.identity[1]
    labels.apply([person(2, int(labels.identity[1]), Weight.DECIDING)])
    assert labels.unsettled == {2}
    labels.apply([same(2, 1, weight=Weight.RULING)])
    assert labels.identity[0] == labels.identity[1]


@given(st.lists(entries(), max_size=30))
def test_centres_moved_answer_by_answer_equal_centres_built_afresh(log):
    loop = loop_over(clusters(people=3, views=2)[0])
    for entry in log:
        loop.apply([entry])
    live, fresh = loop.gallery.rank(0), Gallery(loop.index, Labels(CROPS, log), loop.cameras).rank(0)
    known = sorted(number for number, crops in loop.labels.members.items() if crops != {0})
    assert sorted(live.identities) == sorted(fresh.identities) == known
    assert np.allclose(live.similarities, fresh.similarities, atol=1e-6)


def test_an_identity_outlives_the_answer_that_made_it():
    assert Labels(2, [person(0, 7, key="a"), person(1, 7), said(key="a")]).members == {7: {1}}
