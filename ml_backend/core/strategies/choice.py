"""What a strategy is given, and what it must give back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ml_backend.core.arrays import Ints, Mask
from ml_backend.core.identities.labels import Labels
from ml_backend.core.questions.question import Question
from ml_backend.core.retrieval.heads import Heads, fit_light_heads
from ml_backend.core.retrieval.index import Index
from ml_backend.core.retrieval.neighbours import Neighbours


@dataclass(frozen=True)
class Choice:
    """Propose `count` questions, each about another crop of `available`, where 0 < count <= len(available).

    A strategy about groups proposes up to `count`, which together hold up to `crops_left` crops without an answer.
    """

    count: int
    crops_left: int
    available: Ints
    waiting: Mask  # (N,) asked, and not answered yet
    answered: Sequence[Question]  # of those that strategies proposed, oldest first
    pending: Sequence[Question]
    facts: Labels
    index: Index
    cameras: Ints
    trained_heads: Heads | None
    hard_factor: float
    rng: np.random.Generator
    recall: float = 0  # of the pool's pairs, as last estimated

    @property
    def labels(self) -> Ints:
        """(N,) from people and imports."""
        return self.facts.identity[: len(self.index.embeddings)]

    @cached_property
    def graph(self) -> sparse.csr_array:
        return self.index.graph_without(self.facts.unusable[: len(self.index.embeddings)])

    @property
    def neighbours(self) -> Neighbours:
        return self.index.neighbours_among(self.cameras)

    @cached_property
    def heads(self) -> Heads | None:
        return self.trained_heads or fit_light_heads(self.index.embeddings, self.labels, self.rng)


Strategy = Callable[[Choice], list[Question]]


def about_crops(crops: Ints) -> list[Question]:
    """The paper's question: each crop beside the known people, as IDRM ranks them."""
    return list(map(Question.about_crop, crops.tolist()))
