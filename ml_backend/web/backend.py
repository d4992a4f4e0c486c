"""What the backend does with each call from Label Studio."""

import time
from concurrent.futures import wait

from ml_backend.core.questions.question import Verdict
from ml_backend.errors import ReidError
from ml_backend.jobs.queues import Listing
from ml_backend.labelling.recording import record, record_deletion
from ml_backend.labelling.session import Session
from ml_backend.labelstudio.annotations import Annotation
from ml_backend.labelstudio.link import Link, read_link, require_link
from ml_backend.labelstudio.next_tasks import Refresher
from ml_backend.labelstudio.server import Json
from ml_backend.labelstudio.task_contents import question_in, shown_in
from ml_backend.labelstudio.tasks import prediction
from ml_backend.settings import Settings
from ml_backend.web.calls import Call, Event
from ml_backend.workspace.questions import Asked, Kind
from ml_backend.workspace.workspace import Workspace

# Label Studio gives a webhook one second, and the annotator's next task is fetched right after.
_WEBHOOK_SECONDS = 0.85
# Replying late costs less than a next task without the person just created: the answer is stored already.
_NEW_PERSON_SECONDS = 4


class Backend:
    def __init__(self, workspace: Workspace, settings: Settings) -> None:
        self._workspace, self._settings = workspace, settings
        self._wanted: set[Listing] = set()
        self.session = Session(workspace, settings.plan())
        self._refresher = Refresher(self.session)

    def model_version(self) -> str:
        with self.session.current():
            return self.session.published.model if self.session.published else "none"

    def admit(self, call: Call) -> None:
        link = read_link(self._workspace.paths, self._settings)
        if call.project_id is not None and (link is None or call.project_id != link.project):
            raise ReidError("This backend is not connected to that project. Run `reid connect`.")
        # Here and not in `handle`, which label-studio-ml 2.x does not call for this event.
        if isinstance(call, Event) and call.action == "PROJECT_UPDATED":
            self._workspace.state.webhook_seen_at = time.time()

    def predict(self, tasks: list[Json]) -> list[Json | list[Json]]:
        """One entry a task. An empty list stands for no prediction."""
        return [self._predict(task, alone=len(tasks) == 1) or [] for task in tasks]

    def _predict(self, task: Json, *, alone: bool) -> Json | None:
        if (asked := self._question_of(task)) is None:
            return None
        held = shown_in(task)
        version = held.version if held else asked.version
        # Several at once are "Retrieve predictions", which shows them to nobody.
        if alone and (link := read_link(self._workspace.paths, self._settings)):
            self._refresher.note_served(link, asked, version)
        shown = self._workspace.shown.get(asked.id, version)
        return prediction(shown, self.model_version()) if shown else None

    def handle(self, event: Event) -> None:
        deadline = time.monotonic() + _WEBHOOK_SECONDS
        link = require_link(self._workspace.paths, self._settings)
        if event.action == "START_TRAINING":
            self._workspace.models.request_training()
            self._wanted.add(Listing.RECENT)
        elif event.action == "TASKS_DELETED":
            self._wanted.add(Listing.EVERYTHING)
        elif event.action == "ANNOTATIONS_CREATED":
            self._wanted.add(Listing.RECENT)
        elif event.action == "ANNOTATIONS_DELETED":
            with self._workspace.database.transaction():
                reopened = [number for annotation in event.annotations for number in self._delete(annotation.id)]
            wait(self._refresher.after_deletion(link, reopened), deadline - time.monotonic())
            self._wanted.add(Listing.NOTHING)
        elif event.task and isinstance(event.annotation, Annotation) and (asked := self._question_of(event.task)):
            self._take(link, asked, event.annotation, deadline)

    def _take(self, link: Link, asked: Asked, annotation: Annotation, deadline: float) -> None:
        answer = annotation.answer()
        # A listing may have recorded it a moment ago, and the next task needs its fresh cards all the same.
        record(self.session, asked.id, answer)
        rewrites = self._refresher.after_answer(link, asked, answer.annotator)
        created = asked.crop is not None and answer.reply.verdict is Verdict.NONE
        wait(rewrites, _NEW_PERSON_SECONDS if created else deadline - time.monotonic())
        self._wanted.add(Listing.RECENT if asked.kind is Kind.REQUESTED else Listing.NOTHING)

    def _delete(self, annotation: int) -> list[int]:
        """An answer from an earlier project can have the same annotation id, but it has no task."""
        questions = map(self._workspace.questions.get, self._workspace.log.questions_of(annotation))
        ours = [asked.id for asked in questions if asked and asked.task is not None]
        return [number for number in ours if record_deletion(self._workspace, number, annotation)]

    def refresh_idle_tasks(self) -> None:
        if link := read_link(self._workspace.paths, self._settings):
            self._refresher.while_idle(link)

    def note_correction(self) -> None:
        self._wanted.add(Listing.NOTHING)

    def take_wanted(self) -> set[Listing]:
        """The light jobs that requests have called for since this was last asked."""
        return {self._wanted.pop() for _ in range(len(self._wanted))}

    def _question_of(self, task: Json) -> Asked | None:
        number = question_in(task, self._workspace.paths.id)
        return self._workspace.questions.get(number) if number else None
