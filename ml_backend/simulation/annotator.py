"""A simulated annotator, who knows only what a person at the screen would."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ml_backend.core.arrays import NOBODY, Ints
from ml_backend.core.identities.labels import Labels
from ml_backend.core.loop import Recommendation


@dataclass(frozen=True)
class Reply:
    """The answer, and what it cost. The loop is told the identity alone."""

    identity: int  # NOBODY for a new person
    comparisons: int  # cards looked at
    unranked_comparisons: int  # the same, had all cards lain in the order they were made
    place: int  # of the first card that shows the person, from 1; 0 if none does
    confidence: float  # of the pre-fill
    prefill_right: bool


class SimulatedAnnotator:
    """Reads the cards in order and takes the first that shows the crop's person.

    After `patience` cards they give up and answer "new person", which can make a duplicate.
    With chance `error_rate` they take the best-ranked wrong card instead, or in a merge question the first wrong one.
    """

    def __init__(self, truth: Ints, labels: Labels, patience: int | None, error_rate: float) -> None:
        self._truth, self._labels, self._patience, self._error_rate = truth, labels, patience, error_rate

    def answer(self, crop: int, recommendation: Recommendation, rng: np.random.Generator) -> Reply:
        cards, person = recommendation.ranking.identities, self._truth[crop]
        holding = set(self._labels.identity[self._truth == person].tolist()) & set(cards.tolist())
        showing = {identity for identity in holding if self._person_on_card(identity, crop) == person}
        right = np.isin(cards, list(showing))
        place = int(right.argmax()) + 1 if showing else 0
        readable = min(len(cards), self._patience or len(cards))
        taken = place if place <= readable else 0
        if rng.random() < self._error_rate and not right[:readable].all():
            taken = int(right.argmin()) + 1
        prefill, confidence = recommendation.best()
        return Reply(
            identity=int(cards[taken - 1]) if taken else NOBODY,
            comparisons=taken or readable,
            unranked_comparisons=int((cards <= min(showing)).sum()) if showing else len(cards),
            place=place,
            confidence=confidence,
            prefill_right=not showing if prefill == NOBODY else prefill in showing,
        )

    def compare(self, identity: int, cards: list[int], rng: np.random.Generator) -> tuple[int | None, int]:
        """The card that they take for the same person, if any, and how many they looked at."""
        right = [self._person_on_card(card) == self._person_on_card(identity) for card in cards]
        wanted = rng.random() >= self._error_rate
        return (cards[right.index(wanted)], right.index(wanted) + 1) if wanted in right else (None, len(cards))

    def _person_on_card(self, identity: int, asked: int | None = None) -> int:
        """Whom most of its crops show. In a tie, the one who was in it first."""
        crops = sorted(self._labels.members[identity] - {asked})
        founder = self._labels.founders.get(identity)
        crops.sort(key=lambda crop: crop != founder)
        return int(Counter(self._truth[crops].tolist()).most_common(1)[0][0])
