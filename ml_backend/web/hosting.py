"""The web process: one workspace at the root, or each in a folder under /w/ID."""

import json
import logging
import re
import socket
import threading
import time
from collections.abc import Iterable
from typing import NoReturn
from urllib.parse import unquote, urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from filelock import FileLock, Timeout
from redis import Redis
from waitress import create_server
from werkzeug import Response

from ml_backend.errors import ReidError, describe
from ml_backend.jobs.queues import Queues
from ml_backend.labelstudio.link import stored_link
from ml_backend.settings import Settings
from ml_backend.web.app import HEALTHY, create_app
from ml_backend.web.backend import Backend
from ml_backend.web.calls import CALLS
from ml_backend.web.guard import MOST_BODY_BYTES, NO_SECRET
from ml_backend.web.prometheus import Metrics
from ml_backend.web.timer import keep_time
from ml_backend.workspace.discovery import served_workspaces, warn_once
from ml_backend.workspace.paths import Paths
from ml_backend.workspace.state import Address
from ml_backend.workspace.workspace import Workspace

_log = logging.getLogger(__name__)
_LOOK_EVERY_SECONDS = 2


def mount_of(paths: Paths, settings: Settings) -> str:
    return f"/w/{paths.id}" if settings.workspaces else ""


class Site:
    """One workspace's WSGI app."""

    def __init__(self, workspace: Workspace, settings: Settings, redis: Redis | None = None) -> None:
        self.workspace, self._settings, self._redis = workspace, settings, redis
        self.backend = Backend(workspace, settings)
        self.metrics = Metrics(self.backend.session, redis)
        self._app = create_app(self.backend, self.metrics)
        # What answers Label Studio's own calls.
        self.protocol: WSGIApplication = self._app
        self._lock = FileLock(workspace.paths.lock("serve").lock_file, thread_local=False)
        self._stopped = threading.Event()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        """Links always carry the public prefix, and it is optional in requests, so a proxy may strip it or not."""
        link = stored_link(self.workspace.paths, self._settings)
        urls = [link.browser_url, link.backend_url] if link else []
        mount = mount_of(self.workspace.paths, self._settings)
        prefixes = [*(unquote(urlsplit(url).path, "latin-1") for url in urls), mount]
        path = environ["PATH_INFO"]
        found = max((prefix for prefix in prefixes if f"{path}/".startswith(f"{prefix}/")), key=len, default="")
        environ["PATH_INFO"] = path.removeprefix(found) or "/"
        environ["SCRIPT_NAME"] = next(prefix for prefix in prefixes if prefix.endswith(mount))
        return (self.protocol if environ["PATH_INFO"] in CALLS else self._app)(environ, start_response)

    def claim(self) -> None:
        try:
            self._lock.acquire(timeout=1)
        except Timeout:
            raise ReidError(f"A backend is running already for {self.workspace.paths.root}.") from None

    def start_timer(self) -> None:
        assert self._redis is not None
        arguments = self.backend, Queues(self.workspace.paths, self._redis), self._settings.sync_seconds, self._stopped
        threading.Thread(target=keep_time, args=arguments, daemon=True).start()

    def note_address(self, port: int) -> None:
        mount = mount_of(self.workspace.paths, self._settings)
        self.workspace.state.backend_address = Address(self._settings.host, port, mount)

    def stop(self) -> None:
        self._stopped.set()
        self._lock.release()


class Host:
    """The WSGI app for a folder of workspaces. One that is added or removed there needs no restart."""

    def __init__(self, settings: Settings, redis: Redis, port: int) -> None:
        self._settings, self._redis, self._port = settings, redis, port
        self._sites: dict[str, Site] = {}

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        named = re.search("/w/([0-9a-f]+)(/|$)", environ["PATH_INFO"])
        if named and (site := self._sites.get(named[1])):
            return site(environ, start_response)
        body, status, headers = (HEALTHY, 200, {}) if environ["PATH_INFO"] == "/health" else NO_SECRET
        return Response(json.dumps(body), status, headers, "application/json")(environ, start_response)

    def watch(self) -> NoReturn:
        while True:
            try:
                self._look()
            except (ReidError, OSError) as error:
                warn_once(str(error))
            time.sleep(_LOOK_EVERY_SECONDS)

    def _look(self) -> None:
        served = served_workspaces(self._settings)
        for key, site in list(self._sites.items()):
            paths = site.workspace.paths
            if served.get(key) != paths or served[key].stamp != paths.stamp:
                self._sites.pop(key).stop()
        for key in served.keys() - self._sites.keys():
            try:
                self._open(served[key])
            except Exception as error:
                warn_once(f"{served[key].root} is not served. {describe(error)}")

    def _open(self, paths: Paths) -> None:
        workspace = Workspace(paths)
        site = Site(workspace, workspace.settings(self._settings), self._redis)
        site.note_address(self._port)
        site.claim()
        paths.note_name(paths.root.name)
        site.start_timer()
        self._sites[paths.id] = site
        _log.info("Serving %s under %s.", paths.root, mount_of(paths, self._settings))


def start_serving(app: WSGIApplication, host: str, port: int) -> None:
    """Serve from background threads, which end with the process."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ReidError(f"Could not listen on {host}:{port}: {error.strerror}. Give another --port.") from None
    # Each annotator's browser holds six connections for signed pictures.
    limits = {"threads": 16, "connection_limit": 500, "max_request_body_size": MOST_BODY_BYTES}
    server = create_server(app, sockets=[listener], asyncore_use_poll=True, **limits)
    threading.Thread(target=server.run, daemon=True).start()
