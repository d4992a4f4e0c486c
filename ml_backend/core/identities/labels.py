"""Identities, derived from the facts. docs/identities.md gives the rules in words."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from ml_backend.core.arrays import NOBODY, Ints, Mask
from ml_backend.core.identities.facts import Claim, Pair, Relation, Statement, Weight, pair_of
from ml_backend.core.identities.merges import Merges
from ml_backend.core.identities.tracks import Tracks
from ml_backend.core.identities.votes import Votes


class Labels:
    """Facts keep the numbers that they gave, and merges are applied on top."""

    def __init__(self, crops: int, log: Iterable[Statement] = (), tracks: Tracks | None = None) -> None:
        self.tracks = tracks or Tracks(np.arange(crops))
        self.identity: Ints = np.full(crops, NOBODY)
        self.unusable: Mask = np.zeros(crops, dtype=bool)  # erased crops too
        self.erased: Mask = np.zeros(crops, dtype=bool)
        self.answered: Mask = np.zeros(crops, dtype=bool)
        self.unsettled: set[int] = set()  # answered, and yet neither labelled nor unusable
        self.members: dict[int, set[int]] = {}
        self.founders: dict[int, int] = {}  # the first crop that was ever given each number
        self.votes = Votes(self.tracks)
        self.merges = Merges(self.votes.objections_to)
        self._claims: dict[str, list[Claim]] = {}
        self._namings: dict[str, Claim] = {}
        self._names: dict[int, str] | None = None
        self._apart: set[Pair] | None = None
        self.apply(log)

    def apply(self, log: Iterable[Statement]) -> set[int]:
        """Take the next entries of the log. Returns the identities whose crops changed."""
        crops, numbers = set[int](), set[int]()
        for statement in log:
            earlier = self._claims.get(statement.key, [])
            first_said = {claim.fact: claim.order for claim in earlier}
            claims = [Claim(fact, first_said.get(fact, statement.order), statement) for fact in statement.facts]
            self._claims[statement.key] = claims
            for claim in earlier:
                crops.update(self._withdraw(claim))
            for claim in claims:
                crops.update(self._enter(claim))
            for fact in (claim.fact for claim in earlier + claims if claim.fact.others):
                numbers.update(fact.numbers if fact.is_merge else [fact.identity])
            self._apart = None
        looked_at, moved = self.merges.regroup(numbers | self.votes.count(crops))
        crops.update(*(self.votes.crops_for(number, contested=number not in moved) for number in looked_at))
        if moved:
            self._names = None
        return {identity for crop in crops for identity in self._settle(crop)}

    @property
    def names(self) -> dict[int, str]:
        """Those that the lead gave."""
        if self._names is None:
            self._names = self.names_over({})
        return self._names

    def names_over(self, imported: Mapping[int, str]) -> dict[int, str]:
        """A merged identity has the names of all its numbers, until it is named again."""
        own = dict(imported)
        for naming in sorted(self._namings.values(), key=lambda claim: claim.order):
            number = naming.fact.identity
            own |= dict.fromkeys(self.merges.group(number).intersection(naming.fact.others), "")
            own[number] = naming.fact.name
        merged: dict[int, list[str]] = defaultdict(list)
        for number, name in sorted(own.items()):
            merged[self.merges.current(number)] += [name] if name else []
        return {number: " / ".join(dict.fromkeys(names)) for number, names in merged.items() if names}

    def apart(self) -> set[Pair]:
        """Identities known to be two people: someone compared them, or their tracks share a frame."""
        if self._apart is None:
            seen = (self.identity[list(leads)].tolist() for leads in self.tracks.together)
            self._apart = self.merges.apart() | {pair_of(*pair) for pair in seen if NOBODY not in pair}
        return self._apart

    def ruled_out(self, crop: int) -> Ints:
        """Identities that were in the picture at the same time as this crop's track."""
        return self.identity[self.tracks.rivals(crop)]

    def unsettled_tracks(self) -> set[int]:
        return {int(self.tracks.lead[crop]) for crop in self.unsettled}

    def said_of(self, crop: int) -> list[Claim]:
        """Who people or imports took the crop for, oldest first, with those that were set aside."""
        return [claim for claim in self.votes.claims(crop) if claim.fact.relation is not Relation.DIFFERENT]

    def is_ruled(self, crop: int) -> bool:
        return any(vote.weight is Weight.RULING for vote in self.votes.counting(crop))

    def meaning(self, claim: Claim) -> tuple[Relation, int]:
        """Equal for two claims about a crop that agree."""
        return claim.fact.relation, self.merges.current(claim.fact.identity)

    def number_of_its_own(self, crop: int) -> int | None:
        """A number that an answer gave to this crop and that no crop outside its track has.

        Such a person has no card when the crop is asked again, so "new person" then agrees with that answer.
        """
        track = set(self.tracks.crops(crop))
        numbers = (claim.fact.identity for claim in self.said_of(crop) if claim.fact.relation is Relation.SAME)
        return next((n for n in numbers if self.members.get(self.merges.current(n), set()) <= track), None)

    def _enter(self, claim: Claim) -> Iterable[int]:
        fact = claim.fact
        if fact.relation is Relation.ERASED:
            self.erased[list(fact.crops)] = True
            return fact.crops
        if fact.relation is Relation.NAMED:
            self._namings[claim.statement.key], self._names = claim, None
        elif fact.others:
            self.merges.add(claim)
        elif fact.relation is Relation.SAME and fact.crops:
            self.founders.setdefault(fact.identity, fact.crops[0])
        return self.votes.add(claim)

    def _withdraw(self, claim: Claim) -> Iterable[int]:
        if claim.fact.relation is Relation.NAMED:
            del self._namings[claim.statement.key]
            self._names = None
        elif claim.fact.others:
            self.merges.remove(claim)
        return self.votes.remove(claim)

    def _settle(self, crop: int) -> set[int]:
        erased = bool(self.erased[crop])
        tally = Counter(self.meaning(vote) for vote in self.votes.counting(crop) if self._holds(crop, vote))
        leaders = [meaning for meaning, votes in tally.items() if votes == max(tally.values())]
        relation, identity = leaders[0] if len(leaders) == 1 and not erased else (Relation.UNSURE, NOBODY)
        self.answered[crop] = answered = erased or bool(self.said_of(crop))
        self.unusable[crop] = unusable = erased or relation is Relation.UNUSABLE
        (self.unsettled.add if answered and not unusable and identity == NOBODY else self.unsettled.discard)(crop)
        return self._move(crop, identity)

    def _holds(self, crop: int, vote: Claim) -> bool:
        """A vote joins nothing if it ticked two people who are not one, or if the crop is known to be someone else."""
        if vote.weight is Weight.RULING:
            return True
        merges = self.merges
        return all(merges.are_one(fact.numbers) for fact in vote.statement.facts if fact.is_merge) and not any(
            merges.are_one((each.one, each.other)) and each not in merges.overruled
            for each in self.votes.objections(crop, vote)
        )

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
