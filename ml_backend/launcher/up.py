"""Starting everything, connecting it, and watching over it."""

import os
import sys
import time
from collections.abc import Callable
from typing import NoReturn

from filelock import Timeout

from ml_backend.errors import ReidError
from ml_backend.jobs.queues import Listing, QueueName, Queues, connect_redis, is_reachable, redis_at
from ml_backend.labelstudio.connecting import Wishes, connect_project
from ml_backend.labelstudio.link import Link, given_token, server_url, stored_link
from ml_backend.labelstudio.server import LabelStudioError, Server, is_healthy
from ml_backend.launcher.private_label_studio import Login, install, private_label_studio, read_login
from ml_backend.launcher.private_redis import private_redis
from ml_backend.launcher.processes import Child, Children, exit_on_signals, free_port
from ml_backend.progress import Progress
from ml_backend.settings import Settings
from ml_backend.workspace.builds import Build
from ml_backend.workspace.files import write_secret
from ml_backend.workspace.models import ModelState
from ml_backend.workspace.questions import State
from ml_backend.workspace.workspace import Workspace


class Launcher:
    def __init__(self, workspace: Workspace, settings: Settings, tell: Callable[[str], None]) -> None:
        self._workspace, self._paths, self._settings, self._tell = workspace, workspace.paths, settings, tell
        self._children = Children(tell)
        self._running, self._ready = self._paths.lock("up"), self._paths.lock("ready")

    def __enter__(self) -> "Launcher":
        try:
            self._running.acquire(timeout=1)
        except Timeout:
            raise ReidError(f"`reid up` is running already for {self._paths.root}. Try `reid login`.") from None
        exit_on_signals()
        return self

    def __exit__(self, *_: object) -> None:
        self._ready.release()
        self._children.stop()
        self._paths.private("redis-url").unlink(missing_ok=True)
        self._running.release()

    def start(self, progress: Progress) -> tuple[Link, Login | None]:
        """Returns once there is a task to label. The login is that of the private server."""
        settings, earlier = self._settings, stored_link(self._paths, self._settings)
        began = time.time()
        _, last_port, _ = self._workspace.state.backend_address or (None, None, None)
        port, login = settings.port or free_port(last_port), None
        backend_url = settings.address_of_backend(port)
        if url := server_url(settings):
            server = Server(url, given_token(settings, earlier))
            server.projects()
            self._tell(server.describe_version())
        else:
            self._refuse_to_leave(earlier)
            python = install(settings.label_studio_env, self._tell)
            child, login = private_label_studio(self._paths, python, backend_url)
            self._children.start(child)
            server = Server(login.url, login.token)
        self._tell("Starting the servers. The first start also embeds the pool.")
        queues, redis_url = self._start_redis()
        self._start_backend(redis_url, port)
        self._children.wait_until(lambda: is_healthy(backend_url), "the backend", 120)
        self._children.wait_until(lambda: login is None or is_healthy(server.url), "Label Studio", 600)
        try:
            gateway = bool(login) and not (settings.public_url or (earlier and earlier.public_url))
            wishes = Wishes(backend_url, public_url=settings.public_url, images=settings.images, gateway=gateway)
            link = connect_project(self._workspace, server, earlier, wishes, _quiet, progress)
        except LabelStudioError as error:
            if login and error.status == 401:
                raise ReidError(
                    f"The private Label Studio refused its token. If {login.email} has reset it, put the new one "
                    f"in {self._paths.private('login.json')}."
                ) from error
            raise
        self._workspace.state.sync_error = None
        queues.advance(Listing.RECENT)
        self._children.wait_until(lambda: self._has_queue(began, progress), "the first tasks", float("inf"))
        self._ready.acquire()
        return link, login

    def watch(self) -> NoReturn:
        told = {model.number for model in self._workspace.models.all() if model.ended_at}
        while True:
            time.sleep(1)
            self._children.restart_the_dead()
            for model in self._workspace.models.all():
                if model.ended_at and model.number not in told:
                    told.add(model.number)
                    self._tell(f"Model {model.name}: {model.state}. {model.note or ''}".strip())

    def _refuse_to_leave(self, earlier: Link | None) -> None:
        login = read_login(self._paths)
        if earlier and not (login and (login.token == earlier.token or login.url == earlier.url)):
            raise ReidError(
                f"This workspace is connected to {earlier.url}. Set LABEL_STUDIO_URL to that to carry on there, "
                f"or delete {self._paths.private('link.json')} to move to a private server."
            )

    def _start_redis(self) -> tuple[Queues, str]:
        if self._settings.redis_url:
            url = self._settings.redis_url.get_secret_value()
            connect_redis(self._settings, None, check=True)
        else:
            child, url = private_redis(self._paths)
            self._children.start(child)
            self._children.wait_until(lambda: is_reachable(redis_at(url)), "Redis", 30)
        write_secret(self._paths.private("redis-url"), url)
        return Queues(self._paths, redis_at(url)), url

    def _start_backend(self, redis_url: str, port: int) -> None:
        settings = self._settings
        # Before any worker starts, or it could act on the last run's settings.
        self._workspace.remember(settings)
        self._workspace.models.allow_retry()
        environment = {**os.environ, "REID_WORKSPACE": str(self._paths.root), "REDIS_URL": redis_url}
        environment.pop("REID_WORKSPACES", None)
        # Threads that share a core with Label Studio hold up all the others.
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        threads = {"OMP_NUM_THREADS": str(max(1, cores - 1))}
        for name, arguments, extra in (
            ("backend", ["serve", "--host", settings.host, "--port", str(port)], {"OMP_NUM_THREADS": "1"}),
            ("light-worker", ["worker", "--queue", QueueName.LIGHT], threads),
            ("heavy-worker", ["worker", "--queue", QueueName.HEAVY], threads),
        ):
            command = [sys.executable, "-m", "ml_backend", *arguments]
            log = self._paths.private("logs") / f"{name}.log"
            self._children.start(Child(f"The {name}", command, extra | environment, log))

    def _has_queue(self, began: float, progress: Progress) -> bool:
        workspace = self._workspace
        if error := workspace.state.sync_error:
            raise ReidError(error)
        if workspace.state.published:
            return bool(workspace.questions.count(State.OPEN) or workspace.state.stopped)
        for model in workspace.models.all()[-1:]:
            if model.state == ModelState.FAILED and model.requested_at > began:
                raise ReidError(str(model.note))
            if step := Build(self._paths, model.name).progress():
                progress(*step)
        return False


def _quiet(_: str) -> None:
    pass
