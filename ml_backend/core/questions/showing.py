"""What a question shows just now, and whether an earlier version of it is still good enough."""

from ml_backend.core.identities.labels import Labels
from ml_backend.core.loop import Loop
from ml_backend.core.questions.cards import odds_of, open_cards
from ml_backend.core.questions.question import PAGE, Card, Question, Shown, Subject

CARDS = 50
VIEWS = 6
# People overlook wrong pre-ticks, so only what is very likely gets one.
_PRE_TICK_FROM = 0.97


def show(loop: Loop, question: Question) -> Shown:
    """A crop without cards of its own gets IDRM's ranking and a pre-fill. A merge is never pre-filled."""
    anchor = _anchor(loop, question.anchor)
    proposed = open_cards(loop.labels, question)[:CARDS] if anchor.views else []
    if proposed or question.crop is None or not anchor.views:
        drawn = (card for subject in proposed if (card := card_beside(loop, anchor, subject)).views)
        return Shown.of(anchor, tuple(_with_odds(loop, question, *each) for each in enumerate(drawn)), None)
    recommendation = loop.recommend(question.crop)
    best = recommendation.best()[0]
    ranked = (
        card_beside(loop, anchor, Subject.identity(number))._replace(chance=round(chance, 3), ticked=number == best)
        for number, chance in zip(
            recommendation.ranking.identities[:CARDS].tolist(), recommendation.chances.tolist(), strict=False
        )
    )
    return Shown.of(anchor, tuple(ranked), round(recommendation.new_person_chance, 3))


def card_beside(loop: Loop, anchor: Card, subject: Subject) -> Card:
    """An identity's first view is the one most like the anchor."""
    if not subject.is_identity:
        return _anchor(loop, subject)
    labels, number = loop.labels, loop.labels.merges.current(subject.number)
    views = loop.gallery.thumbnails(number, anchor.views[0], VIEWS)
    return Card(subject, tuple(views), len(labels.members.get(number, ())), labels.names.get(number, ""))


def _with_odds(loop: Loop, question: Question, place: int, card: Card) -> Card:
    if (odds := odds_of(loop.labels, question, card.subject)) is None:
        return card
    # A later page may never be opened.
    may_be_ticked = place < PAGE and not card.subject.is_identity
    return card._replace(chance=odds.chance, ticked=may_be_ticked and odds.chance >= _PRE_TICK_FROM)


def _anchor(loop: Loop, subject: Subject) -> Card:
    labels = loop.labels
    if subject.is_identity:
        number = labels.merges.current(subject.number)
        views, size = loop.gallery.portraits(number, VIEWS), len(labels.members.get(number, ()))
        return Card(Subject.identity(number), tuple(views), size, labels.names.get(number, ""))
    views = [] if labels.erased[subject.number] else loop.gallery.strip(subject.number, VIEWS)
    return Card(subject, tuple(views), len(labels.tracks.crops(subject.number)))


def still_serves(earlier: Shown, fresh: Shown, labels: Labels) -> bool:
    """A rewrite costs Label Studio about as much as a Submit, so shifted scores and lower ranks do not get one."""
    if earlier.none_chance is None or fresh.none_chance is None:
        before, now = ((each.anchor, *each.cards) for each in (earlier, fresh))
        return [card.subject for card in before] == [card.subject for card in now] and all(
            _is_true(card, labels) for card in before if card.subject.is_identity
        )
    shown, due = ([card.subject.number for card in each.cards] for each in (earlier, fresh))
    ruled_out = set(labels.ruled_out(earlier.anchor.subject.number).tolist())
    return (
        (earlier.anchor, earlier.ticked) == (fresh.anchor, fresh.ticked)
        and set(due[: PAGE // 2]) <= set(shown[:PAGE])
        and set(due[:PAGE]) <= set(shown[: 2 * PAGE])
        and max(due, default=0) <= max(shown, default=0)
        and ruled_out.isdisjoint(shown)
        and all(_is_true(card, labels) for card in earlier.cards)
    )


def _is_true(card: Card, labels: Labels) -> bool:
    number = card.subject.number
    return (
        bool(card.views)
        and labels.members.get(number, set()).issuperset(card.views)
        and labels.names.get(number, "") == card.name
    )
