"""The connected project: pushing questions to it, and reconciling the log with it."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from ml_backend.core.questions.question import Verdict
from ml_backend.core.questions.showing import show
from ml_backend.labelling.follow_ups import FollowUps
from ml_backend.labelling.recording import record, record_deletion
from ml_backend.labelling.session import Session
from ml_backend.labelstudio.annotations import Annotation
from ml_backend.labelstudio.link import Link
from ml_backend.labelstudio.redrawing import ask_for_redraw, redraw
from ml_backend.labelstudio.server import AT_ONCE, Json, LabelStudioError, server_at
from ml_backend.labelstudio.task_contents import question_in, task_meta, whole_data
from ml_backend.workspace.questions import FOR_SOMEONE_ELSE, Asked, Kind, State

# A change can be committed some time after the moment that it is stamped with.
_OVERLAP = timedelta(seconds=20)
# Label Studio finishes an import whose sender has died, and a listing meanwhile does not show it.
_LONGEST_IMPORT_SECONDS = 120
_PAGES_RECHECKED = 3
# Label Studio serves tasks that want several annotations before all others. It has no other priority.
GOES_FIRST, IN_TURN = 2, 1


class Project:
    """Use it under the workspace's `advance` lock: another process's push must not overlap a listing."""

    def __init__(self, session: Session, link: Link, between_pages: Callable[[], None] = lambda: None) -> None:
        """`between_pages` may push during a whole listing, whose later pages then hold the new tasks."""
        self._between_pages, self._is_listing_all = between_pages, False
        self._session, self._workspace, self._link = session, session.workspace, link
        self._server = server_at(link.url, link.token)

    def push(self, questions: list[Asked]) -> None:
        members = self.read_members() if any(asked.kind in FOR_SOMEONE_ELSE for asked in questions) else set()
        tasks: list[Any] = [self._task(asked, members) for asked in questions]
        for start in range(0, len(tasks), AT_ONCE):
            sent = {question.id for question in questions[start : start + AT_ONCE]}
            self._workspace.questions.doubt(sent, _LONGEST_IMPORT_SECONDS)
            with self._server.doing("add tasks"):
                self._server.sdk.projects.import_tasks(self._link.project, request=tasks[start : start + AT_ONCE])
            self._workspace.questions.end_doubt(sent)
        # The listing tells which task is which, and does so too after a crash at this very point.
        self.reconcile(everything=False)

    def _task(self, asked: Asked, members: set[int]) -> Json:
        with self._session.current() as loop:
            assert loop is not None
            shown = show(loop, asked.question)
            data = whole_data(asked, shown, self._session.files, self._link)
        with self._workspace.database.transaction():
            self._workspace.shown.add(asked.id, shown)
            self._workspace.questions.set_version(asked.id, shown.version)
        # The Community edition cannot assign a task, but it offers a skipped one to everyone else.
        barred = sorted(members & FollowUps(self._session).not_for(asked))
        skips = [{"result": [], "was_cancelled": True, "ground_truth": False, "completed_by": each} for each in barred]
        return {"data": data, "meta": task_meta(self._workspace.paths.id, asked), "annotations": skips}

    def read_members(self) -> set[int]:
        """Also stores their e-mail addresses, for the dashboard."""
        with self._server.doing("list the annotators"):
            users = {user.id: user.email for user in self._server.sdk.users.list()}
        self._workspace.state.annotators = self._workspace.state.annotators | users
        return set(users)

    def withdraw(self, questions: list[Asked]) -> None:
        """Call it right after reconciling, since Label Studio reuses the ids of deleted tasks."""
        for question in questions:
            with self._server.doing("delete a task"):
                self._server.sdk.tasks.delete(str(question.task))
            self._workspace.questions.set_task(question.id, None)

    def scrub(self) -> None:
        """Delete the tasks about forgotten crops, and take their pictures and names off all others."""
        self.reconcile(everything=True)
        ask_for_redraw(self._workspace)
        redraw(self._session, self._link)
        self.reconcile(everything=True)

    def reconcile(self, *, everything: bool) -> None:
        """Take in what webhooks missed."""
        state, questions = self._workspace.state, self._workspace.questions
        total, listed_at = self._task_count(), self._workspace.log.last_seq()
        newest = None if everything else state.listed_up_to
        began, tasks = self._server.tasks(self._link.project, newest - _OVERLAP) if newest else self._list_all()
        listed = self._take_all(tasks, listed_at, whole=not newest)
        if not newest:
            if len(listed) < min(total, self._task_count()):
                raise LabelStudioError(
                    f"Label Studio listed only {len(listed):,} of project {self._link.project}'s {total:,} tasks. "
                    "The others are left as they were until it lists them all."
                )
            for question in questions.with_tasks():
                if listed.get(question.task) != question.id:
                    # Its answers stay: tidying or emptying a project is no verdict on them.
                    questions.set_task(question.id, None)
            state.other_tasks = len(listed) - questions.count_with_tasks()
        state.listed_up_to = began
        # Deleting tasks leaves no trace but in their count.
        if newest and not self._is_listing_all and total != questions.count_with_tasks() + state.other_tasks:
            self.reconcile(everything=True)

    def _list_all(self) -> tuple[datetime, list[Json]]:
        # Before the first whole listing, nothing is known of the queue.
        meanwhile = self._between_pages if self._workspace.state.listed_up_to else None
        self._is_listing_all = True
        try:
            return self._server.tasks(self._link.project, between_pages=meanwhile)
        finally:
            self._is_listing_all = False

    def recheck_some(self) -> None:
        """The next few tasks, changed or not. Listing a large project whole would let its queue run dry."""
        after, listed_at = self._workspace.state.rechecked_up_to, self._workspace.log.last_seq()
        tasks = self._server.tasks(self._link.project, after=after, pages=_PAGES_RECHECKED)[1]
        listed = self._take_all(tasks, listed_at, whole=False)
        last = tasks[-1]["id"] if tasks else after
        self._workspace.state.rechecked_up_to = last if len(tasks) == _PAGES_RECHECKED * AT_ONCE else 0
        if any(listed.get(each.task) != each.id for each in self._workspace.questions.with_tasks(after, last)):
            self.reconcile(everything=True)

    def _take_all(self, tasks: list[Json], listed_at: int, *, whole: bool) -> dict[int | None, int | None]:
        """Returns the question of each task."""
        listed: dict[int | None, int | None] = {
            task["id"]: question_in(task, self._workspace.paths.id) for task in tasks
        }
        numbers = set(filter(None, listed.values()))
        questions = {asked.id: asked for asked in map(self._workspace.questions.get, numbers) if asked}
        if len(questions) < len(numbers):
            raise LabelStudioError(
                f"Project {self._link.project} has tasks that this workspace never made, so the workspace is an older "
                "copy, and the project's identity numbers are not its own. Use the newer copy, or `reid restore`, or "
                "carry on in an empty project with `reid connect --project-id`."
            )
        ours = [(questions[number], task) for task in tasks if (number := listed[task["id"]])]
        holders: dict[int, int] = {}
        # All at once, so that the first answer to a new batch finds the next task to rewrite.
        with self._workspace.database.transaction():
            for asked, task in ours:
                if holders.setdefault(asked.id, (not whole and asked.task) or task["id"]) == task["id"] != asked.task:
                    self._workspace.questions.set_task(asked.id, task["id"])
        for asked, task in ours:
            # A copy of a task can hold answers too, but says nothing of the original's.
            self._take(asked, task, listed_at, original=holders[asked.id] == task["id"])
        return listed

    def _take(self, question: Asked, task: Json, listed_at: int, *, original: bool) -> None:
        annotations = [Annotation.model_validate(annotation) for annotation in task["annotations"]]
        if original:
            # First, since a task is offered again after a deletion. Its next "new person" is then someone else.
            self._take_deletions(question.id, task, listed_at)
        for annotation in sorted(annotations, key=lambda annotation: annotation.updated_at):
            record(self._session, question.id, annotation.answer(), listed_at)
        if original and question.kind in FOR_SOMEONE_ELSE:
            self._discount_our_skips(task, annotations)
        if original and question.kind is Kind.REQUESTED:
            self._keep_its_place(question.id, task)

    def _take_deletions(self, question: int, task: Json, listed_at: int) -> None:
        logged = self._workspace.log.latest_by_annotation(question)
        gone = {
            each for each, entry in logged.items() if entry.seq <= listed_at and entry.verdict is not Verdict.DELETED
        }
        gone -= {annotation["id"] for annotation in task["annotations"]}
        # A task that is deleted while it is being listed comes without its annotations, so look again.
        if (
            gone
            and (now := self._server.task(self._link.project, task["id"]))
            and question_in(now, self._workspace.paths.id) == question
        ):
            for annotation_id in gone - {annotation["id"] for annotation in now["annotations"]}:
                record_deletion(self._workspace, question, annotation_id, listed_at)

    def _discount_our_skips(self, task: Json, annotations: list[Annotation]) -> None:
        """An import counts them as answers, so the task would be offered to nobody, and the task list shows them."""
        due = {
            "is_labeled": task["is_labeled"] and not all(each.was_cancelled for each in annotations),
            "cancelled_annotations": sum(each.was_cancelled and each.lead_time is not None for each in annotations),
        }
        if not due.items() <= task.items():
            self._server.update(self._link.project, task["id"], **due)

    def _keep_its_place(self, question: int, task: Json) -> None:
        """The lead's question goes first until someone has it. From then on, one answer is enough."""
        asked = self._workspace.questions.get(question)
        assert asked is not None
        overlap = IN_TURN if asked.served_at or task["annotations"] else GOES_FIRST
        is_labeled = asked.state == State.ANSWERED
        if task["overlap"] != overlap or (is_labeled and not task["is_labeled"]):
            self._server.update(self._link.project, task["id"], overlap=overlap, is_labeled=is_labeled)

    def _task_count(self) -> int:
        return self._server.linked_project(self._link.project, self._link.project_created).tasks
