"""Which of a question's own cards are still worth showing, after what has been answered since it was proposed."""

from ml_backend.core.arrays import NOBODY
from ml_backend.core.identities.facts import pair_of
from ml_backend.core.identities.labels import Labels
from ml_backend.core.questions.question import Question, Subject


def open_cards(labels: Labels, question: Question) -> list[Subject]:
    """By their current numbers. A crop that has been labelled meanwhile gives way to its identity."""
    anchor = _now(labels, question.anchor) if question.anchor.is_identity else question.anchor
    if anchor is None:
        return []
    cards = dict.fromkeys(filter(None, (_now(labels, card) for card in question.cards)))
    return [card for card in cards if card != anchor and not _are_apart(labels, anchor, card)]


def is_moot(labels: Labels, question: Question) -> bool:
    """Whether other answers or the lead have left nothing to ask about."""
    if question.crop is None:
        return not open_cards(labels, question)
    return bool(labels.erased[question.crop]) or all(map(labels.is_ruled, labels.tracks.crops(question.crop)))


def _now(labels: Labels, subject: Subject) -> Subject | None:
    if subject.is_identity:
        number = labels.merges.current(subject.number)
    elif (number := int(labels.identity[subject.number])) == NOBODY:
        return None if labels.unusable[subject.number] else subject
    return Subject.identity(number) if number in labels.members else None


def _are_apart(labels: Labels, one: Subject, other: Subject) -> bool:
    first, second = sorted((one, other))
    if first.is_identity:
        return pair_of(first.number, second.number) in labels.apart()
    return second.number in (labels.ruled_out if second.is_identity else labels.tracks.rivals)(first.number)
