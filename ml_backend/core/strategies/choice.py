"""What a strategy is given, and what it must give back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ml_backend.core.arrays import Floats, Ints, Mask
from ml_backend.core.questions.question import Question
from ml_backend.core.retrieval.heads import Heads, fit_light_heads


@dataclass(frozen=True)
class Choice:
    """Propose `count` questions, each about another crop of `available`, where 0 < count <= len(available)."""

    count: int
    available: Ints
    labels: Ints  # (N,) from people and imports
    waiting: Mask  # (N,) asked, and not answered yet
    embeddings: Floats  # (N, d)
    graph: sparse.csr_array  # (N, N)
    trained_heads: Heads | None
    hard_factor: float
    rng: np.random.Generator

    @cached_property
    def heads(self) -> Heads | None:
        return self.trained_heads or fit_light_heads(self.embeddings, self.labels, self.rng)


Strategy = Callable[[Choice], list[Question]]


def about_crops(crops: Ints) -> list[Question]:
    """The paper's question: each crop beside the known people, as IDRM ranks them."""
    return list(map(Question.about_crop, crops.tolist()))
