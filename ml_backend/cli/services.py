"""Commands that run the backend or act on it."""

import json
import os
import socket
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ml_backend.api import Reid
from ml_backend.cli.building import build_until, with_crops
from ml_backend.cli.connect import HostOption, PortOption, resume_address
from ml_backend.cli.console import JsonOption, WorkspaceOption, progress_bars, say
from ml_backend.errors import ReidError
from ml_backend.jobs.presence import present_workers
from ml_backend.jobs.queues import QueueName, connect_redis
from ml_backend.logs import log_to_terminal
from ml_backend.settings import DEFAULT_PORT, Settings, load_settings
from ml_backend.workspace.discovery import served_workspaces
from ml_backend.workspace.paths import Paths
from ml_backend.workspace.questions import State
from ml_backend.workspace.workspace import Workspace

if TYPE_CHECKING:
    from ml_backend.labelstudio.link import Link
    from ml_backend.launcher.private_label_studio import Login

WorkspacesOption = Annotated[
    Path | None, typer.Option(help="Serve every workspace in this folder, also later ones. Default: REID_WORKSPACES.")
]


def up(workspace: WorkspaceOption = None) -> None:
    """Start Label Studio, Redis, the backend and the workers, and connect them. Ctrl-C stops them all."""
    from ml_backend.launcher.up import Launcher

    settings = load_settings(workspace=workspace)
    with with_crops(settings) as opened, Launcher(opened, settings, say) as launcher:
        with progress_bars() as progress:
            link, private = launcher.start(progress)
        say(f"\nReady. Open the project and press Label All Tasks.\n{_login_lines(link, private)}")
        say(f"\nThe lead's dashboard takes any name.\n{_dashboard_lines(link.dashboard_url, opened)}")
        if (stopped := opened.state.stopped) and not opened.questions.count(State.OPEN):
            say(f"There is nothing to label: {stopped}.")
        say(f"\nLogs are in {opened.paths.private('logs')}. Ctrl-C stops everything.")
        launcher.watch()


def login(workspace: WorkspaceOption = None, as_json: JsonOption = False) -> None:
    """Show how to log in to the private Label Studio. Waits while `reid up` is starting."""
    from ml_backend.labelstudio.link import require_link
    from ml_backend.launcher.private_label_studio import read_login

    settings = load_settings(workspace=workspace)
    paths = Paths.existing(settings.workspace)
    # A script may have started `reid up` only a moment ago.
    patience = time.monotonic() + 20
    while not paths.is_locked("ready"):
        if not paths.is_locked("up") and time.monotonic() > patience:
            raise ReidError(f"`reid up` is not running for {paths.root}. Start it first.")
        time.sleep(0.5)
    link, private = require_link(paths, settings), read_login(paths)
    if private is None or private.url != link.url:
        raise ReidError(f"This workspace uses your own Label Studio. Log in at {link.url} as you always do.")
    facts = {"url": link.url, **private.model_dump(exclude={"port"}), "project_id": link.project}
    say(json.dumps(facts) if as_json else f"{_login_lines(link, private)}\n  token     {private.token}")


def _login_lines(link: "Link", private: "Login | None") -> str:
    lines = f"  project   {link.url}/projects/{link.project}/data"
    return lines + (f"\n  email     {private.email}\n  password  {private.password}" if private else "")


def dashboard(workspace: WorkspaceOption = None, as_json: JsonOption = False) -> None:
    """Show the dashboard's address and password. Sign in with your own name, which goes in the log."""
    from ml_backend.labelstudio.link import read_link

    settings = load_settings(workspace=workspace)
    with Workspace.open(settings.workspace) as opened:
        link, (port, mount) = read_link(opened.paths, settings), resume_address(opened, settings)
        url = link.dashboard_url if link else f"{settings.address_of_backend(port)}{mount}/dashboard/"
        say(
            json.dumps({"url": url, "password": opened.keys.backend_secret()})
            if as_json
            else _dashboard_lines(url, opened)
        )
        if not opened.paths.is_locked("serve"):
            say("It answers while `reid up` or `reid serve` is running.", err=True)


def _dashboard_lines(url: str, workspace: Workspace) -> str:
    return f"  dashboard {url}\n  password  {workspace.keys.backend_secret()}"


def sync(workspace: WorkspaceOption = None) -> None:
    """Take in every change from the project, and top up its queue."""
    reid = Reid(workspace)
    changes, status = reid.sync(), reid.status()
    say(f"Took in {changes:,} changes. The queue has {status['queue']['open']:,} open tasks.")
    if not status["model_version"]:
        say("The queue fills once the pool is embedded, by `reid worker` or by `reid train`.")


def serve(
    host: HostOption = None,
    port: PortOption = None,
    workspace: WorkspaceOption = None,
    workspaces: WorkspacesOption = None,
) -> None:
    """Run the backend that Label Studio calls. It needs REDIS_URL, and `reid worker` beside it."""
    from ml_backend.web.hosting import Host, Site, start_serving

    log_to_terminal()
    settings = _serving(load_settings(workspace=workspace, workspaces=workspaces, host=host, port=port), workspace)
    if settings.workspaces:
        port = settings.port or DEFAULT_PORT
        several = Host(settings, connect_redis(settings, None, check=True), port)
        start_serving(several, settings.host, port)
        say(f"Listening on {settings.host}:{port}.")
        several.watch()
    opened = with_crops(settings)
    port, _ = resume_address(opened, settings)
    site = Site(opened, settings, connect_redis(settings, opened.paths, check=True))
    site.claim()
    site.backend.session.follow()
    start_serving(site, settings.host, port)
    site.note_address(port)
    opened.remember(settings)
    site.start_timer()
    say(f"Listening on {settings.host}:{port}.")
    threading.Event().wait()


def worker(
    queue: Annotated[
        QueueName | None, typer.Option(help="Serve only this queue. Default: both, a process each.")
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Only check that one is running on this machine.")] = False,
    workspace: WorkspaceOption = None,
    workspaces: WorkspacesOption = None,
) -> None:
    """Run RQ jobs: `heavy` trains and embeds, `light` reconciles and selects."""
    from ml_backend.launcher.worker import work, work_on_both

    log_to_terminal()
    settings = _serving(load_settings(workspace=workspace, workspaces=workspaces), workspace)
    redis = connect_redis(settings, None if settings.workspaces else Paths.existing(settings.workspace), check=True)
    # Jobs read their settings from the environment.
    os.environ |= {"REID_WORKSPACE": str(settings.workspace), "REID_WORKSPACES": str(settings.workspaces or "")}
    if check:
        running = {each.queue for each in present_workers(redis) if each.host == socket.gethostname()}
        if missing := [name for name in ([queue] if queue else QueueName) if name not in running]:
            raise ReidError(f"No {missing[0]} worker is running on this machine.")
    elif queue:
        work(settings, redis, queue)
    else:
        work_on_both(say)


def _serving(settings: Settings, named: Path | None) -> Settings:
    """--workspace holds against REID_WORKSPACES."""
    if named:
        settings.workspaces = None
    served_workspaces(settings)
    return settings


def train(workspace: WorkspaceOption = None) -> None:
    """Retrain now, and wait for the model. A worker does it if Redis is in use; otherwise this process."""
    settings = load_settings(workspace=workspace)
    with with_crops(settings) as opened:
        changes = opened.log.changes()
        opened.models.request_training()
        # A training that was under way may have missed the newest answers.
        ended = build_until(lambda ended: any(m.trains and m.changes >= changes for m in ended), opened, settings)
    for model in ended:
        say(f"Model {model.name} is {'trained' if model.trains else 'embedded'} and {model.state}. {model.note or ''}")
    if not any(model.trains for model in ended):
        say("No network was trained: that takes the siamese learner and two labelled identities.")
