"""Made-up features in which people are clusters."""

import numpy as np

from ml_backend.core.arrays import NOBODY
from ml_backend.core.identities.answers import Answer, Verdict
from ml_backend.core.identities.labels import Labels
from ml_backend.core.loop import Loop
from ml_backend.core.plan import Plan
from ml_backend.core.retrieval.index import fit_index


def clusters(people=20, views=12, noise=0.4, seed=0, width=32):
    rng = np.random.default_rng(seed)
    truth = np.repeat(np.arange(1, people + 1), views)
    features = rng.normal(size=(people, width))[truth - 1] + noise * rng.normal(size=(len(truth), width))
    return (features - features.mean(axis=0)).astype(np.float32), truth


def person(crop, identity):
    return Answer(str(crop), int(crop), Verdict.PERSON, int(identity))


def loop_over(features, labelled=(), **plan):
    crops = len(features)
    labels = Labels(crops, (person(*pair) for pair in labelled))
    return Loop(Plan(**plan), np.arange(crops) % 3, labels, fit_index(features, np.full(crops, NOBODY)))


def next_round(loop, waiting=(), number=1):
    held = np.isin(np.arange(len(loop.cameras)), waiting)
    return loop.next_round(number, loop.labels.answered | held, held, None)
