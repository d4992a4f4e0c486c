import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml_backend.core.arrays import NOBODY
from ml_backend.core.identities.answers import Answer, Verdict, Weight
from ml_backend.core.identities.labels import Labels
from ml_backend.core.questions.idrm import Gallery
from tests.support.pools import clusters, loop_over
from tests.support.rules import identities_by_the_rules

CROPS = 6


@st.composite
def answers(draw):
    key, weight = draw(st.sampled_from("abcd")), draw(st.sampled_from([*Weight, Weight.VOTE, Weight.VOTE]))
    voter, identity = draw(st.sampled_from([None, 1, 2, 3])), draw(st.integers(1, 4))
    if draw(st.integers(0, 3)) == 0:
        verdict = draw(st.sampled_from([Verdict.SAME, Verdict.SAME, Verdict.DIFFERENT, Verdict.DELETED]))
        return Answer(key, None, verdict, identity, (identity % 4 + 1,), weight, voter)
    verdict = draw(st.sampled_from([Verdict.PERSON] * 4 + [Verdict.UNUSABLE, Verdict.UNSURE, Verdict.DELETED]))
    crop = draw(st.integers(0, CROPS - 1))
    return Answer(key, crop, verdict, identity if verdict is Verdict.PERSON else NOBODY, (), weight, voter)


@given(st.lists(answers(), max_size=50))
def test_labels_kept_up_entry_by_entry_equal_those_worked_out_from_the_whole_log(log):
    labels = Labels(CROPS, log)
    assert labels.identity.tolist() == identities_by_the_rules(CROPS, log)
    assert labels.members == {i: set(np.flatnonzero(labels.identity == i)) for i in set(labels.identity) - {NOBODY}}
    assert labels.unsettled == set(np.flatnonzero(labels.answered & ~labels.unusable & (labels.identity == NOBODY)))


def vote(voter, identity, weight=Weight.VOTE):
    verdict = {"unsure": Verdict.UNSURE, "unusable": Verdict.UNUSABLE}.get(identity, Verdict.PERSON)
    return 0, verdict, identity if verdict is Verdict.PERSON else NOBODY, (), weight, voter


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
        ([vote(1, 5), vote(2, "unsure")], NOBODY),
        ([vote(1, 5), vote(2, 5), vote(3, 6, Weight.AFRESH)], 6),
        ([vote(None, 7, Weight.RULING), vote(1, 5), vote(2, 5, Weight.AFRESH)], 7),
        ([vote(1, 5), vote(2, 6), (None, Verdict.SAME, 6, (5,))], 5),
    ],
)
def test_how_several_answers_are_settled(votes, identity):
    assert Labels(1, (Answer(str(n), *fields) for n, fields in enumerate(votes))).identity[0] == identity


@given(st.lists(answers(), max_size=30))
def test_centres_moved_answer_by_answer_equal_centres_built_afresh(log):
    loop = loop_over(clusters(people=3, views=2)[0])
    for answer in log:
        loop.apply(answer)
    live, fresh = loop.gallery.rank(0), Gallery(loop.index, Labels(CROPS, log), loop.cameras).rank(0)
    assert (
        sorted(live.identities)
        == sorted(fresh.identities)
        == sorted(i for i, c in loop.labels.members.items() if c != {0})
    )
    assert np.allclose(live.similarities, fresh.similarities, atol=1e-6)


def test_an_identity_outlives_the_answer_that_made_it():
    made, joined = Answer("a", 0, Verdict.PERSON, 7), Answer("b", 1, Verdict.PERSON, 7)
    assert Labels(2, [made, joined, Answer("a", 0, Verdict.DELETED)]).members == {7: {1}}
