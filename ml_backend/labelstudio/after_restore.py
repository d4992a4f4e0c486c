"""Preparing a restored workspace for the answers that its project has gathered since the backup.

Those answers name people by numbers that the backup never gave out. The cards show whom each number meant.
"""

from collections import defaultdict

from ml_backend.core.questions.question import Card, Shown, Verdict
from ml_backend.errors import ReidError
from ml_backend.labelstudio.annotations import Annotation
from ml_backend.labelstudio.server import Json, Server
from ml_backend.labelstudio.task_contents import asked_in, question_in, shown_in
from ml_backend.workspace.questions import Asked
from ml_backend.workspace.workspace import Workspace

_EARLIER_RELEASE = (
    "The project has moved on since this backup under an earlier release, whose tasks this one cannot trace. "
    "Restore and connect with that release, and then upgrade."
)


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
        published, self._lead = workspace.state.published, workspace.labels().tracks.lead
        embedded = workspace.paths.version(published.model).card().crops if published else 0
        self._files = workspace.crops.files()[:embedded]
        self._questions: dict[int, Asked] = {}
        self._versions: dict[int, Shown] = {}
        self._shown: dict[int, set[int]] = defaultdict(set)
        self._said_new: dict[int, list[tuple[float, int]]] = defaultdict(list)
        self._named: set[int] = set()

    def read(self, task: Json, number: int) -> None:
        shown = shown_in(task)
        asked = self._workspace.questions.get(number) or self._question(task, shown)
        for card in (shown.anchor, *shown.cards) if shown else ():
            if card.subject.is_identity and card.subject.number > self._known:
                self._shown[card.subject.number] |= {int(self._lead[view]) for view in self._known_part(card).views}
        if shown:
            cards = tuple(map(self._known_part, shown.cards))
            self._versions[number] = shown._replace(anchor=self._known_part(shown.anchor), cards=cards)
        logged = self._workspace.log.latest_by_annotation(number)
        for answer in (Annotation.model_validate(each).answer() for each in task["annotations"]):
            named = {tick.number for tick in answer.reply.ticks if tick.is_identity}
            if not shown and max(named, default=0) > self._known:
                raise ReidError(_EARLIER_RELEASE)
            self._named |= named
            is_new = answer.reply.verdict in (Verdict.NONE, Verdict.TICKED) and not named
            was_new = answer.id in logged and logged[answer.id].verdict is answer.reply.verdict is Verdict.NONE
            if is_new and asked.crop is not None and not was_new:
                self._said_new[int(self._lead[asked.crop])].append((answer.given_at, number))

    def _known_part(self, card: Card) -> Card:
        return card._replace(views=tuple(view for view in card.views if view < len(self._files)))

    def _question(self, task: Json, shown: Shown | None) -> Asked:
        asked = asked_in(task)
        if asked is None or shown is None:
            raise ReidError(_EARLIER_RELEASE)
        first = shown.anchor.views[0]
        if asked.crop is not None and not (first < len(self._files) and self._files[first] in task["data"]["image"]):
            raise ReidError(
                f"Task {task['id']} is about a crop that was imported after the backup. Import those crops again with "
                "--hide-labels and in the same order, run `reid train`, and then connect."
            )
        return self._questions.setdefault(asked.id, asked)

    def enter(self) -> None:
        identities = self._workspace.identities
        later = sorted(number for number in self._shown if number > self._known)
        if later and identities.made_after(self._known):
            raise ReidError(
                "People were numbered here since the restore, and the project has given those numbers to others. "
                "Restore again, and connect before you correct or import labels."
            )
        self._workspace.questions.enter(self._questions.values())
        for number, shown in self._versions.items():
            self._workspace.shown.add(number, shown)
            self._workspace.questions.set_version(number, shown.version)
        # A crop shows under an older number too if its person was merged, or its first answer deleted.
        newest = {lead: number for number in later for lead in self._shown[number]}
        for number in later:
            leads = (lead for lead in self._shown[number] if newest[lead] == number)
            first = min((answer for lead in leads for answer in self._said_new.get(lead, ())), default=None)
            identities.recover(number, first[1] if first else None)
        # A number that was typed and is on no card cannot be traced, and must not come to mean someone else.
        possible = max(later, default=self._known) + sum(map(len, self._said_new.values()))
        identities.retire({number for number in self._named if self._known < number <= possible})
