"""A simulated annotator, who knows only what a person at the screen would."""

from dataclasses import dataclass

import numpy as np

from ml_backend.core.arrays import NOBODY, Ints
from ml_backend.core.loop import Recommendation


@dataclass(frozen=True)
class Reply:
    """The answer, and what it cost. The loop is told the identity alone."""

    identity: int
    comparisons: int  # cards looked at
    unranked_comparisons: int  # the same, had all cards lain in the order they were made
    matched: bool  # the answer names a known identity
    place: int  # of the first card that shows the person, from 1; 0 if none does
    confidence: float  # of the pre-fill
    prefill_right: bool


class SimulatedAnnotator:
    """Reads the cards in order and takes the first that shows the crop's person.

    After `patience` cards they give up and answer "new person", which can make a duplicate.
    With chance `error_rate` they take the best-ranked wrong card instead.
    """

    def __init__(self, truth: Ints, patience: int | None, error_rate: float, founders: list[int]) -> None:
        """`founders[i]` is the crop that created identity i + 1, and so says whom its card shows."""
        self._truth, self._patience, self._error_rate = truth, patience, error_rate
        self.founders = founders

    def answer(self, crop: int, recommendation: Recommendation, rng: np.random.Generator) -> Reply:
        cards = recommendation.ranking.identities
        shows_person = self._truth[self.founders] == self._truth[crop]
        right = shows_person[cards - 1]
        place = int(right.argmax()) + 1 if right.any() else 0
        readable = min(len(cards), self._patience or len(cards))
        taken = place if place <= readable else 0
        if rng.random() < self._error_rate and not right[:readable].all():
            taken = int(right.argmin()) + 1
        prefill, confidence = recommendation.best()
        if not taken:
            self.founders.append(crop)
        return Reply(
            identity=int(cards[taken - 1]) if taken else len(self.founders),
            comparisons=taken or readable,
            unranked_comparisons=int(shows_person.argmax()) + 1 if place else len(cards),
            matched=bool(taken),
            place=place,
            confidence=confidence,
            prefill_right=not place if prefill == NOBODY else bool(shows_person[prefill - 1]),
        )

    def label_everything(self) -> Ints:
        """Every crop's identity, for the run that the others are measured against."""
        _, founders, identities = np.unique(self._truth, return_index=True, return_inverse=True)
        self.founders[:] = founders.tolist()
        return identities + 1
