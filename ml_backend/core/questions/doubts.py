"""What the facts leave open: contradictions, ties and "not sure". Each is a question to ask again."""

from collections import defaultdict
from dataclasses import dataclass

from ml_backend.core.arrays import NOBODY
from ml_backend.core.identities.facts import Claim, Pair, Relation, pair_of
from ml_backend.core.identities.labels import Labels
from ml_backend.core.questions.cards import open_cards
from ml_backend.core.questions.question import Question


@dataclass(frozen=True)
class Doubt:
    question: Question
    claims: list[Claim]  # that led to it
    is_contradiction: bool = False


def unsettled_crops(labels: Labels) -> list[Doubt]:
    """A track is one doubt."""
    firsts = {int(labels.tracks.lead[crop]): crop for crop in sorted(labels.unsettled, reverse=True)}
    return [Doubt(Question.about_crop(lead), labels.said_of(crop)) for lead, crop in sorted(firsts.items())]


def unsettled_merges(labels: Labels) -> list[Doubt]:
    """Merges that a contradiction holds back, then those that someone was not sure about."""
    merges = labels.merges
    contradictions = {
        pair: [merge] for pair, merge in merges.contradictions.items() if set(pair) <= labels.members.keys()
    }
    unsure: dict[Question, list[Claim]] = defaultdict(list)
    for claim in sorted(merges.claims(Relation.UNSURE), key=lambda claim: claim.order):
        anchor, left = merges.current(claim.fact.identity), []
        for other in claim.fact.others:
            if (pair := merges.current_pair(anchor, other)) in contradictions:
                contradictions[pair].append(claim)
            else:
                left.append(other)
        if cards := open_cards(labels, Question.about_identities(anchor, *left)):
            unsure[Question.about_identities(anchor, *(card.number for card in cards))].append(claim)
    return [
        *(Doubt(merge_question(pair), claims, True) for pair, claims in sorted(contradictions.items())),
        *(Doubt(question, claims) for question, claims in unsure.items()),
    ]


def merge_question(pair: Pair) -> Question:
    return Question.about_identities(pair[1], pair[0])


def stranded_pairs(labels: Labels) -> set[Pair]:
    """Identities whose first crop has since been answered as someone else, each with that someone.

    The crops that stay behind were matched with that picture, so they may well belong with it.
    """
    pairs = set()
    for number in labels.members:
        founder = labels.founders.get(number)
        if founder is not None and labels.identity[founder] not in (number, NOBODY) and not labels.is_ruled(founder):
            pairs.add(pair_of(number, int(labels.identity[founder])))
    return pairs - labels.apart() - labels.merges.contradictions.keys()
