"""The files through which a heavy job and the rest of the backend talk."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from ml_backend.workspace.damage import TRAIN_AGAIN, reading
from ml_backend.workspace.files import replacing
from ml_backend.workspace.paths import Paths
from ml_backend.workspace.versions import ModelVersion, Snapshot


@dataclass(frozen=True)
class Build:
    paths: Paths
    name: str

    @property
    def version(self) -> ModelVersion:
        return self.paths.version(self.name)

    def lock(self) -> FileLock:
        """Held while the job runs."""
        return self.paths.lock(f"build-{self.name}")

    def is_running(self) -> bool:
        return self.paths.is_locked(f"build-{self.name}")

    def is_waiting(self) -> bool:
        return self._file("snapshot").exists() and not self.version.folder.exists() and not self.error()

    def is_withdrawn(self) -> bool:
        return not self._file("snapshot").exists()

    def start(self, snapshot: Snapshot) -> None:
        self.paths.job(self.name).mkdir(parents=True, exist_ok=True)
        self._write("snapshot", snapshot.model_dump())

    def snapshot(self) -> Snapshot:
        with reading(self._file("snapshot"), TRAIN_AGAIN) as path:
            return Snapshot.model_validate_json(path.read_bytes())

    @property
    def work(self) -> Path:
        """Checkpoints and shards."""
        return self.paths.job(self.name) / "work"

    def count_attempt(self) -> int:
        """Attempts in a row, this one included, that began from the same checkpoint or shard."""
        saved = [path for kind in ("*.safetensors", "*.npz") for path in self.work.glob(kind)]
        reached = max((path.stat().st_mtime_ns for path in saved), default=0)
        attempts, reached_before = self._read("attempts") or (0, 0)
        attempts = attempts + 1 if reached == reached_before else 1
        self._write("attempts", [attempts, reached])
        return int(attempts)

    def report(self, what: str, done: int, total: int) -> None:
        self._write("progress", [what, done, total])

    def progress(self) -> tuple[str, int, int] | None:
        return tuple(self._read("progress") or ()) or None

    def fail(self, message: str) -> None:
        self._write("error", message)

    def error(self) -> str | None:
        error: str | None = self._read("error")
        return error

    def clear(self) -> None:
        shutil.rmtree(self.paths.job(self.name), ignore_errors=True)

    def _file(self, kind: str) -> Path:
        return self.paths.job(self.name) / f"{kind}.json"

    def _write(self, kind: str, value: object) -> None:
        with replacing(self._file(kind)) as file:
            file.write(json.dumps(value).encode())

    def _read(self, kind: str) -> Any:
        try:
            return json.loads(self._file(kind).read_bytes())
        except (FileNotFoundError, ValueError):
            return None
