"""Which likely duplicates and doubted crops to ask about, and how many."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Sequence
from itertools import islice

from ml_backend.core.identities.facts import Pair, Weight
from ml_backend.core.identities.labels import Labels
from ml_backend.core.questions.audit import Duplicate, Suspect, find_duplicates, find_suspects
from ml_backend.core.questions.question import PAGE, Question
from ml_backend.core.retrieval.index import Index

# Each kind of review is tried on this share of the answers, and each fault it finds pays for more.
# So a careful team is hardly asked at all.
_PROBING_SHARE, _FEWEST_PROBES = 0.01, 6
_QUESTIONS_PER_MERGE, _QUESTIONS_PER_MOVE = 6, 4
# A card this much less likely than a question's first is not worth a look.
_LEAST_RELATIVE_CHANCE = 0.02


def choose_reviews(
    index: Index, labels: Labels, earlier: Collection[Question], first_asks: int, share: float
) -> list[Question]:
    """`earlier` holds the reviews asked so far. With these, they are at most `share` of `first_asks`."""
    allowed = int(share * first_asks) - len(earlier)
    if allowed <= 0:
        return []
    merging = [question for question in earlier if question.crop is None]
    crops = {question.crop for question in earlier if question.crop is not None}
    merged = sum(any(one == other for one, other in asked_pairs(labels, [question])) for question in merging)
    moved = sum(_was_changed(labels, crop) for crop in crops)
    probes = max(_PROBING_SHARE * first_asks, _FEWEST_PROBES)
    for_merges = max(0.0, probes + _QUESTIONS_PER_MERGE * merged - len(merging))
    for_crops = max(0.0, probes + _QUESTIONS_PER_MOVE * moved - len(crops))
    scale = min(1.0, allowed / max(for_merges + for_crops, 1))
    chosen = about_duplicates(find_duplicates(index, labels), asked_pairs(labels, merging), round(scale * for_merges))
    doubted = about_suspects(find_suspects(index, labels), labels, set(earlier))
    return [*chosen, *islice(doubted, min(round(scale * for_crops), allowed - len(chosen)))]


def about_suspects(suspects: Iterable[Suspect], labels: Labels, earlier: Container[Question]) -> list[Question]:
    """A track is asked about as a whole."""
    questions = dict.fromkeys(Question.about_crop(int(labels.tracks.lead[suspect.crop])) for suspect in suspects)
    return [question for question in questions if question not in earlier]


def about_duplicates(duplicates: Iterable[Duplicate], asked: set[Pair], count: int) -> list[Question]:
    """Those most likely to hold a match. Each sets an identity beside older ones, so no pair comes twice."""
    older: dict[int, list[Duplicate]] = defaultdict(list)
    for duplicate in duplicates:
        page = older[duplicate.pair[1]]
        worth_a_look = not page or duplicate.score >= _LEAST_RELATIVE_CHANCE * page[0].score
        if len(page) < PAGE and worth_a_look and duplicate.pair not in asked:
            page.append(duplicate)
    pages = sorted(filter(None, older.values()), key=lambda page: -sum(each.score for each in page))
    return [Question.about_identities(page[0].pair[1], *(each.pair[0] for each in page)) for page in pages[:count]]


def asked_pairs(labels: Labels, questions: Iterable[Question]) -> set[Pair]:
    """The identities that these questions set side by side, by their current numbers."""
    return {
        labels.merges.current_pair(question.anchor.number, card.number)
        for question in questions
        for card in question.cards
        if question.anchor.is_identity and card.is_identity
    }


def mix(firsts: Sequence[Question], reviews: Sequence[Question]) -> list[tuple[Question, bool]]:
    """A round with its reviews spaced evenly through it. The flag marks a review."""
    places = [(n / len(firsts), question, False) for n, question in enumerate(firsts)]
    places += [(n / len(reviews), question, True) for n, question in enumerate(reviews)]
    return [place[1:] for place in sorted(places, key=lambda place: place[0])]


def _was_changed(labels: Labels, crop: int) -> bool:
    said = labels.said_of(crop)
    return any(claim.weight is Weight.DECIDING for claim in said) and len(set(map(labels.meaning, said))) > 1
