"""Giving a project's tasks today's picture addresses, after a revocation or a move."""

from itertools import chain, takewhile

from ml_backend.labelstudio.link import Link
from ml_backend.labelstudio.server import server_at
from ml_backend.labelstudio.tasks import question_in, readdressed
from ml_backend.progress import Progress
from ml_backend.workspace.questions import State
from ml_backend.workspace.workspace import Workspace


def relink(workspace: Workspace, link: Link, progress: Progress) -> None:
    """The queue first, then the answered tasks. Cut off, it is finished by the next call."""
    if not workspace.database.get("relinking"):
        return
    server, total = server_at(link.url, link.token), workspace.questions.count_with_tasks()
    head = min((question.task or 0 for question in workspace.questions.in_state(State.OPEN)), default=1)
    earlier = takewhile(lambda task: task["id"] < head, server.tasks_with_data(link.project))
    for done, listed in enumerate(chain(server.tasks_with_data(link.project, after=head - 1), earlier), 1):
        is_waiting = listed["id"] >= head
        # A waiting task's cards may have been rewritten since its page was listed.
        task = server.task(link.project, listed["id"]) if is_waiting else listed
        if task and question_in(task, workspace.paths.id):
            old, new = task["data"], readdressed(task["data"], link)
            # An answered task's link to the gallery alone is not worth the wait.
            if new != old and (is_waiting or new["image"] != old["image"]):
                server.rewrite(link.project, task["id"], new)
        progress("Updating tasks", done, max(done, total))
    workspace.database.put("relinking", False)
