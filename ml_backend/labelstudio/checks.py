"""Whether a connected project is still as `reid connect` left it. Each fault's message names its fix."""

from functools import cached_property

from ml_backend.errors import ReidError
from ml_backend.labelstudio.connecting import BACKEND_TITLE, NETWORK_ADVICE, try_webhook, webhook_headers
from ml_backend.labelstudio.link import Link
from ml_backend.labelstudio.pictures import check_thumbnail
from ml_backend.labelstudio.screen_setup import SAMPLING, screen_file
from ml_backend.labelstudio.server import ProjectSummary, Server
from ml_backend.workspace.workspace import Workspace

_RECONNECT = "Run `reid connect`."


class ProjectChecks:
    def __init__(self, workspace: Workspace, link: Link) -> None:
        self._workspace, self._link = workspace, link

    @cached_property
    def _server(self) -> Server:
        return Server(self._link.url, self._link.token)

    @cached_property
    def _project(self) -> ProjectSummary:
        return self._server.linked_project(self._link.project, self._link.project_created)

    def token(self) -> str:
        self._server.projects()
        return f"{self._link.url} accepts it."

    def version(self) -> str:
        return self._server.describe_version()

    def project(self) -> str:
        return f"Project {self._project.id} has {self._project.tasks:,} tasks."

    def config(self) -> str:
        if self._project.label_config.split() != screen_file("screen.xml").split():
            raise ReidError(f"The project's labelling config is not this release's screen. {_RECONNECT}")
        return "It is this release's screen."

    def sampling(self) -> str:
        if self._project.sampling != SAMPLING:
            raise ReidError(f"The project has {self._project.sampling}, so cards go stale. {_RECONNECT}")
        return "It is sequential."

    def live_mode(self) -> str:
        with self._server.doing("list the project's backends"):
            ours = [
                each for each in self._server.sdk.ml.list(project=self._link.project) if each.title == BACKEND_TITLE
            ]
            # Asking for one backend makes Label Studio call it.
            state = ours and ours[0].url == self._link.backend_url and self._server.sdk.ml.get(ours[0].id).state
        if not state:
            raise ReidError(f"The project has no backend at {self._link.backend_url}. {_RECONNECT}")
        if self._project.model_version != BACKEND_TITLE:
            raise ReidError(f"The project shows stored predictions, not live ones. {_RECONNECT}")
        if state != "CO":
            raise ReidError(f"Label Studio shows the backend as not connected. {_RECONNECT} {NETWORK_ADVICE}")
        return "Label Studio gets live predictions."

    def webhook(self) -> str:
        with self._server.doing("list the webhooks"):
            webhooks = self._server.sdk.webhooks.list(project=str(self._link.project))
        ours = next((each for each in webhooks if each.url == f"{self._link.backend_url}/webhook"), None)
        if ours is None:
            raise ReidError(f"The project has no webhook to the backend. {_RECONNECT}")
        if not (ours.is_active and ours.send_for_all_actions and ours.send_payload):
            raise ReidError(f"The webhook is switched off, or sends too little. {_RECONNECT}")
        if not webhook_headers(self._workspace).items() <= (ours.headers or {}).items():
            raise ReidError(f"The webhook does not carry the backend's secret. {_RECONNECT}")
        try_webhook(self._workspace, self._server, self._link, self._project.model_version)
        return "One arrived, with its secret."

    def thumbnail(self) -> str:
        check_thumbnail(self._workspace, self._server, self._link)
        if self._workspace.state.redrawn_up_to == 0:
            raise ReidError(f"The queue's tasks still have the pictures' earlier addresses. {_RECONNECT}")
        return f"{'Label Studio' if self._link.image_prefix else self._link.browser_url} served a crop."
