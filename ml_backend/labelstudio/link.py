"""Which project a workspace is connected to."""

from pydantic import BaseModel

from ml_backend.errors import ReidError
from ml_backend.settings import Settings
from ml_backend.workspace.files import write_secret
from ml_backend.workspace.paths import Paths


class Link(BaseModel, frozen=True):
    url: str
    token: str
    project: int
    # Another server, or this one set up anew, can give the same number to another project.
    project_created: float
    image_prefix: str
    backend_url: str
    # Where browsers reach the backend, if not at the address that Label Studio uses.
    public_url: str | None
    gallery_key: str

    @property
    def dashboard_url(self) -> str:
        return f"{self.public_url or self.backend_url}/dashboard/"

    @property
    def gallery_url(self) -> str:
        return f"{self.dashboard_url}people?key={self.gallery_key}"

    def save(self, paths: Paths) -> None:
        write_secret(paths.private("link.json"), self.model_dump_json())


def read_link(paths: Paths, settings: Settings) -> Link | None:
    """A token in the environment replaces the stored one, if it is given for this same server."""
    path = paths.private("link.json")
    if not path.exists():
        return None
    link = Link.model_validate_json(path.read_bytes())
    if settings.label_studio_api_key and server_url(settings) == link.url:
        return link.model_copy(update={"token": given_token(settings, link)})
    return link


def require_link(paths: Paths, settings: Settings) -> Link:
    if link := read_link(paths, settings):
        return link
    raise ReidError("This workspace is not connected to a project. Run `reid up` or `reid connect`.")


def given_token(settings: Settings, earlier: Link | None) -> str:
    """The token for the server that the settings name."""
    if settings.label_studio_api_key:
        return settings.label_studio_api_key.get_secret_value().strip()
    if earlier and server_url(settings) in (None, earlier.url):
        return earlier.token
    raise ReidError("Set LABEL_STUDIO_API_KEY to a token from Label Studio's Account & Settings page.")


def server_url(settings: Settings) -> str | None:
    return str(settings.label_studio_url).rstrip("/") if settings.label_studio_url else None
