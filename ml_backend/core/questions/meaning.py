"""The facts that a reply states."""

from collections.abc import Mapping, Sequence

from ml_backend.core.identities.facts import Fact, Relation, Weight
from ml_backend.core.questions.question import Odds, Subject

_SLIP_RATE, _MOST_PAIRS_AT_RISK = 0.03, 1.0
_CHANCE_WITHOUT_ODDS = 0.1


def facts_of_ticks(
    anchor: Subject,
    person: int,
    ticks: Sequence[Subject],
    seen: Sequence[Subject],
    *,
    is_deciding: bool,
    risky: Sequence[Subject] = (),
) -> tuple[Fact, ...]:
    """`person` is the anchor's number. Ticked cards are that person, and the others that were `seen` are not.

    A `risky` tick has to be confirmed before it joins anything.
    """
    asked = Weight.DECIDING if is_deciding else Weight.VOTE
    unticked = [card for card in seen if card not in ticks]
    if anchor.is_identity:
        placed, merging, passing = _crops(ticks), asked, asked
    else:
        # Only the crop was asked about, so what follows for the identities on the cards weighs less.
        placed, merging, passing = (anchor.number, *_crops(ticks)), Weight.VOTE, Weight.PASSED
    facts = (
        Fact(Relation.SAME, person, crops=placed, weight=asked),
        Fact(
            Relation.SAME, person, others=_others([tick for tick in ticks if tick not in risky], person), weight=merging
        ),
        Fact(Relation.LIKELY, person, others=_others(risky, person)),
        Fact(Relation.DIFFERENT, person, crops=_crops(unticked), weight=passing),
        Fact(Relation.DIFFERENT, person, others=_others(unticked, person), weight=passing),
    )
    return tuple(fact for fact in facts if fact.crops or fact.others)


def risky_ticks(size: int, ticks: Mapping[Subject, tuple[int, Odds | None]]) -> list[Subject]:
    """Of identities that would join one of this size, by their own sizes: those too likely to be a costly slip."""
    risky = []
    for tick, (own_size, odds) in ticks.items():
        chance = odds.chance if odds else _CHANCE_WITHOUT_ODDS
        slip = _SLIP_RATE * (1 - chance)
        if size * own_size * slip / (slip + chance) > _MOST_PAIRS_AT_RISK and not (odds and odds.was_ticked):
            risky.append(tick)
        else:
            size += own_size
    return risky


def facts_of_doubt(anchor: Subject, seen: Sequence[Subject]) -> tuple[Fact, ...]:
    if not anchor.is_identity:
        return (Fact(Relation.UNSURE, crops=(anchor.number,)),)
    others = _others(seen, anchor.number)
    return (Fact(Relation.UNSURE, anchor.number, others=others),) if others else ()


def _crops(cards: Sequence[Subject]) -> tuple[int, ...]:
    return tuple(card.number for card in cards if not card.is_identity)


def _others(cards: Sequence[Subject], person: int) -> tuple[int, ...]:
    return tuple(card.number for card in cards if card.is_identity and card.number != person)
