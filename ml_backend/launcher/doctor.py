"""Checking the whole chain. Each check says what it found, or raises an error that names the fix."""

import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum

from ml_backend.curation.status import read_progress
from ml_backend.errors import ReidError, describe
from ml_backend.jobs.presence import Presence, present_workers
from ml_backend.jobs.queues import QueueName, connect_redis, reaching_redis
from ml_backend.labelling.mending import index_of
from ml_backend.labelstudio.checks import ProjectChecks
from ml_backend.labelstudio.link import read_link, require_link
from ml_backend.labelstudio.server import fetch
from ml_backend.settings import Settings
from ml_backend.workspace.damage import RESTORE, DamagedFileError, lost_crop
from ml_backend.workspace.workspace import Workspace

_SPARE_BYTES = 500_000_000
_SECRET_FILES = ("backend-secret", "picture-key", "link.json", "login.json", "redis-url", "redis.conf")


class Result(StrEnum):
    OK = "ok"
    FAULT = "fault"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Finding:
    check: str
    result: Result
    detail: str


class Doctor:
    def __init__(self, workspace: Workspace, settings: Settings) -> None:
        self._workspace, self._paths, self._settings = workspace, workspace.paths, settings
        self._workers: list[Presence] = []

    def examine(self) -> Iterator[Finding]:
        passed: set[str] = set()
        for name, check, *needs in self._checks():
            if failed := [need for need in needs if need not in passed]:
                yield Finding(name, Result.SKIPPED, f"Mend “{failed[0]}” first.")
                continue
            try:
                detail = check()
            except (ReidError, OSError, sqlite3.DatabaseError) as error:
                yield Finding(name, Result.FAULT, describe(error))
            else:
                passed.add(name)
                yield Finding(name, Result.OK, detail)

    def _checks(self) -> Iterator[tuple[str, Callable[[], str], *tuple[str, ...]]]:
        """Each with the checks that it builds on."""
        yield "database", self._database
        yield "disk", self._disk
        yield "secrets", self._secrets
        yield "crops", self._crops
        yield "model", self._model
        yield "link", self._link
        link = None
        with suppress(ReidError):
            link = read_link(self._paths, self._settings)
        if link:
            project = ProjectChecks(self._workspace, link)
            yield "backend", self._backend
            yield "token", project.token
            yield "version", project.version, "token"
            yield "project", project.project, "token"
            yield "config", project.config, "token", "project"
            yield "sampling", project.sampling, "token", "project"
            yield "live mode", project.live_mode, "token", "project", "backend"
            yield "webhook", project.webhook, "token", "project", "backend"
            yield "thumbnail", project.thumbnail, "token", "project"
        yield "redis", self._redis
        yield "workers", self._both_kinds_of_worker, "redis"
        yield "device", self._device
        yield "jobs", self._jobs

    def _database(self) -> str:
        if self._workspace.database.value("PRAGMA quick_check") != "ok":
            raise DamagedFileError(self._paths.database, RESTORE)
        return f"Format {self._paths.format}, and sound."

    def _disk(self) -> str:
        free, models = shutil.disk_usage(self._paths.root).free, self._paths.version("").folder
        sizes = [sum(file.stat().st_size for file in folder.iterdir()) for folder in models.glob("v*")]
        # A model's shards take up to twice its size until it is published.
        needed = _SPARE_BYTES + 3 * max(sizes, default=0)
        if free < needed:
            raise ReidError(
                f"{free / 1e9:.1f} GB is free, and the next model needs {needed / 1e9:.1f} GB. "
                "Free some, or lower REID_KEEP_MODELS."
            )
        return f"{free / 1e9:,.1f} GB is free."

    def _secrets(self) -> str:
        for path in map(self._paths.private, ("", *_SECRET_FILES)):
            if path.exists() and path.stat().st_mode & 0o077:
                raise ReidError(f"Others can read {path}. Run `chmod go-rwx` on it.")
        return "Only their owner can read them."

    def _model(self) -> str:
        if (published := self._workspace.state.published) is None:
            raise ReidError("There is none yet, so the queue is empty. Wait for the heavy worker, or run `reid train`.")
        self._paths.version(published.model).check()
        index_of(self._workspace, published, self._workspace.settings(self._settings).plan())
        return f"{published.model} loads."

    def _crops(self) -> str:
        crops = self._workspace.crops
        if lost := crops.lost():
            crop = min(lost)
            first = lost_crop(self._paths.crops / crops.file_of(crop), crop, crops.sources_of(crop)[0].path)
            raise ReidError(f"{len(lost):,} of their files cannot be read. {first}")
        return "Every file can be read."

    def _link(self) -> str:
        link = require_link(self._paths, self._settings)
        return f"Project {link.project} at {link.url}."

    def _backend(self) -> str:
        url = require_link(self._paths, self._settings).backend_url
        if not self._paths.is_locked("serve"):
            raise ReidError("No backend serves this workspace. Start `reid serve` or `reid up`.")
        if fetch(f"{url}/metrics", self._workspace.keys.backend_secret()) is None:
            raise ReidError(f"This workspace's backend does not answer at {url}. Run `reid connect` with its address.")
        return f"It answers at {url}."

    def _redis(self) -> str:
        with reaching_redis():
            everyone = present_workers(connect_redis(self._settings, self._paths))
        self._workers = [worker for worker in everyone if self._paths.id in worker.serves]
        return "It answers."

    def _both_kinds_of_worker(self) -> str:
        counts = {name: sum(worker.queue == name for worker in self._workers) for name in QueueName}
        if missing := [name for name, count in counts.items() if not count]:
            option = f" --queue {missing[0]}" if len(missing) == 1 else ""
            raise ReidError(f"No {' or '.join(missing)} worker uses this Redis. Start `reid worker{option}`.")
        return " and ".join(f"{count} {name}" for name, count in counts.items()) + "."

    def _device(self) -> str:
        if devices := sorted({f"{worker.device} on {worker.host}" for worker in self._workers if worker.device}):
            return ", ".join(devices) + "."
        from ml_backend.model.presets import describe_device

        return f"{describe_device(self._settings.device)} on this machine."

    def _jobs(self) -> str:
        for job in read_progress(self._workspace)["jobs"]["failed"]:
            retry = "`reid sync`" if job["kind"] == "sync" else "`reid train`"
            raise ReidError(f"The last {job['kind']} failed. {job['error']} {retry} tries again now.")
        return "None has failed."
