"""Made-up features in which people are clusters."""

import itertools

import numpy as np

from ml_backend.core.arrays import NOBODY
from ml_backend.core.identities.facts import Fact, Relation, Statement, Weight
from ml_backend.core.identities.labels import Labels
from ml_backend.core.loop import Asking, Loop
from ml_backend.core.plan import Plan
from ml_backend.core.questions.question import Question
from ml_backend.core.retrieval.index import fit_index

_ORDER = itertools.count(1)


def clusters(people=20, views=12, noise=0.4, seed=0, width=32):
    rng = np.random.default_rng(seed)
    truth = np.repeat(np.arange(1, people + 1), views)
    features = rng.normal(size=(people, width))[truth - 1] + noise * rng.normal(size=(len(truth), width))
    return (features - features.mean(axis=0)).astype(np.float32), truth


def said(*facts, key=None, voter=None):
    """The next entry of a log. One with an earlier entry's key replaces that."""
    order = next(_ORDER)
    return Statement(key or str(order), order, facts, voter)


def person(crop, identity, weight=Weight.VOTE, **entry):
    return said(Fact(Relation.SAME, int(identity), (int(crop),), weight=weight), **entry)


def same(identity, *others, weight=Weight.VOTE, **entry):
    return said(Fact(Relation.SAME, identity, others=others, weight=weight), **entry)


def different(identity, *others, weight=Weight.VOTE, **entry):
    return said(Fact(Relation.DIFFERENT, identity, others=others, weight=weight), **entry)


def loop_over(features, labelled=(), **plan):
    crops, cameras = len(features), np.arange(len(features)) % 3
    labels = Labels(crops, (person(*pair) for pair in labelled))
    return Loop(
        Plan(**{"strategy": "ahsm-plus", **plan}), cameras, labels, fit_index(features, np.full(crops, NOBODY), cameras)
    )


def about(crops):
    return [Question.about_crop(int(crop)) for crop in crops]


def next_round(loop, waiting=(), number=1):
    asked = Asking(about(np.flatnonzero(loop.labels.answered)), about(waiting))
    return [question.crop for question in loop.next_round(number, asked, None)]
