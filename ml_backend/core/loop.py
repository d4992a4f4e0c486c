"""The active-learning loop. Live projects and simulations both drive this one class."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from ml_backend.core.arrays import NOBODY, Floats, Ints, Mask
from ml_backend.core.identities.facts import Statement
from ml_backend.core.identities.labels import Labels
from ml_backend.core.plan import Plan
from ml_backend.core.questions.calibration import CANDIDATES, MEMORY, NEW_PERSON, Outcome, fit_calibration
from ml_backend.core.questions.idrm import Gallery, Ranking
from ml_backend.core.questions.question import Question
from ml_backend.core.questions.reviews import choose_reviews
from ml_backend.core.retrieval.heads import Heads
from ml_backend.core.retrieval.holdout import is_clearly_worse, score_held_out, without_held_out
from ml_backend.core.retrieval.index import Index, fit_index
from ml_backend.core.retrieval.scoring import Retrieval
from ml_backend.core.retrieval.spreading import Spread, spread_labels
from ml_backend.core.strategies import strategy_called
from ml_backend.core.strategies.choice import Choice

_RECALIBRATE_EVERY = 10


@dataclass(frozen=True)
class Recommendation:
    ranking: Ranking
    chances: Floats  # of the first CANDIDATES identities of the ranking
    new_person_chance: float

    def best(self) -> tuple[int, float]:
        """The most probable answer and its chance. NOBODY stands for a new person."""
        if not len(self.chances) or self.chances.max() <= self.new_person_chance:
            return NOBODY, self.new_person_chance
        return int(self.ranking.identities[self.chances.argmax()]), float(self.chances.max())


class Loop:
    def __init__(self, plan: Plan, cameras: Ints, labels: Labels, index: Index) -> None:
        """`labels` and `cameras` cover the pool. The index may lack the crops imported last."""
        self.plan, self.cameras, self.labels, self.index = plan, cameras, labels, index
        self.gallery = Gallery(index, labels, cameras)
        self.outcomes: list[Outcome] = []
        self._calibration = fit_calibration([])
        self._unfitted = 0

    def use(self, index: Index) -> None:
        self.index, self.gallery = index, Gallery(index, self.labels, self.cameras)

    def apply(self, log: Iterable[Statement]) -> None:
        for identity in self.labels.apply(log):
            self.gallery.update(identity)

    def recommend(self, crop: int) -> Recommendation:
        if self._unfitted >= _RECALIBRATE_EVERY:
            self.recalibrate()
        ranking = self.gallery.rank(crop)
        chances = self._calibration.chances(ranking.similarities[: CANDIDATES + 1])
        return Recommendation(ranking, chances[:-1][:CANDIDATES], float(chances[-1]))

    def outcome(self, crop: int, identity: int) -> Outcome | None:
        """What an answer teaches about the scores. Ask before applying it."""
        ranking = self.gallery.rank(crop)
        if self.labels.answered[crop] or not len(ranking.identities):
            return None
        places = np.flatnonzero(ranking.identities == self.labels.merges.current(identity))
        chosen = min(int(places[0]), CANDIDATES) if len(places) else NEW_PERSON
        return Outcome(ranking.similarities[: CANDIDATES + 1].copy(), chosen)

    def learn(self, outcomes: list[Outcome]) -> None:
        self.outcomes = (self.outcomes + outcomes)[-MEMORY:]
        self._unfitted += len(outcomes)

    def recalibrate(self) -> None:
        self._calibration, self._unfitted = fit_calibration(self.outcomes), 0

    def spread(self) -> Spread:
        labels = self.labels
        spread = spread_labels(self.index.graph_without(labels.unusable), labels.identity)
        spread.labels[list(labels.unsettled)] = NOBODY
        for lead in {lead for pair in labels.tracks.together for lead in pair}:
            crops = np.array(labels.tracks.crops(lead))
            impossible = np.isin(spread.labels[crops], labels.ruled_out(lead)) & ~labels.answered[crops]
            spread.labels[crops[impossible]] = NOBODY
        return spread

    def training_labels(self) -> Ints:
        """People's labels, and spread ones if the plan says so. Unsettled and held-out crops are left out."""
        labels = self.spread().labels if self.plan.spread else self.labels.identity
        return without_held_out(labels, self.labels) if self.plan.hold_out else labels

    def network_labels(self) -> Ints | None:
        """The training labels, or None while they hold fewer than two people to tell apart."""
        labels = self.training_labels()
        return labels if len(np.unique(labels[labels != NOBODY])) >= 2 else None

    def refit(self, features: Floats) -> Index:
        """A new index over a model's features. It takes effect through `use`."""
        return fit_index(features, self.training_labels()[: len(features)])

    def held_out(self, index: Index | None = None) -> Retrieval | None:
        if not self.plan.hold_out:
            return None
        embeddings = (index or self.index).embeddings
        return score_held_out(embeddings[: len(self.index.embeddings)], self.labels, self.cameras)

    def rejects(self, candidate: Index) -> bool:
        new, old = self.held_out(candidate), self.held_out()
        return new is not None and old is not None and is_clearly_worse(new, old)

    def target_reached(self) -> bool:
        target = self.plan.target_accuracy
        if target is None or (scored := self.held_out()) is None:
            return False
        return scored.accuracies()["rank1"] >= target

    def budget_left(self, asked: Mask, waiting: Mask) -> int:
        """`asked` marks every crop put to people so far, and `waiting` those they have yet to reach.

        A skipped crop is in the first alone, and costs nothing. Nor does an imported label.
        """
        spent = int((waiting | (asked & self.labels.answered)).sum())
        return self.plan.budget_size(self.labels.tracks.count) - spent

    def stop_reason(self, asked: Mask, waiting: Mask) -> str | None:
        if not len(self._available(asked)):
            return "every crop has been asked about"
        if self.budget_left(asked, waiting) <= 0:
            return "the budget is spent"
        return "the target accuracy is reached" if self.target_reached() else None

    def next_round(self, number: int, asked: Mask, waiting: Mask, heads: Heads | None) -> list[Question]:
        """The questions to ask next, in order. Empty once there is a reason to stop."""
        available, seen = self._available(asked), slice(len(self.index.embeddings))
        if self.stop_reason(asked, waiting):
            return []
        count = min(self.plan.round_size(self.labels.tracks.count), self.budget_left(asked, waiting), len(available))
        rng = np.random.default_rng([self.plan.seed, number])
        choice = Choice(
            count=count,
            available=available,
            labels=self.labels.identity[seen],
            waiting=waiting[seen],
            embeddings=self.index.embeddings,
            graph=self.index.graph_without(self.labels.unusable[seen]),
            trained_heads=heads,
            hard_factor=self.plan.hard_factor,
            rng=rng,
        )
        questions = strategy_called(self.plan.strategy)(choice)
        # Shuffled, so that a round does not get steadily harder and outrun the calibration.
        return [questions[place] for place in rng.permutation(len(questions))]

    def reviews(self, earlier: Collection[Question], first_asks: int) -> list[Question]:
        """Likely duplicates and doubted crops to ask about next."""
        return choose_reviews(self.index, self.labels, earlier, first_asks, self.plan.review_share)

    def _available(self, asked: Mask) -> Ints:
        """A track is asked once, through its first crop."""
        leads = np.unique(self.labels.tracks.lead[~self.labels.answered])
        return np.asarray(leads[(leads < len(self.index.embeddings)) & ~asked[leads]])
