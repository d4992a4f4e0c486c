"""One strategy and one seed: the production loop, with a simulated annotator at the screen."""

import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from ml_backend.core.arrays import NOBODY, Ints
from ml_backend.core.identities.facts import Fact, Relation
from ml_backend.core.identities.labels import Labels
from ml_backend.core.plan import Learner, Plan
from ml_backend.core.retrieval.scoring import pairwise_accuracy
from ml_backend.labelling.mending import index_of
from ml_backend.labelling.retraining import Retraining
from ml_backend.labelling.rounds import Rounds
from ml_backend.labelling.session import Session
from ml_backend.progress import Progress
from ml_backend.settings import ModelOptions, Settings
from ml_backend.simulation.annotator import SimulatedAnnotator
from ml_backend.simulation.answering import answer_a_round
from ml_backend.simulation.effort import Effort, tally
from ml_backend.simulation.scorer import Scorer
from ml_backend.simulation.workspaces import copy_workspace, retrain
from ml_backend.workspace.files import replacing
from ml_backend.workspace.log import Entry
from ml_backend.workspace.questions import Kind
from ml_backend.workspace.state import Gains, Quality
from ml_backend.workspace.workspace import Workspace

Row = dict[str, int | float | str | None]
_SMALL_ROUND = 0.15


class Checkpoint(BaseModel):
    """A run after a whole round, beside that round's workspace. Writing it is what makes the round count."""

    firsts: list[Effort] = []
    reviews: list[Effort] = []
    rounds: list[Row] = []
    last_round: int | None = None  # of labelling, once that is known
    steps: int = 0
    seconds: float = 0

    def is_finished(self, *, with_final_training: bool) -> bool:
        return self.last_round is not None and len(self.rounds) >= self.last_round + with_final_training


@dataclass(frozen=True)
class Bench:
    """What the runs of an experiment share."""

    start: Path
    settings: Settings
    final: ModelOptions | None  # of one more training, after the last round
    more_training: int  # in rounds' worth, once the last round is answered
    annotator: SimulatedAnnotator
    scorer: Scorer
    score_at: list[float]
    progress: Progress


def read_checkpoint(folder: Path) -> Checkpoint:
    path = folder / "checkpoint.json"
    return Checkpoint.model_validate_json(path.read_bytes()) if path.exists() else Checkpoint()


class Run:
    def __init__(self, bench: Bench, plan: Plan, folder: Path, *, all_labels: bool) -> None:
        self._bench, self._plan, self._folder, self._all_labels = bench, plan, folder, all_labels
        self._state, self._truth = read_checkpoint(folder), bench.annotator.truth

    def play_round(self) -> list[Row]:
        """Returns every round so far."""
        state, started = self._state, time.monotonic()
        number, earlier = len(state.rounds) + 1, len(state.firsts)
        before = self._folder / f"round-{number - 1}" if state.rounds else self._bench.start
        with copy_workspace(before, self._folder / f"round-{number}") as workspace:
            session, settings = Session(workspace, self._plan), self._settings(number)
            # One commit a round spares the disk, and a round that is cut off is played again anyway.
            with workspace.database.transaction():
                if not self._all_labels:
                    self._label(session, Rounds(session, Retraining(session, settings)), number)
                else:
                    self._import_labels(workspace, number)
            # Groups end in a trickle of small rounds, which would not each get a training in a live project.
            is_small = 0 < len(state.firsts) - earlier < _SMALL_ROUND * self._plan.round_size(len(self._truth))
            if state.last_round or not is_small or settings.learner is Learner.LIGHT:
                workspace.models.request_training()
            state.steps += retrain(session, settings, self._bench.progress)[0]
            left = self._bench.more_training if number == state.last_round else 0
            while left > 0:
                if self._all_labels:
                    # With nobody held out and no clusters, nothing would tell whether a training has gained.
                    workspace.state.gains = Gains()
                steps, rounds = retrain(session, settings, self._bench.progress, may_go_on=True)
                state.steps, left = state.steps + steps, left - rounds if rounds else 0
            state.seconds += time.monotonic() - started
            this_round = tally(state.firsts[earlier:])
            row: Row = {
                "round": number,
                **_label_quality(workspace.labels(), self._truth),
                **_estimates(workspace.state.quality),
                **tally(state.firsts, state.reviews),
                "round_first_card_rate": this_round["first_card_rate"],
                "round_page_one_rate": this_round["page_one_rate"],
                "train_steps": state.steps,
                "seconds": round(state.seconds, 1),
            }
            state.rounds.append(row | self._model_figures(workspace, number))
        with replacing(self._folder / "checkpoint.json") as file:
            file.write(state.model_dump_json().encode())
        for path in set(self._folder.glob("round-*")) - {self._folder / f"round-{number}"}:
            shutil.rmtree(path)
        return state.rounds

    def _settings(self, number: int) -> Settings:
        final = dict(self._bench.final or {}) if self._state.last_round else {}
        return self._bench.settings.model_copy(update={**final, "seed": self._plan.seed, "keep_models": 1})

    def _label(self, session: Session, rounds: Rounds, number: int) -> None:
        rng = np.random.default_rng([self._plan.seed, number, 1])
        for kind, effort in answer_a_round(session, rounds, self._bench.annotator, rng):
            (self._state.firsts if kind is Kind.FIRST else self._state.reviews).append(effort)
        rounds.estimate()
        if session.workspace.state.stopped:
            self._state.last_round = self._state.last_round or number

    def _import_labels(self, workspace: Workspace, number: int) -> None:
        """It gets as many rounds of training as a strategy that asks about one crop at a time."""
        for person in np.unique(self._truth).tolist() if number == 1 else ():
            crops = tuple(np.flatnonzero(self._truth == person).tolist())
            workspace.log.append(
                Entry((Fact(Relation.SAME, workspace.identities.number_for(f"import:{person}"), crops),))
            )
        if number * self._plan.round_size(len(self._truth)) >= self._plan.budget_size(len(self._truth)):
            self._state.last_round = self._state.last_round or number

    def _model_figures(self, workspace: Workspace, number: int) -> Row:
        published = workspace.state.published
        assert published is not None
        wanted = {round(share / self._plan.round_share) for share in self._bench.score_at}
        if wanted and number not in wanted and not self._state.last_round:
            return {"model_version": published.model, **dict.fromkeys(("rank1", "rank5", "rank10", "map"))}
        version, metric = workspace.paths.version(published.model), index_of(workspace, published, self._plan).metric
        return {"model_version": published.model, **self._bench.scorer.score(version, metric)}


def _estimates(quality: Quality | None) -> Row:
    row: Row = {}
    for name in ("precision", "recall"):
        values = getattr(quality, name, None) or (None, None, None)
        row |= dict(zip((f"estimated_{name}{end}" for end in ("", "_low", "_high")), values, strict=True))
    return row


def _label_quality(labels: Labels, truth: Ints) -> Row:
    is_labelled = labels.identity != NOBODY
    precision, recall = pairwise_accuracy(labels.identity[is_labelled], truth[is_labelled])
    pool = pairwise_accuracy(labels.identity, truth)
    return {
        "labelled": int(is_labelled.sum()),
        "share": float(is_labelled.mean()),
        "identities": len(labels.members),
        "true_identities": len(np.unique(truth[is_labelled])),
        "pair_precision": precision,
        "pair_recall": recall,
        "pool_pair_precision": pool[0],
        "pool_pair_recall": pool[1],
    }
