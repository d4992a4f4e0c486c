import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ml_backend.core.answers import Answer, Labels, Verdict
from ml_backend.core.arrays import NOBODY
from ml_backend.core.idrm import Gallery
from tests.support.pools import clusters, loop_over

CROPS = 6


@st.composite
def answers(draw):
    verdict = draw(st.sampled_from([*Verdict, Verdict.PERSON, Verdict.PERSON]))
    identity = draw(st.integers(1, 4)) if verdict is Verdict.PERSON else NOBODY
    return Answer(draw(st.sampled_from("abc")), draw(st.integers(0, CROPS - 1)), verdict, identity)


@given(st.lists(answers(), max_size=40))
def test_a_crop_has_the_latest_decisive_answer_that_was_not_replaced(log):
    labels = Labels(CROPS, log)
    for crop in range(CROPS):
        own = [answer for answer in log if answer.crop == crop]
        standing = [a for n, a in enumerate(own) if all(later.key != a.key for later in own[n + 1 :])]
        decisive = [a for a in standing if a.verdict in ("person", "unusable")]
        assert labels.identity[crop] == (decisive[-1].identity if decisive else NOBODY)
        assert labels.unusable[crop] == bool(decisive and decisive[-1].verdict == "unusable")
        assert labels.answered[crop] == any(a.verdict in ("person", "unusable", "unsure") for a in standing)
    assert labels.members == {i: set(np.flatnonzero(labels.identity == i)) for i in set(labels.identity) - {NOBODY}}


@given(st.lists(answers(), max_size=30))
def test_centres_moved_answer_by_answer_equal_centres_built_afresh(log):
    loop = loop_over(clusters(people=3, views=2)[0])
    for answer in log:
        loop.apply(answer)
    live, fresh = loop.gallery.rank(0), Gallery(loop.index, Labels(CROPS, log), loop.cameras).rank(0)
    assert sorted(live.identities) == sorted(fresh.identities) == sorted(loop.labels.members)
    assert np.allclose(live.similarities, fresh.similarities, atol=1e-6)


def test_an_identity_outlives_the_answer_that_made_it():
    made, joined = Answer("a", 0, Verdict.PERSON, 7), Answer("b", 1, Verdict.PERSON, 7)
    assert Labels(2, [made, joined, Answer("a", 0, Verdict.DELETED)]).members == {7: {1}}
