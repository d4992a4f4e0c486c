"""Identities, derived from the log."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from ml_backend.core.arrays import NOBODY, Ints, Mask
from ml_backend.core.identities.answers import ANSWERED, Answer, Pair, Verdict, Weight, pair_of, settle
from ml_backend.core.identities.merges import Merges
from ml_backend.core.identities.tracks import Tracks


class Labels:
    """What the log says of each crop. Answers keep the numbers they gave, and merges are applied on top."""

    def __init__(self, crops: int, log: Iterable[Answer] = (), tracks: Tracks | None = None) -> None:
        self.tracks = tracks or Tracks(np.arange(crops))
        self.identity: Ints = np.full(crops, NOBODY)
        self.unusable: Mask = np.zeros(crops, dtype=bool)  # erased crops too
        self.erased: Mask = np.zeros(crops, dtype=bool)
        self.answered: Mask = np.zeros(crops, dtype=bool)
        self.unsettled: set[int] = set()  # answered, with a tie or a "not sure"
        self.members: dict[int, set[int]] = {}
        self.founders: dict[int, int] = {}  # the first crop that was ever given each number
        self.merges = Merges()
        self._standing: dict[int, dict[str, Answer]] = defaultdict(dict)
        self._ever_given: dict[int, set[int]] = defaultdict(set)
        self._namings: dict[str, Answer] = {}
        self._names: dict[int, str] | None = None
        self._apart: set[Pair] | None = None
        for answer in log:
            self.apply(answer)

    def apply(self, answer: Answer) -> set[int]:
        """Take the next entry of the log. Returns the identities whose crops changed."""
        self._apart = None
        if answer.crop is not None:
            crops = self.tracks.crops(answer.crop) if answer.was_asked else (answer.crop,)
            return {identity for crop in crops for identity in self._take(crop, answer)}
        self._names = None
        self._namings.pop(answer.key, None)
        if answer.verdict is Verdict.NAMED:
            self._namings[answer.key] = answer
        regrouped = {crop for number in self.merges.apply(answer) for crop in self._ever_given.get(number, ())}
        return {identity for crop in regrouped for identity in self._settle(crop)}

    @property
    def names(self) -> dict[int, str]:
        """Of merged identities, the name given last holds."""
        if self._names is None:
            self._names = {self.merges.current(each.identity): each.name for each in self._namings.values()}
        return self._names

    def apart(self) -> set[Pair]:
        """Identities known to be two people: someone said so, or their tracks share a frame."""
        if self._apart is None:
            seen = (self.identity[list(leads)].tolist() for leads in self.tracks.together)
            self._apart = self.merges.apart() | {pair_of(*pair) for pair in seen if NOBODY not in pair}
        return self._apart

    def ruled_out(self, crop: int) -> Ints:
        """Identities that were in the picture at the same time as this crop's track."""
        return self.identity[self.tracks.rivals(crop)]

    def unsettled_tracks(self) -> set[int]:
        return {int(self.tracks.lead[crop]) for crop in self.unsettled}

    def standing(self, crop: int) -> list[Answer]:
        """The answers that were not replaced, oldest first."""
        return list(self._standing.get(crop, {}).values())

    def numbers_ever_given(self, crops: set[int]) -> set[int]:
        return {number for number, given in self._ever_given.items() if not given.isdisjoint(crops)}

    def is_ruled(self, crop: int) -> bool:
        return any(answer.weight is Weight.RULING for answer in self.standing(crop))

    def meaning(self, answer: Answer) -> tuple[Verdict, int]:
        """Equal for two answers that agree."""
        return answer.verdict, self.merges.current(answer.identity)

    def number_of_its_own(self, crop: int) -> int | None:
        """A number that an answer gave to this crop and that no crop outside its track has.

        Such a person has no card when the crop is asked again, so "new person" then agrees with that answer.
        """
        track = set(self.tracks.crops(crop))
        numbers = (answer.identity for answer in self.standing(crop) if answer.verdict is Verdict.PERSON)
        return next((n for n in numbers if self.members.get(self.merges.current(n), set()) <= track), None)

    def _take(self, crop: int, answer: Answer) -> set[int]:
        standing = self._standing[crop]
        earlier = standing.get(answer.key)
        # An answer that is only saved again does not become the last word.
        if not earlier or (earlier.verdict, earlier.identity) != (answer.verdict, answer.identity):
            standing.pop(answer.key, None)
        if answer.verdict is Verdict.ERASED:
            self.erased[crop] = True
            standing.clear()
        elif answer.verdict in ANSWERED and not self.erased[crop]:
            standing[answer.key] = answer
            if answer.verdict is Verdict.PERSON:
                self._ever_given[answer.identity].add(crop)
                self.founders.setdefault(answer.identity, crop)
        return self._settle(crop)

    def _settle(self, crop: int) -> set[int]:
        standing, erased = self.standing(crop), bool(self.erased[crop])
        holding = settle(standing, self.meaning)
        self.answered[crop] = erased or bool(standing)
        self.unusable[crop] = erased or (holding is not None and holding.verdict is Verdict.UNUSABLE)
        (self.unsettled.add if standing and not holding else self.unsettled.discard)(crop)
        return self._move(crop, self.merges.current(holding.identity) if holding else NOBODY)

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
