"""What answers, imports and rulings say, and which word holds against which."""

from collections.abc import Iterable
from enum import IntEnum, StrEnum
from typing import NamedTuple, Protocol

from ml_backend.core.arrays import NOBODY

# Two identity numbers, the lower first.
Pair = tuple[int, int]


class Relation(StrEnum):
    SAME = "same"
    DIFFERENT = "different"
    UNUSABLE = "unusable"
    UNSURE = "unsure"
    NAMED = "named"
    ERASED = "erased"


class Weight(IntEnum):
    PASSED = 0  # a card that was left unticked beside a crop
    VOTE = 1
    DECIDING = 2  # the answer about something in doubt, which sets earlier votes aside
    FRAME = 3  # two tracks in one frame are two people
    RULING = 4  # the lead's word


class Fact(NamedTuple):
    """How an identity relates to some crops, or to other identities. A name replaces those of `others`."""

    relation: Relation
    identity: int = NOBODY
    crops: tuple[int, ...] = ()
    others: tuple[int, ...] = ()
    weight: Weight = Weight.VOTE
    name: str = ""

    @property
    def is_merge(self) -> bool:
        return self.relation is Relation.SAME and bool(self.others)

    @property
    def numbers(self) -> tuple[int, ...]:
        return self.identity, *self.others


class Statement(NamedTuple):
    """The facts of one entry in the log. A later one with the same key replaces it: an edit, deletion or undo."""

    key: str
    order: int
    facts: tuple[Fact, ...]
    voter: int | None = None
    was_asked: bool = False  # a question shows a crop's whole track, so its answer is about all of it


class Claim(NamedTuple):
    """A fact that has not been replaced."""

    fact: Fact
    order: int  # when it was first said. Saving it again does not make it the last word
    statement: Statement

    @property
    def weight(self) -> Weight:
        return self.fact.weight

    @property
    def voter(self) -> int | None:
        return self.statement.voter


class Objection(NamedTuple):
    """A reason why two numbers are not one person."""

    one: int
    other: int
    order: int
    weight: Weight
    crop: int | None = None  # the one that has a vote for `one`, if the reason lies with a crop


class _Weighed(Protocol):
    @property
    def weight(self) -> Weight: ...
    @property
    def order(self) -> int: ...


def overrules(first: _Weighed, second: _Weighed) -> bool:
    """Where neither of two contrary words overrules the other, nothing is joined and people are asked again."""
    if Weight.RULING in (first.weight, second.weight):
        return (first.weight is Weight.RULING, first.order) > (second.weight is Weight.RULING, second.order)
    return first.weight is Weight.DECIDING and second.weight is not Weight.FRAME and first.order > second.order


def votes_among(claims: Iterable[Claim]) -> list[Claim]:
    """Of a crop's claims, oldest first, those that count for who it is. Each voter has one, their latest."""
    placing = [claim for claim in claims if claim.fact.relation in (Relation.SAME, Relation.UNUSABLE)]
    votes: list[Claim] = []
    for claim in placing:
        if not any(overrules(other, claim) for other in placing):
            votes = [*(vote for vote in votes if vote.voter is None or vote.voter != claim.voter), claim]
    return votes


def pair_of(first: int, second: int) -> Pair:
    return min(first, second), max(first, second)
