"""What is claimed about each crop, and what speaks against each of its votes."""

from collections import defaultdict
from collections.abc import Iterator

from ml_backend.core.identities.facts import Claim, Objection, Relation, Weight, overrules, votes_among
from ml_backend.core.identities.tracks import Tracks


class Votes:
    def __init__(self, tracks: Tracks) -> None:
        self._tracks = tracks
        self._claims: dict[int, list[Claim]] = {}
        self._votes: dict[int, list[Claim]] = {}
        self._voted: dict[int, set[int]] = defaultdict(set)  # the crops with a vote for each number
        self._contested: dict[int, set[int]] = defaultdict(set)  # those of them that could have an objection
        self._first_votes: dict[int, dict[int, int]] = {}  # for a track in a shared frame: when it got each number

    def claims(self, crop: int) -> list[Claim]:
        """Oldest first."""
        return self._claims.get(crop, [])

    def counting(self, crop: int) -> list[Claim]:
        return self._votes.get(crop, [])

    def crops_for(self, number: int, *, contested: bool = False) -> set[int]:
        return (self._contested if contested else self._voted).get(number, set())

    def add(self, claim: Claim) -> list[int]:
        crops = self._crops_in(claim)
        for crop in crops:
            self._claims[crop] = sorted([*self.claims(crop), claim], key=lambda each: each.order)
        return crops

    def remove(self, claim: Claim) -> list[int]:
        crops = self._crops_in(claim)
        for crop in crops:
            self._claims[crop].remove(claim)
        return crops

    def count(self, crops: set[int]) -> set[int]:
        """Count these crops' votes again. Returns the numbers whose objections may have changed."""
        numbers = set()
        for crop in crops:
            for number in self._numbers(crop):
                if crop in self._contested[number]:
                    numbers.add(number)
                self._voted[number].discard(crop)
                self._contested[number].discard(crop)
            self._votes[crop] = votes_among(self.claims(crop))
            is_contested = self._tracks.rival_leads(crop) or self._denials(crop)
            for number in self._numbers(crop):
                self._voted[number].add(crop)
                if is_contested:
                    self._contested[number].add(crop)
                    numbers.add(number)
        for lead in {int(self._tracks.lead[crop]) for crop in crops if self._tracks.rival_leads(crop)}:
            votes = sorted(
                (v for crop in self._tracks.crops(lead) for v in self.counting(crop)), key=lambda v: -v.order
            )
            self._first_votes[lead] = {vote.fact.identity: vote.order for vote in votes}
        return numbers

    def objections(self, crop: int, vote: Claim) -> Iterator[Objection]:
        """The numbers that the crop is known not to be. Of two tracks in a frame, the one placed first holds."""
        if vote.fact.relation is not Relation.SAME:
            return
        own, lead = vote.fact.identity, int(self._tracks.lead[crop])
        for denial in self._denials(crop):
            if not overrules(vote, denial):
                yield Objection(own, denial.fact.identity, max(vote.order, denial.order), denial.weight, crop)
        for rival in self._tracks.rival_leads(crop):
            for number, order in self._first_votes.get(rival, {}).items():
                if (order, rival) < (vote.order, lead):
                    yield Objection(own, number, vote.order, Weight.FRAME, crop)

    def objections_to(self, number: int) -> Iterator[Objection]:
        for crop in self.crops_for(number, contested=True):
            for vote in self.counting(crop):
                if vote.fact.identity == number:
                    yield from self.objections(crop, vote)

    def _numbers(self, crop: int) -> set[int]:
        return {vote.fact.identity for vote in self.counting(crop) if vote.fact.relation is Relation.SAME}

    def _denials(self, crop: int) -> list[Claim]:
        return [claim for claim in self.claims(crop) if claim.fact.relation is Relation.DIFFERENT]

    def _crops_in(self, claim: Claim) -> list[int]:
        if claim.statement.was_asked:
            return sorted({mate for crop in claim.fact.crops for mate in self._tracks.crops(crop)})
        return list(claim.fact.crops)
