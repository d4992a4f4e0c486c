"""When to build a model, and from what."""

import logging
import time

from ml_backend.core.plan import Learner
from ml_backend.errors import describe
from ml_backend.labelling.publishing import MOST_MISSES, judge, score
from ml_backend.labelling.session import Session
from ml_backend.settings import ModelOptions, Settings
from ml_backend.workspace.builds import Build
from ml_backend.workspace.models import ModelRecord, ModelState
from ml_backend.workspace.paths import START
from ml_backend.workspace.questions import State
from ml_backend.workspace.state import Gains, Origin
from ml_backend.workspace.versions import Snapshot

_log = logging.getLogger(__name__)
QUIET_SECONDS = 2
_LONGEST_BURST_SECONDS = 20
# A model that starts again gets the training of the one that it replaces, up to this many rounds.
MOST_ROUNDS = 10
# Each training begins by unsettling the model, so short ones stop gaining. Later ones are longer.
_ROUNDS_BEFORE_REFINING, _SHORTEST_REFINING, _LONGEST_REFINING = 3, 4, 8


class Retraining:
    def __init__(self, session: Session, settings: Settings) -> None:
        self._session, self._workspace, self._settings = session, session.workspace, settings

    def collect(self) -> None:
        """Deal with the model being built, if its job has ended."""
        self._roll_back()
        if model := self._workspace.models.building():
            self._collect(model)
        self._workspace.prune_models(self._settings.keep_models)
        self._workspace.sweep_models()

    def _collect(self, model: ModelRecord) -> None:
        job = Build(self._workspace.paths, model.name)
        if job.version.folder.exists():
            try:
                judge(self._session, model)
            except Exception as error:
                # Left as it is, this model would end every later pass before the queue is topped up.
                _log.exception("Model %s cannot be used.", model.name)
                self._workspace.models.end(model, ModelState.FAILED, describe(error))
        elif failure := job.error():
            self._workspace.models.end(model, ModelState.FAILED, failure)
        elif job.is_withdrawn():
            self._workspace.models.end(model, ModelState.FAILED, "Its snapshot is missing.")

    def refit(self) -> None:
        """Fit the light metric again, if answers have changed since it was fitted."""
        changes = self._workspace.log.changes()
        with self._session.current() as loop:
            published = self._session.published
        if loop and published and published.changes != changes:
            features = self._workspace.paths.version(published.model).features()
            index = loop.refit(features)
            self._workspace.publish(
                published.model, index, changes, score(self._session, published.model, index, learnt=True)
            )

    def schedule(self, *, may_train: bool, may_go_on: bool = False) -> Build | None:
        """The model to be built now, if any. With `may_go_on`, also one that no answers call for."""
        workspace = self._workspace
        if model := workspace.models.building():
            if model.trains and model.changes == workspace.log.changes():
                workspace.state.training_requested = False
            return Build(workspace.paths, model.name)
        requested = workspace.state.training_requested
        if not workspace.models.may_retry():
            return None
        with self._session.current() as loop:
            unembedded = len(workspace.crops) - (len(loop.index.embeddings) if loop else 0)
        if rounds := workspace.state.erasure.rounds_to_retrain or self._rounds_under_new_settings():
            siamese = self._settings.learner is Learner.SIAMESE
            return self._request(self._network_labels() if siamese else None, parent=None, rounds=rounds)
        starts = filter(None, (workspace.state.fall_back_on, START))
        start = next((name for name in starts if workspace.paths.version(name).folder.exists()), None)
        parent = self._session.published.model if self._session.published else start
        if unembedded:
            return self._request(None, parent)
        if loop is None or not may_train:
            return None
        if not (requested or self._is_due()):
            return self._go_on(parent) if may_go_on else None
        if not (requested or self._burst_is_over()):
            return None
        if self._settings.learner is Learner.LIGHT:
            self.refit()
        elif loop.network_labels() is not None:
            # Spread labels come from the metric, so it learns the newest answers first.
            self.refit()
            return self._request(self._network_labels(), parent)
        self._settle()
        return None

    def _go_on(self, parent: str | None) -> Build | None:
        """People label for hours, and the machine spends them training, for as long as that gains."""
        settings, state = self._settings, self._workspace.state
        gains = state.gains
        if settings.learner is Learner.LIGHT or not settings.keep_training or settings.from_scratch:
            return None
        if gains.misses >= MOST_MISSES or self._network_labels() is None:
            return None
        self.refit()
        labels = self._network_labels()
        done = self._workspace.paths.version(parent).card().rounds if parent else 0
        refines = done >= _ROUNDS_BEFORE_REFINING
        rounds = min(max(done // 2, _SHORTEST_REFINING), _LONGEST_REFINING) if refines else 1
        with self._workspace.database.transaction():
            job = self._request(labels, parent, rounds, refines=refines)
            state.gains = gains.model_copy(update={"model": job.name})
        return job

    def _rounds_under_new_settings(self) -> int:
        """Not zero if the settings have changed, and name other layers or weights than the model in use began from."""
        given, state = self._model_options(), self._workspace.state
        if not (published := state.published) or Origin(**given.model_dump()) == state.origin:
            return 0
        card = self._workspace.paths.version(published.model).card()
        layers, earlier = card.architecture.backbone, ModelOptions(**state.origin.model_dump())
        names_weights = given.weights or "." in (given.backbone or "")
        is_changed = (
            given.layers not in (None, layers)
            or given.stages not in (None, card.architecture.stages)
            or (names_weights and given.weights_for(layers) != earlier.weights_for(layers))
        )
        return min(MOST_ROUNDS, max(1, card.rounds)) if is_changed else 0

    def _network_labels(self) -> list[int] | None:
        with self._session.current() as loop:
            labels = loop.network_labels() if loop else None
        return None if labels is None else labels.tolist()

    def _is_due(self) -> bool:
        """After each round's worth of answers, and after the last answer there is to give."""
        workspace = self._workspace
        changes, size = workspace.log.changes(), self._session.plan.round_size(workspace.crops.units())
        learnt = [m.changes for m in workspace.models.all() if m.trains and m.state != ModelState.FAILED]
        before = max(learnt, default=0)
        if self._settings.learner is Learner.LIGHT and self._session.published:
            before = self._session.published.changes
        finished = workspace.state.stopped and not workspace.questions.count(State.OPEN)
        return changes // size > before // size or bool(finished and changes > before)

    def _burst_is_over(self) -> bool:
        """One training should take in a whole burst. A team that never pauses is not waited for."""
        state, now = self._workspace.state, time.time()
        state.due_since = due_since = state.due_since or now
        return now - self._workspace.log.last_answered_at() >= QUIET_SECONDS or now - due_since > _LONGEST_BURST_SECONDS

    def _settle(self) -> None:
        self._workspace.state.due_since = None
        self._workspace.state.training_requested = False

    def _request(
        self, labels: list[int] | None, parent: str | None, rounds: int = 1, *, refines: bool = False
    ) -> Build:
        workspace = self._workspace
        crops = slice(len(labels) if labels else len(workspace.crops))
        with workspace.database.transaction():
            model = workspace.models.request(trains=labels is not None, changes=workspace.log.changes())
            job = Build(workspace.paths, model.name)
            job.start(
                Snapshot(
                    files=workspace.crops.files()[crops],
                    cameras=workspace.crops.cameras()[crops].tolist(),
                    labels=labels,
                    parent=parent,
                    options=self._model_options(),
                    seed=1000 * self._settings.seed + model.number,
                    rounds=rounds,
                    refines=refines,
                )
            )
            workspace.state.gains = Gains()
            if model.trains:
                self._settle()
        _log.info("Model %s is queued for %s.", model.name, "training" if model.trains else "embedding")
        return job

    def _model_options(self) -> ModelOptions:
        """A workspace that began from an imported model keeps its architecture, unless it is told otherwise."""
        given = self._settings.model_options().model_dump(exclude_none=True)
        imported = self._workspace.state.architecture
        if imported and self._settings.layers in (None, imported.backbone):
            given = imported.model_dump() | given
        return ModelOptions(**given)

    def _roll_back(self) -> None:
        workspace = self._workspace
        with workspace.database.transaction():
            if name := workspace.state.roll_back_to:
                workspace.state.roll_back_to = None
        if name is None or not (version := workspace.paths.version(name)).folder.exists():
            return
        if building := workspace.models.building():
            workspace.models.mark_deleted(building, f"It was begun before the roll-back to {name}.")
        with self._session.current() as loop:
            assert loop is not None
        if version.card().crops < len(loop.index.embeddings):
            # It has no features for the newest crops, so its weights embed the pool again as a new version.
            self._request(None, name)
        else:
            index = loop.refit(version.features())
            workspace.publish(name, index, workspace.log.changes(), score(self._session, name, index, learnt=False))
        # Or the next training would take its place within minutes.
        workspace.state.gains = Gains(misses=MOST_MISSES, rolled_back_to=name)
