"""Setting a project up for a workspace, and checking that each part works. Safe to repeat."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import AnyHttpUrl

from ml_backend.core.plan import Plan
from ml_backend.errors import ReidError
from ml_backend.labelling.session import Session
from ml_backend.labelstudio.after_restore import catch_up
from ml_backend.labelstudio.link import Link
from ml_backend.labelstudio.pictures import check_thumbnail, register_local_files
from ml_backend.labelstudio.project import Project
from ml_backend.labelstudio.redrawing import ask_for_redraw, redraw
from ml_backend.labelstudio.screen_setup import set_up_screen
from ml_backend.labelstudio.server import AT_ONCE, LabelStudioError, ProjectSummary, Server, server_at
from ml_backend.labelstudio.upgrading import upgrade_project
from ml_backend.progress import Progress
from ml_backend.settings import Images
from ml_backend.workspace.workspace import Workspace

BACKEND_TITLE = "reid"
BACKEND_USER = "reid"
_PROJECT_TITLE = "Person re-identification"
_MARK = "label-studio-reid workspace "
_WEBHOOK_WAIT_SECONDS = 15
NETWORK_ADVICE = (
    "Label Studio must be able to reach that address, and refuses loopback and private ones by default: "
    "see docs/deployment.md."
)


@dataclass(frozen=True)
class Wishes:
    """What is not given stays as it was."""

    backend_url: str
    mount: str = ""
    public_url: AnyHttpUrl | None = None
    images: Images | None = None
    project_id: int | None = None
    title: str | None = None
    gateway: bool | None = None


def connect_project(
    workspace: Workspace,
    server: Server,
    earlier: Link | None,
    wishes: Wishes,
    tell: Callable[[str], None],
    progress: Progress,
) -> Link:
    """The backend must be answering."""
    public_url = earlier and earlier.public_url and earlier.public_url.removesuffix(earlier.mount)
    public_url = str(wishes.public_url or public_url or "").rstrip("/")
    signed = wishes.images is Images.SIGNED if wishes.images else earlier and earlier.image_prefix is None
    is_as_before = earlier and (earlier.url, earlier.backend_url) == (server.url, wishes.backend_url + wishes.mount)
    had_gateway = bool(earlier and earlier.gateway and is_as_before and not wishes.public_url)
    with workspace.paths.advancing():
        project = _choose_project(workspace, server, earlier, wishes.project_id, wishes.title, tell)
        tell(server.describe_version())
        set_up_screen(server, project, is_upgrade=False)
        tell(f"Project {project.id} has the labelling screen and sequential sampling.")
        link = Link(
            url=server.url,
            token=server.token,
            project=project.id,
            project_created=project.created,
            image_prefix=None if signed else register_local_files(workspace, server, project.id),
            backend_url=wishes.backend_url + wishes.mount,
            public_url=public_url + wishes.mount if public_url else None,
            mount=wishes.mount,
            gateway=had_gateway if wishes.gateway is None else wishes.gateway,
            picture_key=workspace.keys.picture_key(),
        )
        stays, restored_up_to = _is_linked(project, earlier), workspace.paths.restored_up_to()
        if restored_up_to is not None:
            _catch_up(workspace, link, None if stays else earlier, restored_up_to)
        if not stays:
            _leave(workspace, earlier, tell)
        if restored_up_to is not None:
            _take_in(workspace, link)
            tell("What was answered since the backup is taken in.")
        moved = not (earlier and stays) or _addresses_in_tasks(link) != _addresses_in_tasks(earlier)
        must_redraw = project.tasks and (moved or restored_up_to is not None)
        if must_redraw:
            ask_for_redraw(workspace)
        link.save(workspace.paths)
        workspace.paths.private("restored").unlink(missing_ok=True)
        session = Session(workspace, Plan())
        upgrade_project(session, link)
    _connect_backend(workspace, server, link)
    tell(f"Label Studio gets live predictions from {link.backend_url}.")
    _connect_webhook(workspace, server, link)
    tell("A webhook arrived, with its secret.")
    redraw(session, link, progress, most=None if must_redraw else AT_ONCE)
    check_thumbnail(workspace, server, link)
    tell(f"{link.browser_url if signed else 'Label Studio'} serves the crops.")
    return link


def _addresses_in_tasks(link: Link) -> tuple[str, str]:
    return link.picture_url(""), link.lookup_url


def _is_linked(project: ProjectSummary, link: Link | None) -> bool:
    return link is not None and (project.id, project.created) == (link.project, link.project_created)


def _choose_project(
    workspace: Workspace,
    server: Server,
    earlier: Link | None,
    project_id: int | None,
    title: str | None,
    tell: Callable[[str], None],
) -> ProjectSummary:
    mark = _MARK + workspace.paths.id
    projects = server.projects()
    ours = [project for project in projects if _is_linked(project, earlier)]
    ours += [project for project in projects if mark in project.description]
    if project_id is None and ours:
        return ours[0]
    if project_id is None:
        with server.doing("create a project"):
            return ProjectSummary.of(server.sdk.projects.create(title=title or _PROJECT_TITLE, description=mark))
    project = server.project(project_id)
    if project is None:
        raise ReidError(f"Label Studio at {server.url} has no project {project_id} that this token can see.")
    if project.id not in {each.id for each in ours} and mark not in project.description:
        _refuse_other_work(server, project)
        if "name=" in project.label_config:
            kept = workspace.paths.root / f"project-{project.id}-earlier-config.xml"
            kept.write_text(project.label_config, encoding="utf-8")
            tell(f"The project's earlier labelling config is kept in {kept}.")
        with server.doing("mark the project"):
            server.sdk.projects.update(project.id, description=f"{project.description}\n{mark}".strip())
    return project


def _refuse_other_work(server: Server, project: ProjectSummary) -> None:
    with server.doing("list the project's backends"):
        backends = server.sdk.ml.list(project=project.id)
    if project.tasks:
        work = f"{project.tasks:,} tasks of other work"
    elif _MARK in project.description:
        work = "another workspace's queue"
    elif backends:
        work = "another ML backend"
    else:
        return
    raise ReidError(
        f"Project {project.id} holds {work}, so it was left as it is. "
        "Leave out --project-id to get a new project, or name an empty one."
    )


def _catch_up(workspace: Workspace, link: Link, left: Link | None, restored_up_to: int) -> None:
    """In the backup's own project too, if it is still there: its people came first."""
    if left:
        with suppress(LabelStudioError):
            catch_up(workspace, server_at(left.url, left.token), left.project, restored_up_to)
    catch_up(workspace, server_at(link.url, link.token), link.project, restored_up_to)


def _take_in(workspace: Workspace, link: Link) -> None:
    Project(Session(workspace, Plan()), link).reconcile(everything=True)


def _leave(workspace: Workspace, earlier: Link | None, tell: Callable[[str], None]) -> None:
    if earlier:
        try:
            _take_in(workspace, earlier)
        except ReidError:
            tell(
                f"Project {earlier.project} at {earlier.url} could not be read once more. Its earlier answers are kept."
            )
    with workspace.database.transaction():
        for question in workspace.questions.with_tasks():
            workspace.questions.set_task(question.id, None)
        workspace.state.listed_up_to = None


def _connect_backend(workspace: Workspace, server: Server, link: Link) -> None:
    fields: dict[str, Any] = {
        "project": link.project,
        "title": BACKEND_TITLE,
        "url": link.backend_url,
        "auth_method": "BASIC_AUTH",
        "basic_auth_user": BACKEND_USER,
        "basic_auth_pass": workspace.keys.backend_secret(),
    }
    try:
        with server.doing(f"connect the backend at {link.backend_url}"):
            ours = [each for each in server.sdk.ml.list(project=link.project) if each.title == BACKEND_TITLE]
            backend = server.sdk.ml.update(ours[0].id, **fields) if ours else server.sdk.ml.create(**fields)
            state = server.sdk.ml.get(backend.id).state
    except LabelStudioError as error:
        raise ReidError(f"{error}\n{NETWORK_ADVICE}") from error
    if state != "CO":
        raise ReidError(f"Label Studio shows {link.backend_url} as not connected. {NETWORK_ADVICE}")


def webhook_headers(workspace: Workspace) -> dict[str, str]:
    return {"Authorization": f"Bearer {workspace.keys.backend_secret()}", "X-Reid-Workspace": workspace.paths.id}


def _connect_webhook(workspace: Workspace, server: Server, link: Link) -> None:
    url, webhooks = f"{link.backend_url}/webhook", server.sdk.webhooks
    with server.doing("set the webhook"):
        # Connecting a backend makes a webhook without a secret, and ours may point at an old port.
        replaced = [
            webhook.id
            for webhook in webhooks.list(project=str(link.project))
            if webhook.url == url or (webhook.headers or {}).get("X-Reid-Workspace") == workspace.paths.id
        ]
        fields: dict[str, Any] = {
            "url": url,
            "headers": webhook_headers(workspace),
            # Label Studio empties a list of actions whenever the webhook is switched off and on.
            "send_for_all_actions": True,
            "send_payload": True,
            "is_active": True,
        }
        if replaced:
            webhooks.update(replaced.pop(0), **fields)
        else:
            webhooks.create(project=link.project, **fields)
        for webhook_id in replaced:
            webhooks.delete(webhook_id)
    # This also puts the project in live mode.
    try_webhook(workspace, server, link, BACKEND_TITLE)


def try_webhook(workspace: Workspace, server: Server, link: Link, model_version: str) -> None:
    """Saving the project sends one, whether or not anything changes."""
    before, deadline = workspace.state.webhook_seen_at, time.monotonic() + _WEBHOOK_WAIT_SECONDS
    with server.doing("save the project"):
        server.sdk.projects.update(link.project, model_version=model_version)
    while workspace.state.webhook_seen_at == before:
        if time.monotonic() > deadline:
            raise ReidError(f"No webhook arrived at {link.backend_url}/webhook. {NETWORK_ADVICE}")
        time.sleep(0.1)
