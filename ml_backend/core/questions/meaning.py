"""The facts that a reply states."""

from collections.abc import Sequence

from ml_backend.core.identities.facts import Fact, Relation, Weight
from ml_backend.core.questions.question import Subject


def facts_of_ticks(
    anchor: Subject, person: int, ticks: Sequence[Subject], seen: Sequence[Subject], *, is_deciding: bool
) -> tuple[Fact, ...]:
    """`person` is the anchor's number. Ticked cards are that person, and the others that were `seen` are not."""
    asked = Weight.DECIDING if is_deciding else Weight.VOTE
    unticked = [card for card in seen if card not in ticks]
    if anchor.is_identity:
        placed, merging, passing = _crops(ticks), asked, asked
    else:
        # Only the crop was asked about, so what follows for the identities on the cards weighs less.
        placed, merging, passing = (anchor.number, *_crops(ticks)), Weight.VOTE, Weight.PASSED
    facts = (
        Fact(Relation.SAME, person, crops=placed, weight=asked),
        Fact(Relation.SAME, person, others=_others(ticks, person), weight=merging),
        Fact(Relation.DIFFERENT, person, crops=_crops(unticked), weight=passing),
        Fact(Relation.DIFFERENT, person, others=_others(unticked, person), weight=passing),
    )
    return tuple(fact for fact in facts if fact.crops or fact.others)


def facts_of_doubt(anchor: Subject, seen: Sequence[Subject]) -> tuple[Fact, ...]:
    if not anchor.is_identity:
        return (Fact(Relation.UNSURE, crops=(anchor.number,)),)
    others = _others(seen, anchor.number)
    return (Fact(Relation.UNSURE, anchor.number, others=others),) if others else ()


def _crops(cards: Sequence[Subject]) -> tuple[int, ...]:
    return tuple(card.number for card in cards if not card.is_identity)


def _others(cards: Sequence[Subject], person: int) -> tuple[int, ...]:
    return tuple(card.number for card in cards if card.is_identity and card.number != person)
