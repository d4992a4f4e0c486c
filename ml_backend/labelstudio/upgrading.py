"""Bringing a project that an earlier release made up to this release's screen."""

from ml_backend.labelling.session import Session
from ml_backend.labelstudio.link import Link
from ml_backend.labelstudio.project import Project
from ml_backend.labelstudio.redrawing import ask_for_redraw, redraw
from ml_backend.labelstudio.screen_setup import set_up_screen
from ml_backend.labelstudio.server import AT_ONCE, server_at


def upgrade_project(session: Session, link: Link) -> None:
    """The queue is drawn again at once, and the answered tasks by later passes. Use it under the `advance` lock."""
    workspace, server = session.workspace, server_at(link.url, link.token)
    if workspace.state.screen_is_outdated:
        # What was answered on the earlier screen must be read before its cards change.
        Project(session, link).reconcile(everything=False)
        set_up_screen(server, server.linked_project(link.project, link.project_created), is_upgrade=True)
        with workspace.database.transaction():
            ask_for_redraw(workspace)
            workspace.state.screen_is_outdated = False
        redraw(session, link, most=AT_ONCE)
