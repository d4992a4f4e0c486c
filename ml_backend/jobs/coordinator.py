"""One pass over everything that may be due: reconcile, publish, top up the queue, retrain."""

import time

from ml_backend.curation.erasure import erase_files
from ml_backend.errors import ReidError, describe
from ml_backend.jobs.queues import Listing, Queues
from ml_backend.labelling.follow_ups import FollowUps
from ml_backend.labelling.mending import withdraw_a_damaged_model
from ml_backend.labelling.retraining import Retraining
from ml_backend.labelling.rounds import Rounds
from ml_backend.labelling.session import Session
from ml_backend.labelstudio.link import read_link, stored_link
from ml_backend.labelstudio.project import Project
from ml_backend.labelstudio.redrawing import redraw
from ml_backend.labelstudio.server import AT_ONCE
from ml_backend.labelstudio.upgrading import upgrade_project
from ml_backend.settings import Settings
from ml_backend.workspace.builds import Build
from ml_backend.workspace.questions import PUSHED_AT_ONCE, Asked, State
from ml_backend.workspace.scratch import remove_abandoned_scratch
from ml_backend.workspace.workspace import Workspace

_LEAST_QUEUE = 20
_REDRAWN_AT_ONCE = 3 * AT_ONCE


class Coordinator:
    """Each pass works from the workspace alone, so any pass makes up for ones that were lost."""

    def __init__(self, workspace: Workspace, given: Settings, queues: Queues | None) -> None:
        self._workspace, self._given, self._queues = workspace, given, queues
        self._session = Session(workspace, given.plan())

    def advance(self, listing: Listing, patience: float = -1) -> None:
        with self._workspace.paths.advancing(patience):
            settings = self._settings()
            training = Retraining(self._session, settings)
            try:
                withdraw_a_damaged_model(self._workspace)
                erase_files(self._session)
                self._tend_project(listing, settings, training)
            except Exception as error:
                self._workspace.state.sync_error = describe(error)
                raise
            finally:
                # Models are built and published even while Label Studio is away.
                self._tend_models(training, may_go_on=self._queues is not None)

    def advance_models(self, *, may_train: bool = True) -> Build | None:
        """The part of a pass that needs no Label Studio. Returns the model to be built next."""
        with self._workspace.paths.advancing():
            training = Retraining(self._session, self._settings())
            withdraw_a_damaged_model(self._workspace)
            erase_files(self._session)
            return self._tend_models(training, may_train=may_train)

    def scrub_project(self) -> None:
        with self._workspace.paths.advancing():
            link = read_link(self._workspace.paths, self._settings())
            if link is None and stored_link(self._workspace.paths, self._given):
                raise ReidError("This restored workspace is not connected again yet.")
            if link:
                upgrade_project(self._session, link)
            self._scrub(Project(self._session, link) if link else None)

    def refitted(self) -> Session:
        """The loop, with a light metric that knows every answer so far."""
        with self._workspace.paths.advancing():
            Retraining(self._session, self._settings()).refit()
        return self._session

    def _settings(self) -> Settings:
        settings = self._workspace.settings(self._given)
        self._session.plan = settings.plan()
        return settings

    def _tend_models(self, training: Retraining, *, may_train: bool = True, may_go_on: bool = False) -> Build | None:
        remove_abandoned_scratch(self._workspace)
        training.collect()
        job = training.schedule(may_train=may_train, may_go_on=may_go_on)
        if job and self._queues and job.is_waiting() and not job.is_running():
            self._queues.build(job.name)
        return job

    def _tend_project(self, listing: Listing, settings: Settings, training: Retraining) -> None:
        link = read_link(self._workspace.paths, settings)
        if link is None:
            return
        questions, rounds, follow_ups = (
            self._workspace.questions,
            Rounds(self._session, training),
            FollowUps(self._session),
        )
        # Short enough that a round is chosen late, by a model that knows most of the round before.
        round_size = self._session.plan.round_size(self._workspace.crops.units())
        full = min(settings.queue_size, max(_LEAST_QUEUE, round_size))
        project: Project = Project(self._session, link, between_pages=lambda: self._top_up(project, rounds, full, []))
        training.collect()
        upgrade_project(self._session, link)
        self._scrub(Project(self._session, link))
        is_low = questions.count_on_offer() <= full // 2
        if listing is not Listing.NOTHING or (is_low and not rounds.are_over()) or follow_ups.need_the_project():
            project.reconcile(everything=listing is Listing.EVERYTHING)
            if listing is Listing.ROLLING:
                project.recheck_some()
            with self._workspace.database.transaction():
                self._workspace.state.sync_error = None
                self._workspace.state.synced_at = time.time()
            if self._workspace.log.annotators() - self._workspace.state.annotators.keys():
                project.read_members()
        else:
            return
        if not self._workspace.state.published:
            return
        follow_ups.plan()
        project.withdraw(follow_ups.moot_tasks())
        self._top_up(project, rounds, full, follow_ups.due())
        if listing is Listing.ROLLING and not self._workspace.paths.is_locked("redraw"):
            redraw(self._session, link, most=_REDRAWN_AT_ONCE)

    def _top_up(self, project: Project, rounds: Rounds, full: int, follow_ups: list[Asked]) -> None:
        questions, in_doubt = self._workspace.questions, self._workspace.questions.in_doubt()
        due = [question for question in follow_ups if question.id not in in_doubt][:full]
        if self._workspace.state.published and (waiting := questions.count_on_offer()) <= full // 2:
            rounds.plan(at_least=full // 2 - waiting + 1 + len(in_doubt))
            planned = [question for question in questions.in_state(State.PLANNED) if question.id not in in_doubt]
            due += [question for question in planned if question.kind not in PUSHED_AT_ONCE][: full - waiting]
        if due:
            project.push(due)

    def _scrub(self, project: Project | None) -> None:
        if self._workspace.state.erasure.in_project:
            if project:
                project.scrub()
            self._workspace.state.update_erasure(in_project=False)
