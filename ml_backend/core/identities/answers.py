"""What the log is made of, and how several answers to one question are settled."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from enum import IntEnum, StrEnum

from ml_backend.core.arrays import NOBODY

# Two identity numbers, the lower first.
Pair = tuple[int, int]


class Verdict(StrEnum):
    PERSON = "person"
    UNUSABLE = "unusable"
    SAME = "same"
    DIFFERENT = "different"
    UNSURE = "unsure"
    NAMED = "named"
    ERASED = "erased"
    SKIPPED = "skipped"
    # The annotation exists but no person gave a readable answer in it.
    VOID = "void"
    DELETED = "deleted"


ANSWERED = (Verdict.PERSON, Verdict.UNUSABLE, Verdict.SAME, Verdict.DIFFERENT, Verdict.UNSURE)


class Weight(IntEnum):
    VOTE = 0
    AFRESH = 1  # the answer about a doubted crop, which sets earlier votes aside
    RULING = 2  # a correction, which holds until it is undone or corrected


@dataclass(frozen=True)
class Answer:
    """One entry of the log. A later one with the same key and crop replaces it: an edit, deletion or undo.

    With a crop, `others` are the cards that were passed over. Without one, it says that `identity`
    is the same as or different from each of `others`, or it gives `identity` a name.
    """

    key: str
    crop: int | None
    verdict: Verdict
    identity: int = NOBODY
    others: tuple[int, ...] = ()
    weight: Weight = Weight.VOTE
    voter: int | None = None
    name: str = ""
    was_asked: bool = False  # a question shows the crop's whole track, so its answer labels all of it


def pair_of(first: int, second: int) -> Pair:
    return min(first, second), max(first, second)


def votes_in(standing: Sequence[Answer]) -> list[Answer]:
    """The answers that count, oldest first. Each voter has one, their latest."""
    if rulings := [answer for answer in standing if answer.weight is Weight.RULING]:
        return rulings[-1:]
    votes: list[Answer] = []
    for answer in standing:
        if answer.weight is Weight.AFRESH:
            votes = []
        votes = [*(vote for vote in votes if vote.voter is None or vote.voter != answer.voter), answer]
    return votes


def settle(standing: Sequence[Answer], meaning: Callable[[Answer], Hashable]) -> Answer | None:
    """An answer with more votes than any other. None after a tie, or while the last word is "not sure"."""
    votes = standing if len(standing) == 1 else votes_in(standing)
    if not votes or votes[-1].verdict is Verdict.UNSURE:
        return None
    if len(votes) == 1:
        return votes[0]
    decided = [vote for vote in votes if vote.verdict is not Verdict.UNSURE]
    (leader, most), *rest = Counter(map(meaning, decided)).most_common(2)
    return None if rest and rest[0][1] == most else next(vote for vote in decided if meaning(vote) == leader)
