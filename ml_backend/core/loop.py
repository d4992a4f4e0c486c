"""The active-learning loop. Live projects and simulations both drive this one class."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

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
from ml_backend.core.retrieval.model_labels import well_known, with_clusters, without_the_doubtful
from ml_backend.core.retrieval.scoring import Retrieval
from ml_backend.core.retrieval.spreading import Spread, spread_labels
from ml_backend.core.strategies import ABOUT_GROUPS, strategy_called
from ml_backend.core.strategies.choice import Choice

_RECALIBRATE_EVERY = 10
# Better clusters give a better metric, and that gives better clusters.
_FIRST_REFITS = 3
_CROPS_IN_A_GROUP_QUESTION = 3
# With this much labelled, groups do without clusters.
_ENOUGH_OF_THE_POOL, _ENOUGH_PEOPLE = 0.2, 10


@dataclass(frozen=True)
class Asking:
    """The questions that strategies have proposed so far."""

    answered: Sequence[Question] = ()  # oldest first
    waiting: Sequence[Question] = ()
    skipped: Sequence[Question] = ()

    @property
    def every(self) -> list[Question]:
        return [*self.answered, *self.waiting, *self.skipped]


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

    @classmethod
    def first_index(cls, plan: Plan, cameras: Ints, labels: Labels, features: Floats) -> Index:
        """For a workspace's first model, so that its first task has good cards already."""
        loop = cls._before_any_guess(plan, cameras, labels, features)
        for _ in range(_FIRST_REFITS if plan.spread and plan.cluster and not labels.answered.all() else 0):
            loop.use(loop.refit(features))
        return loop.index

    @classmethod
    def _before_any_guess(cls, plan: Plan, cameras: Ints, labels: Labels, features: Floats) -> Self:
        return cls(plan, cameras, labels, fit_index(features, _to_learn(labels.identity, labels, plan), cameras))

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
        """People's labels, and the model's if the plan says so. Unsettled and held-out crops are left out."""
        if (known := self._enough_people()) is not None:
            return _to_learn(known, self.labels, self.plan)
        clusters = self.plan.spread and self.plan.cluster
        # Groups are labelled one person at a time, so their labels would spread over everyone who is not known yet.
        spreads = self.plan.spread and not (clusters and self.is_about_groups)
        labels = self.spread().labels if spreads else self.labels.identity
        if clusters:
            labels = with_clusters(labels, self.labels, self.index.neighbours_among(self.cameras))
        return _to_learn(labels, self.labels, self.plan)

    def _enough_people(self) -> Ints | None:
        """A network learns its own wrong guesses by heart, and they are the very matches that groups have to find."""
        if not (self.plan.spread and self.plan.cluster and self.is_about_groups):
            return None
        known = well_known(self.labels.identity)
        is_enough = np.mean(known != NOBODY) >= _ENOUGH_OF_THE_POOL and len(np.unique(known)) > _ENOUGH_PEOPLE
        return known if is_enough else None

    def network_labels(self) -> Ints | None:
        """The training labels without the least sure guesses, or None while they hold fewer than two people."""
        is_guess, neighbours = self.labels.identity == NOBODY, self.index.neighbours_among(self.cameras)
        labels = without_the_doubtful(self.training_labels(), is_guess, self.index.embeddings, neighbours)
        return labels if len(np.unique(labels[labels != NOBODY])) >= 2 else None

    def refit(self, features: Floats) -> Index:
        """A new index over a model's features. It takes effect through `use`."""
        confirmed = _to_learn(self.labels.identity, self.labels, self.plan)
        return fit_index(features, self.training_labels(), self.cameras, confirmed)

    def refit_afresh(self, features: Floats) -> Index:
        """For a newly trained network. It guesses anew, since a metric confirms the guesses that it was fitted to."""
        if self.plan.spread and self._enough_people() is None:
            return self._before_any_guess(self.plan, self.cameras, self.labels, features).refit(features)
        return self.refit(features)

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

    def budget_left(self, asked: Asking) -> int:
        """A skipped crop costs nothing, and nor does an imported label."""
        spent = self._crops_in(asked.waiting) | (self._crops_in(asked.every) & self.labels.answered)
        return self.plan.budget_size(self.labels.tracks.count) - int(spent.sum())

    def stop_reason(self, asked: Asking) -> str | None:
        """A strategy about groups may also stop by proposing nothing."""
        goes_on_joining = self.is_about_groups and self.plan.budget == 1
        if not self.is_about_groups and not len(self._available(asked)):
            return "every crop has been asked about"
        if not goes_on_joining and self.budget_left(asked) <= 0:
            return "the budget is spent"
        return "the target accuracy is reached" if self.target_reached() else None

    def next_round(self, number: int, asked: Asking, heads: Heads | None, recall: float = 0) -> list[Question]:
        """The questions to ask next, in order. Empty once there is a reason to stop."""
        if self.stop_reason(asked):
            return []
        available, size, left = (
            self._available(asked),
            self.plan.round_size(self.labels.tracks.count),
            self.budget_left(asked),
        )
        rng = np.random.default_rng([self.plan.seed, number])
        choice = Choice(
            count=-(-size // _CROPS_IN_A_GROUP_QUESTION) if self.is_about_groups else min(size, left, len(available)),
            crops_left=left if self.plan.budget < 1 else len(self.cameras) + 1,
            available=available,
            waiting=self._crops_in(asked.waiting)[: len(self.index.embeddings)],
            answered=asked.answered,
            pending=[*asked.waiting, *asked.skipped],
            facts=self.labels,
            index=self.index,
            cameras=self.cameras,
            trained_heads=heads,
            hard_factor=self.plan.hard_factor,
            rng=rng,
            recall=recall,
        )
        questions = strategy_called(self.plan.strategy)(choice)
        # Shuffled, so that a round does not get steadily harder and outrun the calibration.
        return [questions[place] for place in rng.permutation(len(questions))]

    def reviews(self, earlier: Collection[Question], first_asks: int) -> list[Question]:
        """Likely duplicates and doubted crops to ask about next."""
        return choose_reviews(
            self.index, self.labels, earlier, first_asks, self.plan.review_share, with_merges=not self.is_about_groups
        )

    @property
    def is_about_groups(self) -> bool:
        return self.plan.strategy in ABOUT_GROUPS

    def _available(self, asked: Asking) -> Ints:
        """A track is asked once, through its first crop."""
        leads = np.unique(self.labels.tracks.lead[~self.labels.answered])
        return np.asarray(
            leads[(leads < len(self.index.embeddings)) & ~self._crops_in([*asked.waiting, *asked.skipped])[leads]]
        )

    def _crops_in(self, questions: Iterable[Question]) -> Mask:
        crops = np.zeros(len(self.cameras), dtype=bool)
        crops[[crop for question in questions for crop in question.crops]] = True
        return crops


def _to_learn(identities: Ints, labels: Labels, plan: Plan) -> Ints:
    return without_held_out(identities, labels) if plan.hold_out else identities
