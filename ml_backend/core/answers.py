"""Identities, derived from the log of answers."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from ml_backend.core.arrays import NOBODY, Ints, Mask


class Verdict(StrEnum):
    PERSON = "person"
    UNUSABLE = "unusable"
    UNSURE = "unsure"
    SKIPPED = "skipped"
    # The annotation exists but no person gave a readable answer in it.
    VOID = "void"
    DELETED = "deleted"


DECISIVE = (Verdict.PERSON, Verdict.UNUSABLE)
ANSWERED = (*DECISIVE, Verdict.UNSURE)


@dataclass(frozen=True)
class Answer:
    """One entry of the log. A later entry with the same key replaces it: an edit or a deletion."""

    key: str
    crop: int
    verdict: Verdict
    identity: int = NOBODY


class Labels:
    """What the log says of each crop. Where standing answers differ, the latest decisive one holds."""

    def __init__(self, crops: int, log: Iterable[Answer] = ()) -> None:
        self.identity: Ints = np.full(crops, NOBODY)
        self.unusable: Mask = np.zeros(crops, dtype=bool)
        self.answered: Mask = np.zeros(crops, dtype=bool)
        self.members: dict[int, set[int]] = {}
        self._standing: dict[int, dict[str, Answer]] = defaultdict(dict)
        for answer in log:
            self.apply(answer)

    def apply(self, answer: Answer) -> set[int]:
        """Take the next entry of the log. Returns the identities whose crops changed."""
        crop, standing = answer.crop, self._standing[answer.crop]
        standing.pop(answer.key, None)
        if answer.verdict in ANSWERED:
            standing[answer.key] = answer
        holding = next((a for a in reversed(standing.values()) if a.verdict in DECISIVE), None)
        self.answered[crop] = bool(standing)
        self.unusable[crop] = holding is not None and holding.verdict is Verdict.UNUSABLE
        return self._move(crop, holding.identity if holding else NOBODY)

    def _move(self, crop: int, identity: int) -> set[int]:
        before = int(self.identity[crop])
        if before == identity:
            return set()
        self.identity[crop] = identity
        if before != NOBODY:
            self.members[before].remove(crop)
            if not self.members[before]:
                del self.members[before]
        if identity != NOBODY:
            self.members.setdefault(identity, set()).add(crop)
        return {before, identity} - {NOBODY}
