"""Which review questions to ask, and how many."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from ml_backend.core.arrays import NOBODY
from ml_backend.core.identities.answers import Pair, Verdict, Weight, pair_of
from ml_backend.core.identities.labels import Labels
from ml_backend.core.questions.audit import Duplicate, Suspect, find_duplicates, find_suspects
from ml_backend.core.questions.idrm import PAGE
from ml_backend.core.retrieval.index import Index

# Each kind of review is tried on this share of the answers, and each fault it finds pays for more.
# So a careful team is hardly asked at all.
_PROBING_SHARE, _FEWEST_PROBES = 0.01, 6
_LINEUPS_PER_MERGE, _CROPS_PER_MOVE = 6, 4
# A card this much less likely than a line-up's first is not worth a look.
_LEAST_RELATIVE_CHANCE = 0.02


@dataclass(frozen=True)
class Lineup:
    """A merge question: is this identity the same person as one of these?"""

    identity: int
    candidates: tuple[int, ...]

    def meant_by(self, card: int | None, labels: Labels) -> tuple[int, ...]:
        """The candidate behind a chosen card, which may bear a merged number. With no card, all that had one."""
        merges = labels.merges
        if card is None:
            shown = labels.members.keys() - {merges.current(self.identity)}
            return tuple(each for each in self.candidates if merges.current(each) in shown)
        behind = [each for each in self.candidates if merges.current(each) == merges.current(card)]
        return (card,) if card in behind else tuple(behind[:1])


# What a question is about: a crop or a line-up.
Subject = int | Lineup


def choose_reviews(
    index: Index, labels: Labels, earlier: Collection[Subject], first_asks: int, share: float
) -> list[Subject]:
    """`earlier` holds the reviews asked so far. With these, they are at most `share` of `first_asks`."""
    allowed = int(share * first_asks) - len(earlier)
    if allowed <= 0:
        return []
    lineups = [subject for subject in earlier if isinstance(subject, Lineup)]
    crops = {subject for subject in earlier if isinstance(subject, int)}
    merged = sum(_match_in(labels, lineup) is not None for lineup in lineups)
    moved = sum(_was_changed(labels, crop) for crop in crops)
    probes = max(_PROBING_SHARE * first_asks, _FEWEST_PROBES)
    for_lineups = max(0.0, probes + _LINEUPS_PER_MERGE * merged - len(lineups))
    for_crops = max(0.0, probes + _CROPS_PER_MOVE * moved - len(crops))
    scale = min(1.0, allowed / max(for_lineups + for_crops, 1))
    chosen = line_up(find_duplicates(index, labels), asked_pairs(labels, lineups), round(scale * for_lineups))
    doubted = unasked_crops(find_suspects(index, labels), labels, crops)
    return [*chosen, *islice(doubted, min(round(scale * for_crops), allowed - len(chosen)))]


def unasked_crops(suspects: Iterable[Suspect], labels: Labels, earlier: Container[Subject]) -> list[int]:
    """A track is asked about as a whole."""
    leads = dict.fromkeys(int(labels.tracks.lead[suspect.crop]) for suspect in suspects)
    return [crop for crop in leads if crop not in earlier]


def line_up(duplicates: Iterable[Duplicate], asked: set[Pair], count: int) -> list[Lineup]:
    """The line-ups most likely to hold a match. Each sets an identity beside older ones, so no pair comes twice."""
    older: dict[int, list[Duplicate]] = defaultdict(list)
    for duplicate in duplicates:
        page = older[duplicate.pair[1]]
        worth_a_look = not page or duplicate.score >= _LEAST_RELATIVE_CHANCE * page[0].score
        if len(page) < PAGE and worth_a_look and duplicate.pair not in asked:
            page.append(duplicate)
    pages = sorted(filter(None, older.values()), key=lambda page: -sum(each.score for each in page))
    return [Lineup(page[0].pair[1], tuple(each.pair[0] for each in page)) for page in pages[:count]]


def asked_pairs(labels: Labels, lineups: Iterable[Lineup]) -> set[Pair]:
    """By their current numbers. Nobody reads on after a match, so the cards behind one do not count."""
    return {
        labels.merges.current_pair(lineup.identity, candidate)
        for lineup in lineups
        for candidate in lineup.candidates[: _match_in(labels, lineup)]
    }


def stranded_pairs(labels: Labels) -> set[Pair]:
    """Identities whose first crop has since been answered as someone else, each with that someone.

    The crops that stay behind were matched with that picture, so they may well belong with it.
    """
    pairs = set()
    for number in labels.members:
        founder = labels.founders.get(number)
        if founder is not None and labels.identity[founder] not in (number, NOBODY) and not labels.is_ruled(founder):
            pairs.add(pair_of(number, int(labels.identity[founder])))
    return pairs - labels.apart()


def open_candidates(labels: Labels, lineup: Lineup) -> list[int]:
    """Those still worth showing, by their current numbers."""
    merges = labels.merges
    identity = merges.current(lineup.identity)
    if identity not in labels.members:
        return []
    apart, candidates = labels.apart(), dict.fromkeys(map(merges.current, lineup.candidates))
    return [c for c in candidates if c != identity and c in labels.members and pair_of(identity, c) not in apart]


def is_moot(labels: Labels, subject: Subject) -> bool:
    """Whether other answers or the lead have left nothing to ask about."""
    if isinstance(subject, Lineup):
        return not open_candidates(labels, subject)
    return bool(labels.erased[subject]) or all(map(labels.is_ruled, labels.tracks.crops(subject)))


def mix(crops: Sequence[int], reviews: Sequence[Subject]) -> list[tuple[Subject, bool]]:
    """A round with its reviews spaced evenly through it. The flag marks a review."""
    places: list[tuple[float, Subject, bool]] = [(n / len(crops), crop, False) for n, crop in enumerate(crops)]
    places += [(n / len(reviews), subject, True) for n, subject in enumerate(reviews)]
    return [place[1:] for place in sorted(places, key=lambda place: place[0])]


def _match_in(labels: Labels, lineup: Lineup) -> int | None:
    verdicts = [labels.merges.verdicts.get(pair_of(lineup.identity, other)) for other in lineup.candidates]
    return verdicts.index(Verdict.SAME) if Verdict.SAME in verdicts else None


def _was_changed(labels: Labels, crop: int) -> bool:
    standing = labels.standing(crop)
    return any(a.weight is Weight.AFRESH for a in standing) and len(set(map(labels.meaning, standing))) > 1
