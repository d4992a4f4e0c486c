"""One strategy and one seed: the production loop, with a simulated annotator at the screen."""

import math
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from ml_backend.core.arrays import NOBODY
from ml_backend.core.identities.answers import Answer, Verdict, Weight
from ml_backend.core.identities.labels import Labels
from ml_backend.core.loop import Loop
from ml_backend.core.plan import Learner, Plan
from ml_backend.core.questions.calibration import Outcome
from ml_backend.core.questions.reviews import Subject, is_moot, mix, open_candidates
from ml_backend.core.retrieval.index import Index
from ml_backend.core.retrieval.scoring import pairwise_accuracy
from ml_backend.simulation.annotator import Reply, SimulatedAnnotator
from ml_backend.simulation.effort import tally
from ml_backend.simulation.scorer import Scorer
from ml_backend.simulation.splits import Split
from ml_backend.workspace.files import replacing
from ml_backend.workspace.versions import ModelVersion, load_index, save_index

PRETRAINED = "v0"
Row = dict[str, int | float | str | None]


class Checkpoint(BaseModel):
    """A run after a whole round. Writing it is what makes that round count."""

    model: str = PRETRAINED
    answers: list[Answer] = []
    numbers: int = 0  # identities ever created
    replies: list[Reply] = []
    afresh: list[Reply] = []
    lineup_cards: list[int] = []
    reviewed: list[Subject] = []
    outcomes: list[tuple[list[float], int]] = []
    rounds: list[Row] = []
    steps: int = 0
    seconds: float = 0


@dataclass(frozen=True)
class Bench:
    """What the runs of an experiment share."""

    pool: Split
    learner: Learner
    patience: int | None
    error_rate: float
    score_at: list[float]
    pretrained: ModelVersion
    first_index: Index
    scorer: Scorer
    # (destination, parent's name, labels, seed, whether it is the final training)
    train: Callable[[ModelVersion, str | None, list[int], int, bool], None]


def read_checkpoint(folder: Path) -> Checkpoint:
    path = folder / "checkpoint.json"
    return Checkpoint.model_validate_json(path.read_bytes()) if path.exists() else Checkpoint()


def round_count(plan: Plan, crops: int) -> int:
    return math.ceil(plan.budget_size(crops) / plan.round_size(crops))


class Run:
    def __init__(self, bench: Bench, plan: Plan, folder: Path, *, all_labels: bool) -> None:
        self._bench, self._plan, self._folder, self._all_labels = bench, plan, folder, all_labels
        self._state = state = read_checkpoint(folder)
        self._crops = len(bench.pool.images)
        folder.mkdir(parents=True, exist_ok=True)
        if all_labels and not state.answers:
            state.answers = [Answer("", c, Verdict.PERSON, p + 1) for c, p in enumerate(bench.pool.people.tolist())]
        labels = Labels(self._crops, state.answers)
        self._annotator = SimulatedAnnotator(bench.pool.people, labels, bench.patience, bench.error_rate)
        index = load_index(self._index_path()) if state.rounds else bench.first_index
        self._loop = Loop(plan, bench.pool.cameras, labels, index)
        self._loop.learn([Outcome(np.array(seen, dtype=np.float32), at) for seen, at in state.outcomes])

    def play_round(self) -> list[Row]:
        """Returns every round so far."""
        state, started = self._state, time.monotonic()
        number = len(state.rounds) + 1
        earlier = len(state.replies)
        if not self._all_labels:
            self._ask(number)
        self._learn(number)
        state.seconds += time.monotonic() - started
        this_round = tally(state.replies[earlier:])
        row: Row = {
            "round": number,
            **self._label_quality(),
            **tally(state.replies, state.afresh, state.lineup_cards),
            "round_first_card_rate": this_round["first_card_rate"],
            "round_page_one_rate": this_round["page_one_rate"],
            "model_version": state.model,
            "train_steps": state.steps,
            "seconds": round(state.seconds, 1),
        }
        state.rounds.append(row | self._accuracies(number))
        self._save()
        return state.rounds

    def _ask(self, number: int) -> None:
        loop, state = self._loop, self._state
        asked = loop.labels.answered.copy()
        rng = np.random.default_rng([self._plan.seed, number, 1])
        # As a resumed run does, so that both give the same numbers.
        loop.recalibrate()
        crops = loop.next_round(number, asked, np.zeros_like(asked), self._model().heads()).tolist()
        reviews = loop.reviews(state.reviewed, len(state.replies))
        for subject, is_review in mix(crops, reviews):
            if is_review:
                self._review(subject, rng)
            elif isinstance(subject, int):
                state.replies.append(self._identify(subject, Weight.VOTE, rng))
        # After the last round, reviews go on alone for as long as they are worth asking.
        while number == round_count(self._plan, self._crops) and self._plan.review_share:
            loop.use(loop.refit(self._model().features()))
            if not sum(self._review(subject, rng) for subject in loop.reviews(state.reviewed, len(state.replies))):
                break

    def _identify(self, crop: int, weight: Weight, rng: np.random.Generator) -> Reply:
        loop, state = self._loop, self._state
        recommendation = loop.recommend(crop)
        reply = self._annotator.answer(crop, recommendation, rng)
        identity = reply.identity
        if identity == NOBODY:
            identity = loop.labels.number_of_its_own(crop) or state.numbers + 1
            state.numbers = max(state.numbers, identity)
        if outcome := loop.outcome(crop, identity):
            loop.learn([outcome])
        passed = recommendation.ranking.passed_over(identity)
        self._apply(Answer(str(len(state.answers)), crop, Verdict.PERSON, identity, passed, weight))
        return reply

    def _review(self, subject: Subject, rng: np.random.Generator) -> bool:
        """Returns whether it was asked. A live queue withdraws the others too."""
        labels, state = self._loop.labels, self._state
        if is_moot(labels, subject):
            return False
        state.reviewed.append(subject)
        if isinstance(subject, int):
            state.afresh.append(self._identify(subject, Weight.AFRESH, rng))
        else:
            cards = open_candidates(labels, subject)
            taken, read = self._annotator.compare(labels.merges.current(subject.identity), cards, rng)
            state.lineup_cards.append(read)
            verdict = Verdict.DIFFERENT if taken is None else Verdict.SAME
            others = subject.meant_by(taken, labels)
            self._apply(Answer(str(len(state.answers)), None, verdict, subject.identity, others))
        return True

    def _apply(self, answer: Answer) -> None:
        self._loop.apply(answer)
        self._state.answers.append(answer)

    def _label_quality(self) -> Row:
        labels = self._loop.labels
        crops = np.flatnonzero(labels.identity != NOBODY)
        truth = self._bench.pool.people[crops]
        precision, recall = pairwise_accuracy(labels.identity[crops], truth)
        return {
            "labelled": len(crops),
            "share": len(crops) / self._crops,
            "identities": len(labels.members),
            "true_identities": len(np.unique(truth)),
            "pair_precision": precision,
            "pair_recall": recall,
        }

    def _learn(self, number: int) -> None:
        loop, state = self._loop, self._state
        loop.use(loop.refit(self._model().features()))
        if self._bench.learner is Learner.LIGHT or (labels := loop.network_labels()) is None:
            return
        version = ModelVersion(self._folder / f"v{number}")
        if not version.folder.exists():
            parent = None if state.model == PRETRAINED else state.model
            is_final = number > round_count(self._plan, self._crops)
            self._bench.train(version, parent, labels.tolist(), 1000 * self._plan.seed + number, is_final)
        state.steps += version.card().steps
        index = loop.refit(version.features())
        if not loop.rejects(index):
            loop.use(index)
            state.model = version.folder.name

    def _accuracies(self, number: int) -> Row:
        wanted = {round(share / self._plan.round_share) for share in self._bench.score_at}
        if wanted and number not in wanted and number < round_count(self._plan, self._crops):
            return dict.fromkeys(("rank1", "rank5", "rank10", "map"))
        return {**self._bench.scorer.score(self._model(), self._loop.index.metric)}

    def _save(self) -> None:
        state = self._state
        state.outcomes = [(o.similarities.tolist(), o.chosen) for o in self._loop.outcomes]
        save_index(self._loop.index, self._index_path())
        with replacing(self._folder / "checkpoint.json") as file:
            file.write(state.model_dump_json().encode())
        for path in set(self._folder.glob("index-*.npz")) - {self._index_path()}:
            path.unlink()
        for path in set(self._folder.glob("v*")) - {self._model().folder}:
            shutil.rmtree(path)

    def _model(self) -> ModelVersion:
        name = self._state.model
        return self._bench.pretrained if name == PRETRAINED else ModelVersion(self._folder / name)

    def _index_path(self) -> Path:
        return self._folder / f"index-{len(self._state.rounds)}.npz"
