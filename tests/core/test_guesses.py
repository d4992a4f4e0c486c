import numpy as np
import pytest

from ml_backend.core.arrays import unit
from ml_backend.core.identities.facts import Fact, Relation, Statement
from ml_backend.core.identities.labels import Labels
from ml_backend.core.loop import Loop
from ml_backend.core.plan import Plan
from ml_backend.core.retrieval.guesses import guess_identities


def guessed(people, known, *more_facts):
    """Each has eight crops. Of the first `known` people, four crops are labelled."""
    rng, truth = np.random.default_rng(0), np.arange(8 * people) // 8 + 1
    features = unit(rng.normal(size=(people + 1, 48))[truth] + 0.8 * rng.normal(size=(len(truth), 48))).astype("f")
    told = [Fact(Relation.SAME, n + 1, tuple(range(8 * n, 8 * n + 4))) for n in range(known)]
    labels = Labels(len(truth), [Statement(str(n), n, (fact,)) for n, fact in enumerate([*told, *more_facts])])
    cameras = np.arange(len(truth)) % 3
    loop = Loop(Plan(), cameras, labels, Loop.first_index(Plan(), cameras, labels, features))
    crops, identities, chances = guess_identities(loop, features)
    return truth[crops], identities, chances


def test_known_people_are_guessed_and_strangers_stay_strangers():
    truth, identities, chances = guessed(people=120, known=80)
    assert (identities == truth)[chances >= 0.95].mean() > 0.95
    assert chances[truth <= 80].mean() > 0.8
    assert chances[truth > 80].mean() < 0.15


def test_no_guess_contradicts_an_answer():
    assert guessed(20, 10)[1][:4].tolist() == [1, 1, 1, 1]
    denied, *others = guessed(20, 10, Fact(Relation.DIFFERENT, 1, (4,)))[1][:4].tolist()
    assert (denied != 1, others) == (True, [1, 1, 1])


@pytest.mark.parametrize("known", [0, 1, 2, 3])
def test_a_few_known_people_make_no_guess_sure(known):
    assert guessed(people=6, known=known)[2].max(initial=0) < 0.95
