"""The one question: which of these cards show the anchor's person?"""

import hashlib
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

PAGE = 10


class Subject(NamedTuple):
    """What an anchor or a card stands for: an identity, or a crop with the rest of its track."""

    is_identity: bool
    number: int

    @classmethod
    def crop(cls, crop: int) -> "Subject":
        return cls(False, crop)

    @classmethod
    def identity(cls, number: int) -> "Subject":
        return cls(True, number)


class Odds(NamedTuple):
    """Why a strategy chose a card."""

    chance: float  # that it shows the anchor's person
    was_left: bool  # unticked in an earlier question, so a tick now sets that answer aside
    was_ticked: bool  # once, which was too risky to join them
    terms: tuple[float, ...]  # that the chance came from


class Question(NamedTuple):
    """What a strategy proposes. Without cards, IDRM ranks the known people each time that it is shown."""

    anchor: Subject
    cards: tuple[Subject, ...] = ()
    odds: tuple[Odds, ...] = ()  # one for each card, or none

    @classmethod
    def about_crop(cls, crop: int) -> "Question":
        return cls(Subject.crop(crop))

    @classmethod
    def about_identities(cls, anchor: int, *cards: int) -> "Question":
        return cls(Subject.identity(anchor), tuple(map(Subject.identity, cards)))

    @property
    def crop(self) -> int | None:
        return None if self.anchor.is_identity else self.anchor.number

    @property
    def crops(self) -> list[int]:
        """As its anchor or on its cards."""
        return [subject.number for subject in (self.anchor, *self.cards) if not subject.is_identity]


class Card(NamedTuple):
    subject: Subject
    views: tuple[int, ...]  # crops, the most telling first
    size: int  # how many crops it stands for
    name: str = ""
    chance: float | None = None  # that it shows the anchor's person
    ticked: bool = False  # by the pre-fill


class Shown(NamedTuple):
    """One version of a question, as it went on screen."""

    version: str
    anchor: Card
    cards: tuple[Card, ...]
    none_chance: float | None  # that no card shows the person; None if there is no pre-fill

    @classmethod
    def of(cls, anchor: Card, cards: tuple[Card, ...], none_chance: float | None) -> "Shown":
        # Not a counter, which a restored backup would hand out a second time.
        version = hashlib.sha256(repr((anchor, cards, none_chance)).encode()).hexdigest()[:12]
        return cls(version, anchor, cards, none_chance)

    def page(self, number: int) -> tuple[Card, ...]:
        return self.cards[(number - 1) * PAGE : number * PAGE]

    @property
    def ticked(self) -> tuple[Subject, ...]:
        return tuple(card.subject for card in self.cards if card.ticked)

    @property
    def prefill_chance(self) -> float | None:
        return min((card.chance or 0 for card in self.cards if card.ticked), default=self.none_chance)


class Verdict(StrEnum):
    TICKED = "ticked"
    NONE = "none"  # no card shows the person, so a crop is a new person
    UNUSABLE = "unusable"
    UNSURE = "unsure"
    SKIPPED = "skipped"
    VOID = "void"  # no person gave a readable answer
    DELETED = "deleted"


ANSWERED = (Verdict.TICKED, Verdict.NONE, Verdict.UNUSABLE, Verdict.UNSURE)


@dataclass(frozen=True)
class Reply:
    """What someone said on the screen."""

    verdict: Verdict
    ticks: tuple[Subject, ...] = ()  # a person who was given by number is among them
    version: str | None = None  # of what they were shown, if the reply names it
    pages: frozenset[int] = frozenset({1})  # those known to have been on screen


@dataclass(frozen=True)
class Answer:
    """A reply, with who gave it and when. A later one with the same id is an edit."""

    id: int
    reply: Reply
    annotator: int | None
    given_at: float
    seconds: float | None = None
    untouched: bool = False  # the pre-fill was accepted as it stood
