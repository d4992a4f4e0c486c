"""Drawing a project's tasks again, after an upgrade, an erasure, or a change of the pictures' addresses."""

from itertools import islice

from ml_backend.core.loop import Loop
from ml_backend.core.questions.question import Shown, Subject
from ml_backend.core.questions.showing import card_beside, show
from ml_backend.labelling.session import Session
from ml_backend.labelstudio.link import Link
from ml_backend.labelstudio.server import Json, server_at
from ml_backend.labelstudio.task_contents import question_in, shown_in, whole_data
from ml_backend.progress import Progress, unwatched
from ml_backend.workspace.questions import Asked, State
from ml_backend.workspace.workspace import Workspace


def ask_for_redraw(workspace: Workspace) -> None:
    with workspace.paths.lock("redraw"):
        workspace.state.redrawn_up_to = 0


def redraw(session: Session, link: Link, progress: Progress = unwatched, most: int | None = None) -> None:
    """The queue first, then up to `most` other tasks. The next call goes on where this one stopped."""
    workspace, server = session.workspace, server_at(link.url, link.token)
    with workspace.paths.lock("redraw"):
        if (after := workspace.state.redrawn_up_to) is None:
            return
        for asked in workspace.questions.in_state(State.OPEN, State.SKIPPED) if after == 0 else ():
            # One at a time, since its cards may be rewritten while others are drawn.
            if asked.task and (waiting := server.task(link.project, asked.task)):
                _redraw_task(session, link, waiting)
        done, total = 0, len(workspace.questions.with_tasks(after))
        for done, task in enumerate(islice(server.tasks_with_data(link.project, after), most), 1):
            _redraw_task(session, link, task)
            workspace.state.redrawn_up_to = task["id"]
            progress("Updating tasks", done, max(done, total))
        if done != most:
            workspace.state.redrawn_up_to = None


def _redraw_task(session: Session, link: Link, task: Json) -> None:
    """It keeps its cards. A task whose anchor was forgotten is deleted."""
    workspace, server = session.workspace, server_at(link.url, link.token)
    asked = workspace.questions.get(question_in(task, workspace.paths.id) or 0)
    if asked is None:
        return
    held = shown_in(task)
    with session.current() as loop:
        assert loop is not None
        shown = workspace.shown.get(asked.id, held.version) if held else None
        shown = shown or _anew(workspace, loop, asked)
        data = whole_data(asked, shown, session.files, link) if shown.anchor.views else None
    if data is None:
        with server.doing("delete a task"):
            server.sdk.tasks.delete(str(task["id"]))
    elif data != task["data"]:
        workspace.shown.add(asked.id, shown)
        server.update(link.project, task["id"], data=data)
        if asked.task == task["id"]:
            workspace.questions.set_version(asked.id, shown.version)


def _anew(workspace: Workspace, loop: Loop, asked: Asked) -> Shown:
    """For a task whose cards were not stored. Its answer stays in view, and can be edited."""
    shown = show(loop, asked.question)
    if asked.state != State.ANSWERED or not shown.anchor.views:
        return shown
    anchor = shown.anchor._replace(subject=asked.question.anchor)
    entries = workspace.log.latest_by_annotation(asked.id).values()
    ticked = [Subject.identity(entry.person) for entry in entries if entry.person]
    first = [card_beside(loop, anchor, subject) for subject in dict.fromkeys([*asked.question.cards, *ticked])]
    subjects = {card.subject for card in first}
    rest = [card._replace(ticked=False) for card in shown.cards if card.subject not in subjects]
    cards = [card for card in first + ([] if asked.question.cards else rest) if card.views]
    return Shown.of(anchor, tuple(cards[: max(len(first), len(shown.cards))]), None)
