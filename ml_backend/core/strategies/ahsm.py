"""Active Hard Sample Mining as published (Xu et al., arXiv 2004.04912), and each stage alone."""

from collections.abc import Callable

import numpy as np

from ml_backend.core.arrays import Floats, Ints, highest
from ml_backend.core.questions.question import Question
from ml_backend.core.retrieval.heads import Heads
from ml_backend.core.strategies.baselines import select_random
from ml_backend.core.strategies.choice import Choice, about_crops

Stage = Callable[[Heads, Floats, Ints], Floats]


def uncertainty(heads: Heads, centres: Floats, crops: Ints) -> Floats:
    """Eq. 8-9: how far verification doubts the identity that identification predicts."""

    def rule(features: Floats, log_p: Floats) -> Floats:
        return 1 - heads.same_person(features, centres[log_p.argmax(axis=1)])

    return heads.score(crops, rule)


def intra_diversity(heads: Heads, centres: Floats, crops: Ints) -> Floats:
    """Eq. 12: how differently the crop and its predicted identity's centre are classified."""

    def rule(_: Floats, log_p: Floats) -> Floats:
        return symmetric_kl(log_p, heads.log_probabilities(centres[log_p.argmax(axis=1)]))

    return heads.score(crops, rule)


def symmetric_kl(log_p: Floats, log_q: Floats) -> Floats:
    """Eq. 10."""
    return np.asarray(((np.exp(log_p) - np.exp(log_q)) * (log_p - log_q)).sum(axis=1))


def select_ahsm(choice: Choice) -> list[Question]:
    """Algorithm 1, lines 8 to 18, which end in eq. 13."""
    hard = round(choice.hard_factor * choice.count)
    return _narrow(choice, [(uncertainty, hard), (intra_diversity, choice.count)])


def select_uncertainty(choice: Choice) -> list[Question]:
    return _narrow(choice, [(uncertainty, choice.count)])


def select_diversity(choice: Choice) -> list[Question]:
    return _narrow(choice, [(intra_diversity, choice.count)])


def _narrow(choice: Choice, stages: list[tuple[Stage, int]]) -> list[Question]:
    if choice.heads is None:
        return select_random(choice)
    crops, centres = choice.available, choice.heads.centres(choice.labels)
    for stage, kept in stages:
        crops = crops[highest(stage(choice.heads, centres, crops), kept, choice.rng)]
    return about_crops(crops)
