"""Preparing a restored workspace for the answers that its project has gathered since the backup.

Those answers name people by numbers that the backup never gave out. The cards show whom each number meant.
"""

from collections import defaultdict
from datetime import datetime

from ml_backend.core.arrays import NOBODY
from ml_backend.core.identities.answers import Verdict
from ml_backend.core.questions.reviews import Lineup
from ml_backend.errors import ReidError
from ml_backend.labelstudio.annotations import Annotation
from ml_backend.labelstudio.server import Json, Server
from ml_backend.labelstudio.tasks import asked_in, cards_in, files_in, question_in
from ml_backend.workspace.questions import Question, State
from ml_backend.workspace.workspace import Workspace


def catch_up(workspace: Workspace, server: Server, project: int, highest_known: int) -> None:
    """Enter the later questions and people under their own numbers. Reconciling then takes in the answers."""
    since = _SinceBackup(workspace, highest_known)
    for task in server.tasks_with_annotations(project):
        if number := question_in(task, workspace.paths.id):
            since.read(task, number)
    with workspace.database.transaction():
        since.enter()


class _SinceBackup:
    def __init__(self, workspace: Workspace, highest_known: int) -> None:
        self._workspace, self._known = workspace, highest_known
        published, self._lead = workspace.published(), workspace.labels().tracks.lead
        embedded = workspace.paths.version(published.model).card().crops if published else 0
        self._crops = {file: crop for crop, file in enumerate(workspace.crops.files()[:embedded])}
        self._questions: dict[int, Question] = {}
        self._shown: dict[int, set[int]] = defaultdict(set)
        self._said_new: dict[int, list[tuple[datetime, int]]] = defaultdict(list)
        self._named: set[int] = set()

    def read(self, task: Json, number: int) -> None:
        question = self._workspace.questions.get(number) or self._question(task, number)
        if isinstance(lineup := question.subject, Lineup):
            for identity in (lineup.identity, *lineup.candidates):
                self._shown.setdefault(identity, set())
        for identity, files in cards_in(task).items():
            if identity > self._known:
                self._shown[identity] |= {int(self._lead[self._crops[f]]) for f in files if f in self._crops}
        logged = self._workspace.log.latest_by_annotation(number)
        for annotation in map(Annotation.model_validate, task["annotations"]):
            verdict, identity = annotation.reading()
            self._named.add(identity)
            was_new = annotation.id in logged and logged[annotation.id][1].said_new
            if (verdict, identity) == (Verdict.PERSON, NOBODY) and question.crop is not None and not was_new:
                self._said_new[int(self._lead[question.crop])].append((annotation.updated_at, number))

    def _question(self, task: Json, number: int) -> Question:
        kind, lineup = asked_in(task)
        subject = lineup or self._crops.get("".join(files_in(task["data"]["image"])))
        if subject is None:
            raise ReidError(
                f"Task {task['id']} is about a crop that was imported after the backup. Import those crops again with "
                "--hide-labels, run `reid train`, and then connect."
            )
        question = Question(number, kind, subject, task["data"]["round"], State.RETURNED, None, None)
        return self._questions.setdefault(number, question)

    def enter(self) -> None:
        identities = self._workspace.identities
        later = sorted(number for number in self._shown if number > self._known)
        if later and identities.made_after(self._known):
            raise ReidError(
                "People were numbered here since the restore, and the project has given those numbers to others. "
                "Restore again, and connect before you correct or import labels."
            )
        for question in self._questions.values():
            self._workspace.questions.enter(question)
        # A crop shows under an older number too if its person was merged, or its first answer deleted.
        newest = {lead: number for number in later for lead in self._shown[number]}
        for number in later:
            leads = (lead for lead in self._shown[number] if newest[lead] == number)
            first = min((answer for lead in leads for answer in self._said_new.get(lead, ())), default=None)
            identities.recover(number, first[1] if first else None)
        # A number that was typed and is on no card cannot be traced, and must not come to mean someone else.
        possible = max(later, default=self._known) + sum(map(len, self._said_new.values()))
        identities.retire({number for number in self._named if self._known < number <= possible})
