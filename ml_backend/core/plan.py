"""What a team decides about its loop."""

import math
from dataclasses import dataclass
from enum import StrEnum


class Learner(StrEnum):
    LIGHT = "light"
    SIAMESE = "siamese"


@dataclass(frozen=True)
class Plan:
    strategy: str = "ahsm-groups"
    round_share: float = 0.05
    budget: float = 1.0
    target_accuracy: float | None = None
    target_recall: float | None = None
    hard_factor: float = 2.0
    spread: bool = True
    cluster: bool = True
    hold_out: bool = True
    review_share: float = 0.15
    twice_share: float = 0.02
    seed: int = 0

    def round_size(self, crops: int) -> int:
        # Rounded up, so that a budget of whole rounds leaves no round of one crop at its end.
        return max(1, math.ceil(self.round_share * crops - 1e-9))

    def budget_size(self, crops: int) -> int:
        return max(1, round(self.budget * crops)) if self.budget else 0
