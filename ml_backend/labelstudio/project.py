"""The connected project: pushing questions to it, and reconciling the log with it."""

from datetime import datetime, timedelta
from typing import Any

from ml_backend.core.identities.answers import ANSWERED, Verdict, pair_of
from ml_backend.core.questions.reviews import Lineup
from ml_backend.labelling.recording import record, record_deletion
from ml_backend.labelling.session import Session
from ml_backend.labelstudio.annotations import Annotation
from ml_backend.labelstudio.link import Link
from ml_backend.labelstudio.server import AT_ONCE, Json, LabelStudioError, server_at
from ml_backend.labelstudio.tasks import question_in, task_data, task_meta, without
from ml_backend.workspace.questions import FOR_SOMEONE_ELSE, Question

# A change can be committed some time after the moment that it is stamped with.
_OVERLAP = timedelta(seconds=20)
# Label Studio finishes an import whose sender has died, and a listing meanwhile does not show it.
_LONGEST_IMPORT_SECONDS = 120
_PAGES_RECHECKED = 3


class Project:
    """Use it under the workspace's `advance` lock: a push must not overlap a listing."""

    def __init__(self, session: Session, link: Link) -> None:
        self._session, self._workspace, self._link = session, session.workspace, link
        self._server = server_at(link.url, link.token)

    def push(self, questions: list[Question]) -> None:
        members = self.read_members() if any(question.kind in FOR_SOMEONE_ELSE for question in questions) else set()
        with self._session.current() as loop:
            assert loop is not None
            tasks: list[Any] = [
                {
                    "data": task_data(loop, question, self._session.files, self._link),
                    "meta": task_meta(self._workspace.paths.id, question),
                    "annotations": self._skips(question, members),
                }
                for question in questions
            ]
        for start in range(0, len(tasks), AT_ONCE):
            sent = {question.id for question in questions[start : start + AT_ONCE]}
            self._workspace.questions.doubt(sent, _LONGEST_IMPORT_SECONDS)
            with self._server.doing("add tasks"):
                self._server.sdk.projects.import_tasks(self._link.project, request=tasks[start : start + AT_ONCE])
            self._workspace.questions.end_doubt(sent)
        # The listing tells which task is which, and does so too after a crash at this very point.
        self.reconcile(everything=False)

    def _skips(self, question: Question, members: set[int]) -> list[Json]:
        """The Community edition cannot assign a task, but it offers a skipped one to everyone else."""
        if question.kind not in FOR_SOMEONE_ELSE:
            return []
        asked = {
            entry.annotator
            for earlier in self._workspace.questions.about(question.subject)
            for _, entry in self._workspace.log.latest_by_annotation(earlier.id).values()
            if entry.verdict in ANSWERED
        }
        if isinstance(lineup := question.subject, Lineup):
            pairs = (pair_of(lineup.identity, candidate) for candidate in lineup.candidates)
            asked |= {answer.voter for pair in pairs for answer in self._session.labels.merges.standing(pair)}
        skip = {"result": [], "was_cancelled": True, "ground_truth": False}
        return [{**skip, "completed_by": annotator} for annotator in sorted(members & asked)]

    def read_members(self) -> set[int]:
        """Also stores their e-mail addresses, for the dashboard."""
        with self._server.doing("list the annotators"):
            users = {user.id: user.email for user in self._server.sdk.users.list()}
        self._workspace.database.put("annotators", self._workspace.annotator_names() | users)
        return set(users)

    def withdraw(self, questions: list[Question]) -> None:
        """Call it right after reconciling, since Label Studio reuses the ids of deleted tasks."""
        for question in questions:
            with self._server.doing("delete a task"):
                self._server.sdk.tasks.delete(str(question.task))
            self._workspace.questions.set_task(question.id, None)

    def scrub(self, files: set[str], identities: set[int]) -> None:
        """Delete the tasks about forgotten crops, and take their thumbnails off all others."""
        self.reconcile(everything=True)
        for task in self._server.tasks_with_data(self._link.project):
            if question_in(task, self._workspace.paths.id) is not None:
                data = without(task["data"], files, identities)
                with self._server.doing("take a forgotten crop off a task"):
                    if data is None:
                        self._server.sdk.tasks.delete(str(task["id"]))
                    elif data != task["data"]:
                        self._server.rewrite(self._link.project, task["id"], data)
        self.reconcile(everything=True)

    def reconcile(self, *, everything: bool) -> None:
        """Take in what webhooks missed."""
        database, questions = self._workspace.database, self._workspace.questions
        total, listed_at = self._task_count(), self._workspace.log.last_seq()
        newest = None if everything else database.get("listed_up_to")
        began, tasks = self._server.tasks(self._link.project, newest and datetime.fromisoformat(newest) - _OVERLAP)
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
            database.put("other_tasks", len(listed) - questions.count_with_tasks())
        database.put("listed_up_to", began.isoformat())
        # Deleting tasks leaves no trace but in their count.
        if newest and total != questions.count_with_tasks() + (database.get("other_tasks") or 0):
            self.reconcile(everything=True)

    def recheck_some(self) -> None:
        """The next few tasks, changed or not. Listing a large project whole would let its queue run dry."""
        database, listed_at = self._workspace.database, self._workspace.log.last_seq()
        after = database.get("rechecked_up_to") or 0
        tasks = self._server.tasks(self._link.project, after=after, pages=_PAGES_RECHECKED)[1]
        listed = self._take_all(tasks, listed_at, whole=False)
        last = tasks[-1]["id"] if tasks else after
        database.put("rechecked_up_to", last if len(tasks) == _PAGES_RECHECKED * AT_ONCE else 0)
        if any(listed.get(each.task) != each.id for each in self._workspace.questions.with_tasks(after, last)):
            self.reconcile(everything=True)

    def _take_all(self, tasks: list[Json], listed_at: int, *, whole: bool) -> dict[int | None, int | None]:
        """Returns the question of each task."""
        listed: dict[int | None, int | None] = {
            task["id"]: question_in(task, self._workspace.paths.id) for task in tasks
        }
        questions = {number: self._workspace.questions.get(number) for number in listed.values() if number}
        if None in questions.values():
            raise LabelStudioError(
                f"Project {self._link.project} has tasks that this workspace never made, so the workspace is an older "
                "copy, and the project's identity numbers are not its own. Use the newer copy, or `reid restore`, or "
                "carry on in an empty project with `reid connect --project-id`."
            )
        holders: dict[int, int] = {}
        for task in tasks:
            if question := questions.get(listed[task["id"]] or 0):
                # A copy of a task can hold answers too, but says nothing of the original's.
                holder = holders.setdefault(question.id, (not whole and question.task) or task["id"])
                self._take(question, task, listed_at, original=holder == task["id"])
        return listed

    def _take(self, question: Question, task: Json, listed_at: int, *, original: bool) -> None:
        annotations = [Annotation.model_validate(annotation) for annotation in task["annotations"]]
        for annotation in sorted(annotations, key=lambda annotation: annotation.updated_at):
            record(self._session, question, annotation, listed_at)
        if not original:
            return
        if question.task != task["id"]:
            self._workspace.questions.set_task(question.id, task["id"])
        if task["is_labeled"] and question.kind in FOR_SOMEONE_ELSE and all(a.was_cancelled for a in annotations):
            # An import counts a skip as an answer, and the task would be offered to nobody.
            with self._server.doing("open a task"):
                self._server.sdk.tasks.update(str(task["id"]), is_labeled=False, project=self._link.project)
        logged = self._workspace.log.latest_by_annotation(question.id)
        gone = {
            each for each, (seq, entry) in logged.items() if seq <= listed_at and entry.verdict is not Verdict.DELETED
        }
        gone -= {annotation.id for annotation in annotations}
        # A task that is deleted while it is being listed comes without its annotations, so look again.
        if (
            gone
            and (now := self._server.task(self._link.project, task["id"]))
            and question_in(now, self._workspace.paths.id) == question.id
        ):
            for annotation_id in gone - {annotation["id"] for annotation in now["annotations"]}:
                record_deletion(self._workspace, question.id, annotation_id, listed_at)

    def _task_count(self) -> int:
        return self._server.linked_project(self._link.project, self._link.project_created).tasks
