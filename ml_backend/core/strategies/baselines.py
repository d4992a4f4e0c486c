"""What the paper compares itself with (section IV-B): random, and eq. 14 to 16."""

from collections.abc import Callable

import numpy as np

from ml_backend.core.arrays import Floats, highest
from ml_backend.core.questions.question import Question
from ml_backend.core.strategies.choice import Choice, about_crops


def entropy(log_p: Floats) -> Floats:
    """Eq. 14."""
    return np.asarray(-(np.exp(log_p) * log_p).sum(axis=1))


def confidence(log_p: Floats) -> Floats:
    """Eq. 15."""
    return np.asarray(np.exp(log_p.max(axis=1)))


def margin(log_p: Floats) -> Floats:
    """Eq. 16."""
    second, first = np.exp(np.partition(log_p, -2, axis=1)[:, -2:]).T
    return np.asarray(first - second)


def select_random(choice: Choice) -> list[Question]:
    return about_crops(choice.rng.choice(choice.available, choice.count, replace=False))


def select_entropy(choice: Choice) -> list[Question]:
    return _select_highest(choice, entropy)


def select_least_confidence(choice: Choice) -> list[Question]:
    return _select_highest(choice, lambda log_p: -confidence(log_p))


def select_margin(choice: Choice) -> list[Question]:
    return _select_highest(choice, lambda log_p: -margin(log_p))


def _select_highest(choice: Choice, doubt: Callable[[Floats], Floats]) -> list[Question]:
    if choice.heads is None:
        return select_random(choice)
    scores = choice.heads.score(choice.available, lambda _, log_p: doubt(log_p))
    return about_crops(choice.available[highest(scores, choice.count, choice.rng)])
