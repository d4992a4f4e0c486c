"""Which project a workspace is connected to."""

from urllib.parse import urlsplit

from pydantic import BaseModel, Field

from ml_backend.errors import ReidError
from ml_backend.settings import Settings
from ml_backend.workspace.files import write_secret
from ml_backend.workspace.keys import Keys, gallery_key, signature
from ml_backend.workspace.paths import Paths


class Link(BaseModel, frozen=True):
    url: str
    token: str
    project: int
    # Another server, or this one set up anew, can give the same number to another project.
    project_created: float
    # Of the crops' URLs on Label Studio. None if the backend serves them.
    image_prefix: str | None
    backend_url: str
    # Where browsers reach the backend, if not at the address that Label Studio uses.
    public_url: str | None
    # How both of those end, on a backend that serves several workspaces.
    mount: str = ""
    # Whether Label Studio's server passes /reid/ on to the backend, for those who are logged in.
    gateway: bool = False
    # Digests. A process that still has one of these in its environment uses the stored token.
    replaced_tokens: frozenset[str] = frozenset()
    picture_key: str = Field("", exclude=True)

    @property
    def browser_url(self) -> str:
        return self.public_url or (self.url + self.gateway_path if self.gateway else self.backend_url)

    @property
    def gateway_path(self) -> str:
        return f"/reid{self.mount}"

    @property
    def _in_tasks(self) -> str:
        """Without a host, an address works through any tunnel, and gets the page's own login."""
        return urlsplit(self.browser_url).path if self.gateway else self.browser_url

    @property
    def dashboard_url(self) -> str:
        return f"{self.browser_url}/dashboard/"

    @property
    def gallery_url(self) -> str:
        return f"{self._in_tasks}/dashboard/people?key={gallery_key(self.picture_key)}"

    @property
    def lookup_url(self) -> str:
        return f"{self._in_tasks}/lookup/{gallery_key(self.picture_key)}/people.css"

    def picture_url(self, file: str) -> str:
        if self.image_prefix is not None:
            return self.image_prefix + file
        return self._in_tasks + self.signed_path(file)

    def signed_path(self, file: str) -> str:
        return f"/crops/{file}?s={signature(self.picture_key, file)}"

    def save(self, paths: Paths) -> None:
        stored = _stored(paths)
        replaced = {*stored.replaced_tokens, _digest(stored.token)} if stored else set()
        link = self.model_copy(update={"replaced_tokens": frozenset(replaced - {_digest(self.token)})})
        write_secret(paths.private("link.json"), link.model_dump_json())


def _digest(token: str) -> str:
    return signature(token, "replaced")


def _stored(paths: Paths) -> Link | None:
    path = paths.private("link.json")
    try:
        return Link.model_validate_json(path.read_bytes()) if path.exists() else None
    except ValueError:
        raise ReidError(f"{path} is damaged. Delete it, and run `reid up` or `reid connect`.") from None


def stored_link(paths: Paths, settings: Settings) -> Link | None:
    """A token in the environment replaces the stored one, if it is given for this same server."""
    if (link := _stored(paths)) is None:
        return None
    token = given_token(settings, link) if server_url(settings) == link.url else link.token
    token = link.token if _digest(token) in link.replaced_tokens else token
    return link.model_copy(update={"token": token, "picture_key": Keys(paths).picture_key()})


def read_link(paths: Paths, settings: Settings) -> Link | None:
    """The link to act on. A restored workspace has none until it is connected again."""
    return stored_link(paths, settings) if paths.restored_up_to() is None else None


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
