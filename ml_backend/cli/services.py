"""Commands that run the backend or act on it."""

import json
import logging
import os
import time
from typing import TYPE_CHECKING, Annotated

import typer

from ml_backend.api import Reid
from ml_backend.cli.building import build_until, with_crops
from ml_backend.cli.console import JsonOption, WorkspaceOption, progress_bars, say
from ml_backend.errors import ReidError
from ml_backend.service.queues import QueueName, Queues, find_redis_url
from ml_backend.settings import Settings, load_settings
from ml_backend.workspace.paths import Paths
from ml_backend.workspace.questions import State
from ml_backend.workspace.workspace import Workspace

if TYPE_CHECKING:
    from ml_backend.labelstudio.link import Link
    from ml_backend.service.launcher.private_label_studio import Login

_DEFAULT_PORT = 9090
HostOption = Annotated[str | None, typer.Option(help="The address to listen on. Default: the last one, or 127.0.0.1.")]
PortOption = Annotated[int | None, typer.Option(help="The backend's port. Default: the last one, or 9090.")]


def up(workspace: WorkspaceOption = None) -> None:
    """Start Label Studio, Redis, the backend and the workers, and connect them. Ctrl-C stops them all."""
    from ml_backend.service.launcher.up import Launcher

    settings = load_settings(workspace=workspace)
    with with_crops(settings) as opened, Launcher(opened, settings, say) as launcher:
        with progress_bars() as progress:
            link, private = launcher.start(progress)
        say(f"\nReady. Open the project and press Label All Tasks.\n{_login_lines(link, private)}")
        say(f"\nThe lead's dashboard takes any name.\n{_dashboard_lines(link.dashboard_url, opened)}")
        if (stopped := opened.database.get("stopped")) and not opened.questions.count(State.OPEN):
            say(f"There is nothing to label: {stopped}.")
        say(f"\nLogs are in {opened.paths.private('logs')}. Ctrl-C stops everything.")
        launcher.watch()


def login(workspace: WorkspaceOption = None, as_json: JsonOption = False) -> None:
    """Show how to log in to the private Label Studio. Waits while `reid up` is starting."""
    from ml_backend.labelstudio.link import require_link
    from ml_backend.service.launcher.private_label_studio import read_login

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
        link, port = read_link(opened.paths, settings), _resume_address(opened, settings)
        url = link.dashboard_url if link else f"{settings.address_of_backend(port)}/dashboard/"
        say(json.dumps({"url": url, "password": opened.backend_secret()}) if as_json else _dashboard_lines(url, opened))
        if not opened.paths.is_locked("serve"):
            say("It answers while `reid up` or `reid serve` is running.", err=True)


def _dashboard_lines(url: str, workspace: Workspace) -> str:
    return f"  dashboard {url}\n  password  {workspace.backend_secret()}"


def connect(
    url: Annotated[str | None, typer.Option(help="Label Studio's address. Default: LABEL_STUDIO_URL.")] = None,
    api_key: Annotated[
        str | None, typer.Option(help="A legacy or personal access token. Default: LABEL_STUDIO_API_KEY.")
    ] = None,
    project_id: Annotated[int | None, typer.Option(min=1, help="Adopt this empty project.")] = None,
    title: Annotated[str | None, typer.Option(help="The title of a new project.")] = None,
    backend_url: Annotated[
        str | None, typer.Option(help="Where Label Studio reaches the backend. Default: its host and port.")
    ] = None,
    host: HostOption = None,
    port: PortOption = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Create or adopt a project on your own Label Studio, set it up, and check each part."""
    from ml_backend.labelstudio.connecting import connect_project
    from ml_backend.labelstudio.link import given_token, read_link, server_url
    from ml_backend.labelstudio.server import Server
    from ml_backend.service.backend import Backend
    from ml_backend.service.web import create_app, start_serving

    settings = load_settings(
        workspace=workspace,
        label_studio_url=url,
        label_studio_api_key=api_key,
        backend_url=backend_url,
        host=host,
        port=port,
    )
    with with_crops(settings) as opened:
        earlier = read_link(opened.paths, settings)
        url = server_url(settings) or (earlier.url if earlier else None)
        if url is None:
            raise ReidError("Name the server with --url or LABEL_STUDIO_URL.")
        server = Server(url, given_token(settings, earlier))
        moved = settings.model_fields_set & {"backend_url", "host", "port"}
        serving, port = opened.paths.is_locked("serve"), _resume_address(opened, settings)
        if not serving:
            # Label Studio accepts only a backend that answers.
            app = create_app(Backend(opened, settings))
            start_serving(app, settings.host, port)
            opened.database.put("backend_address", [settings.host, port])
        address = earlier.backend_url if earlier and not moved else settings.address_of_backend(port)
        link = connect_project(
            opened,
            server,
            earlier,
            project_id=project_id,
            title=title,
            backend_url=address,
            public_url=settings.public_url,
            tell=say,
        )
    say(f"Connected: {link.url}/projects/{link.project}/data")
    if not serving:
        say("Now run `reid serve` and `reid worker`, which fill the queue.")


def sync(workspace: WorkspaceOption = None) -> None:
    """Take in every change from the project, and top up its queue."""
    reid = Reid(workspace)
    changes, status = reid.sync(), reid.status()
    say(f"Took in {changes:,} changes. The queue has {status['queue']['open']:,} open tasks.")
    if not status["model_version"]:
        say("The queue fills once the pool is embedded, by `reid worker` or by `reid train`.")


def serve(host: HostOption = None, port: PortOption = None, workspace: WorkspaceOption = None) -> None:
    """Run the backend that Label Studio calls. It needs REDIS_URL, and `reid worker` beside it."""
    from filelock import Timeout

    from ml_backend.service.backend import Backend
    from ml_backend.service.timer import keep_time
    from ml_backend.service.web import create_app, start_serving

    _log_to_terminal()
    settings = load_settings(workspace=workspace, host=host, port=port)
    opened = with_crops(settings)
    queues = Queues(opened.paths, find_redis_url(opened.paths, settings))
    queues.check()
    try:
        with opened.paths.lock("serve").acquire(timeout=1):
            backend, port = Backend(opened, settings), _resume_address(opened, settings)
            backend.warm_up()
            start_serving(create_app(backend), settings.host, port)
            opened.database.put("backend_address", [settings.host, port])
            opened.remember(settings)
            say(f"Listening on {settings.host}:{port}.")
            keep_time(backend, queues, settings.sync_seconds)
    except Timeout:
        raise ReidError(f"A backend is running already for {opened.paths.root}.") from None


def worker(
    queue: Annotated[
        QueueName | None, typer.Option(help="Serve only this queue. Default: both, a process each.")
    ] = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Run RQ jobs: `heavy` trains and embeds, `light` reconciles and selects."""
    from ml_backend.service.worker import work, work_on_both

    _log_to_terminal()
    settings = load_settings(workspace=workspace)
    paths = Paths.existing(settings.workspace)
    # Jobs carry no path, since another machine may mount the workspace elsewhere.
    os.environ["REID_WORKSPACE"] = str(paths.root)
    queues = Queues(paths, find_redis_url(paths, settings))
    queues.check()
    if queue:
        work(queues, queue)
    else:
        work_on_both(say)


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


def _resume_address(workspace: Workspace, settings: Settings) -> int:
    """Sets the host, and returns the port: those given, or else those that Label Studio was told."""
    host, port = workspace.database.get("backend_address") or (settings.host, _DEFAULT_PORT)
    if "host" not in settings.model_fields_set:
        settings.host = host
    return int(settings.port or port)


def _log_to_terminal() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    logging.getLogger("ml_backend").setLevel(logging.INFO)
