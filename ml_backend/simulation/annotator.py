"""A simulated annotator, who knows only what a person at the screen would."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ml_backend.core.arrays import Ints
from ml_backend.core.loop import Loop
from ml_backend.core.questions.idrm import THUMBNAILS
from ml_backend.core.questions.question import PAGE, Card, Reply, Shown, Subject, Verdict
from ml_backend.core.questions.showing import card_beside
from ml_backend.simulation.effort import Effort

# People overlook a wrong pre-tick more often than they err by themselves.
_OVERLOOKING = 3


@dataclass(frozen=True)
class SimulatedAnnotator:
    """Reads a page at a time, and ticks every card on it that shows the anchor's person.

    They turn the page until they find the person or have read `patience` cards. With chance `error_rate` they miss
    each true card, and tick the first wrong one. With three times that chance they leave each wrong pre-tick.
    """

    truth: Ints
    patience: int | None = None
    error_rate: float = 0

    def answer(self, shown: Shown, loop: Loop, rng: np.random.Generator) -> tuple[Reply, Effort]:
        """The loop stands for the search of all people, which lists those past the last page."""
        person = self._person_on(shown.anchor)
        cards = [card.subject for card in shown.cards]
        true = {card.subject for card in shown.cards if self._person_on(card) == person}
        if shown.none_chance is not None:
            cards, true = self._with_everyone(shown, loop, person, true)
        readable = cards[: self.patience]
        noticed = [card for card in readable if card in true and rng.random() >= self.error_rate]
        # Ranked identities are read up to the first match. Cards that a strategy chose are all read.
        last = readable.index(noticed[0]) if noticed and shown.none_chance is not None else len(readable) - 1
        pages = max(last, 0) // PAGE + 1
        read = readable[: pages * PAGE]
        ticks = {card for card in noticed if card in read}
        ticks |= {card for card in shown.ticked if card not in true and rng.random() < _OVERLOOKING * self.error_rate}
        if rng.random() < self.error_rate:
            ticks.update([card for card in read if card not in true][:1])
        ticked = tuple(card for card in cards if card in ticks)
        reply = Reply(Verdict.TICKED if ticked else Verdict.NONE, ticked, shown.version, frozenset({1, pages}))
        oldest = min(true, default=None)
        return reply, Effort(
            matched=bool(ticked),
            comparisons=min(len(cards), pages * PAGE),
            to_first_match=cards.index(ticked[0]) + 1 if ticked else len(readable),
            unranked=sum(card <= oldest for card in cards) if oldest else len(cards),
            clicks=len(ticks.symmetric_difference(shown.ticked)) + pages,
            place=min(map(cards.index, true), default=-1) + 1,
            confidence=shown.prefill_chance,
            prefill_right=set(shown.ticked) <= true if shown.ticked else not true,
        )

    def _with_everyone(
        self, shown: Shown, loop: Loop, person: int, true: set[Subject]
    ) -> tuple[list[Subject], set[Subject]]:
        everyone = list(map(Subject.identity, loop.gallery.rank(shown.anchor.subject.number).identities.tolist()))
        # Only a card that holds one of the person's crops can show them, so no other needs drawing.
        holding = set(loop.labels.identity[self.truth == person].tolist())
        further = (card_beside(loop, shown.anchor, s) for s in everyone[len(shown.cards) :] if s.number in holding)
        return everyone, true | {card.subject for card in further if self._person_on(card) == person}

    def _person_on(self, card: Card) -> int:
        """Whom most of its pictures show. In a tie, the one in the first picture."""
        return int(Counter(self.truth[list(card.views[:THUMBNAILS])].tolist()).most_common(1)[0][0])
