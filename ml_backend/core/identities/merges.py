"""Which identity numbers are one person, and which are known to be two."""

from collections import defaultdict

from ml_backend.core.identities.answers import Answer, Pair, Verdict, Weight, pair_of, settle


class Merges:
    """Numbers joined by standing "same" answers form a group, which goes by its lowest number."""

    def __init__(self) -> None:
        self.verdicts: dict[Pair, Verdict] = {}  # SAME, DIFFERENT, or UNSURE after a tie
        self._standing: dict[Pair, dict[str, Answer]] = defaultdict(dict)
        self._pairs_of_key: dict[str, set[Pair]] = {}
        self._joined: dict[int, set[int]] = defaultdict(set)
        self._lowest: dict[int, int] = {}
        self._apart: set[Pair] | None = None

    def apply(self, answer: Answer) -> set[int]:
        """Returns the numbers whose group may have changed."""
        before, self._apart = self._pairs_of_key.pop(answer.key, set()), None
        for pair in before:
            del self._standing[pair][answer.key]
        now = set()
        if answer.verdict in (Verdict.SAME, Verdict.DIFFERENT):
            now = self._pairs_of_key[answer.key] = {pair_of(answer.identity, other) for other in answer.others}
        for pair in now:
            self._standing[pair][answer.key] = answer
        return {number for pair in before | now for number in self._settle(pair)}

    def current(self, number: int) -> int:
        """The number that this one goes by now."""
        return self._lowest.get(number, number)

    def current_pair(self, first: int, second: int) -> Pair:
        return pair_of(self.current(first), self.current(second))

    def group(self, number: int) -> set[int]:
        found, frontier = {number}, [number]
        while frontier:
            more = self._joined.get(frontier.pop(), set()) - found
            found |= more
            frontier += more
        return found

    def apart(self) -> set[Pair]:
        """Pairs known to be two people, by their current numbers."""
        if self._apart is None:
            self._apart = {
                self.current_pair(*pair) for pair, said in self.verdicts.items() if said is Verdict.DIFFERENT
            }
        return self._apart

    def standing(self, pair: Pair) -> list[Answer]:
        return list(self._standing.get(pair, {}).values())

    def is_ruled_apart(self, first: int, second: int) -> bool:
        """By a correction, under any of their numbers."""
        pairs = (pair_of(one, other) for one in self.group(first) for other in self.group(second))
        different = (pair for pair in pairs if self.verdicts.get(pair) is Verdict.DIFFERENT)
        return any(answer.weight is Weight.RULING for pair in different for answer in self.standing(pair))

    def ties(self) -> list[Pair]:
        return sorted(pair for pair, verdict in self.verdicts.items() if verdict is Verdict.UNSURE)

    def _settle(self, pair: Pair) -> set[int]:
        was_same = self.verdicts.pop(pair, None) is Verdict.SAME
        if standing := self.standing(pair):
            holding = settle(standing, lambda vote: vote.verdict)
            self.verdicts[pair] = holding.verdict if holding else Verdict.UNSURE
        if was_same == (self.verdicts.get(pair) is Verdict.SAME):
            return set()
        first, second = pair
        self._joined[first] ^= {second}
        self._joined[second] ^= {first}
        groups = self.group(first), self.group(second)
        for group in groups:
            self._lowest.update(dict.fromkeys(group, min(group)))
        return groups[0] | groups[1]
