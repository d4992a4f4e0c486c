"""The command that sets up a project on a server of one's own."""

import time
from typing import Annotated

import typer

from ml_backend.cli.building import with_crops
from ml_backend.cli.console import WorkspaceOption, progress_bars, say
from ml_backend.errors import ReidError
from ml_backend.settings import DEFAULT_PORT, Images, Settings, load_settings
from ml_backend.workspace.workspace import Workspace

HostOption = Annotated[str | None, typer.Option(help="The address to listen on. Default: the last one, or 127.0.0.1.")]
PortOption = Annotated[int | None, typer.Option(help="The backend's port. Default: the last one, or 9090.")]
_DISCOVERY_SECONDS = 15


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
    public_url: Annotated[
        str | None, typer.Option(help="Where browsers reach the backend. Default: as before, or the same.")
    ] = None,
    images: Annotated[
        Images | None,
        typer.Option(help="`signed` has the backend serve the crops, for a server that cannot see this disk."),
    ] = None,
    host: HostOption = None,
    port: PortOption = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Create or adopt a project on your own Label Studio, set it up, and check each part."""
    from ml_backend.labelstudio.connecting import Wishes, connect_project
    from ml_backend.labelstudio.link import given_token, server_url, stored_link
    from ml_backend.labelstudio.server import Server

    settings = load_settings(
        workspace=workspace,
        label_studio_url=url,
        label_studio_api_key=api_key,
        backend_url=backend_url,
        public_url=public_url,
        images=images,
        host=host,
        port=port,
    )
    with with_crops(settings) as opened:
        earlier = stored_link(opened.paths, settings)
        url = server_url(settings) or (earlier.url if earlier else None)
        if url is None:
            raise ReidError("Name the server with --url or LABEL_STUDIO_URL.")
        server = Server(url, given_token(settings, earlier))
        moved = settings.model_fields_set & {"backend_url", "host", "port"}
        # Before the backend plans a first round for this project.
        opened.remember(opened.settings(settings))
        was_serving = _have_it_served(opened, settings)
        port, mount = resume_address(opened, settings)
        address = settings.address_of_backend(port)
        if earlier and not moved:
            address = earlier.backend_url.removesuffix(earlier.mount)
        wishes = Wishes(address, mount, settings.public_url, settings.images, project_id, title, settings.gateway)
        with progress_bars() as progress:
            link = connect_project(opened, server, earlier, wishes, say, progress)
    say(f"Connected: {link.url}/projects/{link.project}/data")
    if not was_serving:
        say("Now run `reid serve` and `reid worker`, which fill the queue.")


def _have_it_served(workspace: Workspace, settings: Settings) -> bool:
    """Label Studio accepts only a backend that answers. Returns whether another process is that backend."""
    from ml_backend.labelstudio.server import is_healthy
    from ml_backend.web.hosting import Site, start_serving

    patience = time.monotonic() + _DISCOVERY_SECONDS
    while settings.workspaces and not workspace.paths.is_locked("serve"):
        if time.monotonic() > patience:
            raise ReidError(f"No backend serves it. It must lie in {settings.workspaces}, with `reid serve` running.")
        time.sleep(0.25)
    port, _ = resume_address(workspace, settings)
    # Under a WSGI server, the backend takes its workspace at the first request.
    is_healthy(settings.address_of_backend(port))
    if workspace.paths.is_locked("serve"):
        return True
    site = Site(workspace, settings)
    start_serving(site, settings.host, port)
    site.note_address(port)
    return False


def resume_address(workspace: Workspace, settings: Settings) -> tuple[int, str]:
    """Sets the host, and returns the port and the mount: those given, or else the last that were served."""
    host, port, mount = workspace.state.backend_address or (settings.host, DEFAULT_PORT, "")
    if "host" not in settings.model_fields_set:
        settings.host = host
    return int(settings.port or port), mount
