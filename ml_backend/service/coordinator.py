"""One pass over everything that may be due: reconcile, publish, top up the queue, retrain."""

import logging

import numpy as np

from ml_backend.core.arrays import Mask
from ml_backend.core.loop import Loop
from ml_backend.errors import describe
from ml_backend.labelstudio.link import read_link
from ml_backend.labelstudio.project import Project
from ml_backend.service.queues import Listing, Queues
from ml_backend.service.training import Training
from ml_backend.settings import Settings
from ml_backend.workspace.builds import Build
from ml_backend.workspace.live import LiveLoop
from ml_backend.workspace.questions import State
from ml_backend.workspace.workspace import Workspace

_log = logging.getLogger(__name__)
_LEAST_QUEUE = 20


class Coordinator:
    """Each pass works from the workspace alone, so any pass makes up for ones that were lost."""

    def __init__(self, workspace: Workspace, given: Settings, queues: Queues | None) -> None:
        self._workspace, self._given, self._queues = workspace, given, queues
        self._live = LiveLoop(workspace, given.plan())

    def advance(self, listing: Listing) -> None:
        with self._workspace.paths.lock("advance"):
            settings = self._settings()
            training = Training(self._live, settings)
            try:
                self._tend_project(listing, settings, training)
            except Exception as error:
                self._workspace.database.put("sync_error", describe(error))
                raise
            finally:
                # Models are built and published even while Label Studio is away.
                self._tend_models(training)

    def advance_models(self) -> Build | None:
        """The part of a pass that needs no Label Studio. Returns the model to be built next."""
        with self._workspace.paths.lock("advance"):
            return self._tend_models(Training(self._live, self._settings()))

    def _settings(self) -> Settings:
        settings = self._workspace.settings(self._given)
        self._live.plan = settings.plan()
        return settings

    def _tend_models(self, training: Training) -> Build | None:
        training.collect()
        job = training.schedule()
        if job and self._queues and job.is_waiting() and not job.is_running():
            self._queues.build(job.name)
        return job

    def _tend_project(self, listing: Listing, settings: Settings, training: Training) -> None:
        link = read_link(self._workspace.paths, settings)
        if link is None:
            return
        project, questions = Project(self._live, link), self._workspace.questions
        training.collect()
        # Short enough that a round is chosen late, by a model that knows most of the round before.
        round_size = self._live.plan.round_size(len(self._workspace.crops))
        full = min(settings.queue_size, max(_LEAST_QUEUE, round_size))
        if listing is not Listing.NOTHING or (questions.count(State.OPEN) <= full // 2 and not self._is_drained()):
            project.reconcile(everything=listing is Listing.EVERYTHING)
            self._workspace.database.put("sync_error", None)
        waiting = questions.count(State.OPEN)
        if waiting > full // 2 or not self._workspace.published():
            return
        self._drop_needless_plans()
        while waiting + questions.count(State.PLANNED) <= full // 2 or not questions.count(State.PLANNED):
            if not self._plan_round(training):
                break
        if planned := questions.in_state(State.PLANNED)[: full - waiting]:
            project.push(planned)

    def _drop_needless_plans(self) -> None:
        """Since a round was chosen, an import may have labelled it, or the budget or target been met."""
        questions = self._workspace.questions
        with self._live.current() as loop:
            assert loop is not None
            planned = questions.in_state(State.PLANNED)
            needed = [question for question in planned if not loop.labels.answered[question.crop]]
            overspent = max(0, -loop.budget_left(*self._asked_and_waiting(loop)))
            kept = [] if needed and loop.target_reached() else needed[: max(0, len(needed) - overspent)]
        questions.unplan(question.id for question in set(planned) - set(kept))

    def _asked_and_waiting(self, loop: Loop) -> tuple[Mask, Mask]:
        asked, waiting = np.zeros((2, len(loop.cameras)), dtype=bool)
        for question in self._workspace.questions.in_state(*set(State) - {State.RETURNED}):
            asked[question.crop] = True
            waiting[question.crop] |= question.state in (State.PLANNED, State.OPEN)
        return asked, waiting

    def _is_drained(self) -> bool:
        return bool(self._workspace.database.get("stopped")) and not self._workspace.questions.count(State.PLANNED)

    def _plan_round(self, training: Training) -> bool:
        workspace = self._workspace
        with self._live.current() as loop:
            assert loop is not None
            asked, waiting = self._asked_and_waiting(loop)
            stopped = loop.stop_reason(asked, waiting)
        workspace.database.put("stopped", stopped)
        if stopped:
            return False
        training.refit()
        number = workspace.questions.last_round() + 1
        with self._live.current() as loop:
            assert loop is not None
            assert self._live.published is not None
            heads = workspace.paths.version(self._live.published.model).heads()
            crops = loop.next_round(number, asked, waiting, heads)
        workspace.questions.plan(crops.tolist(), number)
        _log.info("Round %d asks about %d crops.", number, len(crops))
        return bool(len(crops))
