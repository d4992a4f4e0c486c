"""The pool as groups that could be joined: its identities, and the tracks that have no answer yet."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from ml_backend.core.arrays import NOBODY, Floats, Ints, class_centres, paired_dots, unit
from ml_backend.core.identities.facts import Relation, Weight, pair_of
from ml_backend.core.identities.labels import Labels
from ml_backend.core.questions.question import PAGE, Question, Subject
from ml_backend.core.retrieval.index import Index


class Groups:
    """Groups are numbered from 0. Tables of pairs are symmetric, sparse and (G, G)."""

    def __init__(self, labels: Labels, index: Index, cameras: Ints) -> None:
        self._labels, self._index, count = labels, index, len(index.embeddings)
        identity = labels.identity[:count]
        crops = np.flatnonzero((identity != NOBODY) | ~labels.answered[:count])
        keys, own = np.unique(
            np.where(identity == NOBODY, labels.tracks.lead[:count], -identity)[crops], return_inverse=True
        )
        self.of_crop = np.full(len(labels.identity), NOBODY)
        self.of_crop[crops] = own
        self.is_identity, self._numbers, self.sizes = keys < 0, np.abs(keys), np.bincount(own)
        self._of_identity = {int(self._numbers[group]): group for group in np.flatnonzero(self.is_identity).tolist()}
        self._membership = sparse.csr_array((np.ones(len(crops), np.float32), (own, crops)), (len(keys), count))
        seen_by = np.unique(cameras[:count], return_inverse=True)[1]
        counts = sparse.csr_array(
            (np.ones(len(crops), np.float32), (own, seen_by[crops])), (len(keys), seen_by.max() + 1)
        )
        self.cameras: Floats = unit(counts.sqrt().toarray())

    def __len__(self) -> int:
        return len(self.sizes)

    def subject(self, group: int) -> Subject:
        return Subject(bool(self.is_identity[group]), int(self._numbers[group]))

    def group_of(self, subject: Subject) -> int:
        """NOBODY for a crop that is unusable or unsettled, and for an identity that has no crops."""
        if subject.is_identity:
            return self._of_identity.get(self._labels.merges.current(subject.number), NOBODY)
        return int(self.of_crop[subject.number])

    def centres(self, embeddings: Floats) -> Floats:
        return unit(class_centres(embeddings, self.of_crop[: len(embeddings)])[1])

    def camera_overlap(self, one: Ints, other: Ints) -> Floats:
        """From 0, if no camera saw both groups of a pair, to 1."""
        return paired_dots(self.cameras, one, other)

    def between(self, edges: sparse.csr_array) -> sparse.csr_array:
        """Sums a table of crops by crops."""
        return (self._membership @ edges @ self._membership.T).tocsr()

    def side_by_side(self, questions: Iterable[Question]) -> sparse.csr_array:
        """In how many of these questions each pair was an anchor and a card."""
        return self._table(
            {(n, self.group_of(q.anchor), self.group_of(c)) for n, q in enumerate(questions) for c in q.cards}
        )

    def as_read(self, answered: Iterable[Question]) -> list[Question]:
        """Without the second pages that nobody opened. Little is known of such a page's cards."""
        known = set(zip(*(side.tolist() for side in (self.told_apart + self.ticked_once).nonzero()), strict=True))

        def read(question: Question) -> Question:
            anchor, later = self.group_of(question.anchor), list(map(self.group_of, question.cards[PAGE:]))
            unknown = sum(card != anchor and (anchor, card) not in known for card in later)
            return question._replace(cards=question.cards[:PAGE]) if 2 * unknown > len(later) else question

        return list(map(read, answered))

    @cached_property
    def told_apart(self) -> sparse.csr_array:
        """Whether any fact says that two are different."""
        return self._table(self._denied).sign()

    @cached_property
    def ticked_once(self) -> sparse.csr_array:
        """Whether the last word on two is a tick that has yet to be confirmed."""
        said = sorted(
            [*((*each, False) for each in self._denied), *((*each, True) for each in self._claimed(Relation.LIKELY))]
        )
        last = {pair_of(one, other): is_ticked for _, one, other, is_ticked in said}
        return self._table((0, *pair) for pair, is_ticked in last.items() if is_ticked)

    @cached_property
    def _denied(self) -> list[tuple[int, int, int]]:
        crops = [(0, int(self.of_crop[crop]), self.group_of(Subject.identity(n))) for crop, n in self._labels.denials()]
        return crops + self._claimed(Relation.DIFFERENT)

    @cached_property
    def closed(self) -> sparse.csr_array:
        """Pairs that are not a strategy's to ask about: settled for good, or in doubt and asked as follow-ups."""
        pairs = [(0, *self.of_crop[list(leads)]) for leads in self._labels.tracks.together]
        pairs += [(0, *map(self.group_of, map(Subject.identity, pair))) for pair in self._labels.merges.contradictions]
        return self._table([*pairs, *self._claimed(Relation.DIFFERENT, Weight.RULING), *self._claimed(Relation.UNSURE)])

    def _claimed(self, relation: Relation, least: Weight = Weight.PASSED) -> list[tuple[int, int, int]]:
        """The place in the log, and the two groups."""
        known, current = self._of_identity, self._labels.merges.current
        return [
            (claim.order, known.get(current(claim.fact.identity), NOBODY), known.get(current(other), NOBODY))
            for claim in self._labels.merges.claims(relation)
            if claim.weight >= least
            for other in claim.fact.others
        ]

    def _table(self, entries: Iterable[Sequence[int]]) -> sparse.csr_array:
        _, one, other = np.array(list(entries), dtype=np.int64).reshape(-1, 3).T
        kept = (one != NOBODY) & (other != NOBODY) & (one != other)
        table = sparse.csr_array((np.ones(kept.sum(), np.float32), (one[kept], other[kept])), (len(self),) * 2)
        return (table + table.T).tocsr()
