"""Which identity numbers are one person, which are two, and where the facts contradict each other."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator

from ml_backend.core.identities.facts import Claim, Objection, Pair, Relation, Weight, overrules, pair_of


class Merges:
    """Numbers that are one person form a group, which goes by its lowest number."""

    def __init__(self, objections_of_crops: Callable[[int], Iterable[Objection]]) -> None:
        self.contradictions: dict[Pair, Claim] = {}  # by current numbers, each with the merge that is held back
        self.overruled: set[Objection] = set()  # of crops' objections
        self._objections_of_crops = objections_of_crops
        # By relation, then by number and key. A merge is listed under each of its numbers.
        self._claims: dict[Relation, dict[int, dict[str, Claim]]] = defaultdict(lambda: defaultdict(dict))
        self._groups: dict[int, frozenset[int]] = {}
        self._lowest: dict[int, int] = {}

    def current(self, number: int) -> int:
        """The number that this one goes by now."""
        return self._lowest.get(number, number)

    def current_pair(self, first: int, second: int) -> Pair:
        return pair_of(self.current(first), self.current(second))

    def group(self, number: int) -> frozenset[int]:
        return self._groups.get(number) or frozenset((number,))

    def are_one(self, numbers: Iterable[int]) -> bool:
        return len(set(map(self.current, numbers))) <= 1

    def claims(self, relation: Relation) -> Iterator[Claim]:
        for number, claims in self._claims[relation].items():
            yield from (claim for claim in claims.values() if claim.fact.identity == number)

    def apart(self) -> set[Pair]:
        """Pairs that someone compared and told apart, by their current numbers."""
        compared = (claim for claim in self.claims(Relation.DIFFERENT) if claim.weight > Weight.PASSED)
        return set(self._pairs_in(compared)) - self.contradictions.keys()

    def passed_over(self) -> Counter[Pair]:
        """How often one identity's card was left unticked beside a crop of the other."""
        return Counter(self._pairs_in(c for c in self.claims(Relation.DIFFERENT) if c.weight is Weight.PASSED))

    def add(self, claim: Claim) -> None:
        for claims in self._places(claim):
            claims[claim.statement.key] = claim

    def remove(self, claim: Claim) -> None:
        for claims in self._places(claim):
            del claims[claim.statement.key]

    def regroup(self, touched: set[int]) -> tuple[set[int], set[int]]:
        """Work the groups out again around these numbers. Returns the numbers looked at, and those that moved."""
        circles = list(self._circles(touched))
        looked_at = touched.union(*circles)
        before = {number: self.group(number) for number in looked_at}
        self.contradictions = {pair: claim for pair, claim in self.contradictions.items() if pair[0] not in looked_at}
        self.overruled = {objection for objection in self.overruled if objection.one not in looked_at}
        for number in looked_at:
            self._groups.pop(number, None)
            self._lowest.pop(number, None)
        for circle in circles:
            self._join(circle)
        return looked_at, {number for number in looked_at if self.group(number) != before[number]}

    def _places(self, claim: Claim) -> list[dict[str, Claim]]:
        fact = claim.fact
        return [self._claims[fact.relation][number] for number in (fact.numbers if fact.is_merge else [fact.identity])]

    def _pairs_in(self, claims: Iterable[Claim]) -> Iterator[Pair]:
        pairs = (self.current_pair(claim.fact.identity, other) for claim in claims for other in claim.fact.others)
        return (pair for pair in pairs if pair[0] != pair[1])

    def _about(self, relation: Relation, numbers: Iterable[int]) -> list[Claim]:
        by_number = self._claims[relation]
        return list({key: claim for number in numbers for key, claim in by_number.get(number, {}).items()}.values())

    def _circles(self, numbers: set[int]) -> Iterator[set[int]]:
        """The sets of numbers that anyone has called one person, rightly or not. No fact reaches further."""
        left = set(numbers)
        while left:
            circle, frontier = set[int](), {left.pop()}
            while frontier:
                circle |= frontier
                frontier = {n for claim in self._about(Relation.SAME, frontier) for n in claim.fact.numbers} - circle
            left -= circle
            if len(circle) > 1:
                yield circle

    def _join(self, circle: set[int]) -> None:
        objections = [
            Objection(claim.fact.identity, other, claim.order, claim.weight)
            for claim in self._about(Relation.DIFFERENT, circle)
            for other in circle.intersection(claim.fact.others)
        ]
        objections += [each for number in circle for each in self._objections_of_crops(number) if each.other in circle]
        held_back = []
        for merge in sorted(self._about(Relation.SAME, circle), key=_strongest_first):
            joined = frozenset[int]().union(*map(self.group, merge.fact.numbers))
            against = [
                each
                for each in objections
                if {each.one, each.other} <= joined
                and self.current(each.one) != self.current(each.other)
                # A crop that was placed after the merge is held back itself.
                and (each.crop is None or each.order <= merge.order)
            ]
            standing = [each for each in against if not overrules(merge, each)]
            if not standing:
                self._groups.update(dict.fromkeys(joined, joined))
                self._lowest.update(dict.fromkeys(joined, min(joined)))
                self.overruled.update(each for each in against if each.crop is not None)
            elif not any(overrules(each, merge) for each in standing):
                held_back += [(each, merge) for each in standing]
        for objection, merge in held_back:
            if not self.are_one((objection.one, objection.other)):
                self.contradictions[self.current_pair(objection.one, objection.other)] = merge


def _strongest_first(merge: Claim) -> tuple[int, int]:
    """Among votes the first holds, so that a later one cannot take an identity apart. Otherwise the last does."""
    return -merge.weight, merge.order if merge.weight is Weight.VOTE else -merge.order
