"""Where things lie in a workspace. Heavy jobs use this and never the database."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field

from ml_backend.datasets.files import WORKSPACE_MARKER
from ml_backend.errors import ReidError
from ml_backend.workspace.damage import RESTORE, DamagedFileError, reading
from ml_backend.workspace.files import replacing
from ml_backend.workspace.versions import ModelVersion

FORMAT = 2
# An imported model, which the first version is made from.
START = "start"
_MARKER_AGAIN = "Copy that file from any backup of this workspace, which is a zip, or run `reid restore` on one."


class _Marks(BaseModel):
    format: int = Field(ge=1)
    id: str = Field(pattern="^[0-9a-f]+$")


@dataclass(frozen=True)
class Paths:
    root: Path

    @classmethod
    def existing(cls, folder: Path) -> "Paths":
        paths = cls(folder.expanduser().resolve())
        if not paths.marker.is_file():
            paths._refuse_a_lost_marker()
            raise ReidError(
                f"There is no workspace at {paths.root}. Make one with `reid import PATH`, "
                "or name yours with --workspace."
            )
        if paths.format > FORMAT:
            raise ReidError(
                f"{paths.root} has workspace format {paths.format}, and this release reads up to format {FORMAT}. "
                "Upgrade label-studio-reid."
            )
        return paths

    @classmethod
    def reserved(cls, folder: Path) -> "Paths":
        """A workspace, or a folder that is ready to become one."""
        paths = cls(folder.expanduser().resolve())
        if not paths.marker.exists():
            paths._refuse_a_lost_marker()
            if any(paths.root.glob("[!.]*")):
                raise ReidError(f"{paths.root} holds other files. Give a new or empty folder as the workspace.")
            # It holds pictures of people.
            paths.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        return paths

    @classmethod
    def created(cls, folder: Path) -> "Paths":
        paths = cls.reserved(folder)
        if not paths.marker.exists():
            paths.mark(secrets.token_hex(6))
        return cls.existing(folder)

    def _refuse_a_lost_marker(self) -> None:
        if self.database.exists():
            raise DamagedFileError(self.marker, _MARKER_AGAIN)

    def mark(self, workspace_id: str) -> None:
        with replacing(self.marker) as file:
            file.write(json.dumps({"format": FORMAT, "id": workspace_id}).encode())
        for cached in ("_marks", "stamp"):
            vars(self).pop(cached, None)

    @cached_property
    def _marks(self) -> _Marks:
        with reading(self.marker, _MARKER_AGAIN):
            return _Marks.model_validate_json(self.marker.read_bytes())

    @property
    def id(self) -> str:
        return self._marks.id

    @property
    def format(self) -> int:
        return self._marks.format

    @cached_property
    def stamp(self) -> int:
        """A copy's is later than its original's, also when it takes that one's place."""
        return self.marker.stat().st_ctime_ns

    @property
    def marker(self) -> Path:
        return self.root / WORKSPACE_MARKER

    @property
    def database(self) -> Path:
        return self.root / "reid.sqlite"

    def _part(self, name: str) -> Path:
        """A job can outlast a move of its workspace, and must not write where that was."""
        if not self.marker.exists():
            self._refuse_a_lost_marker()
            raise ReidError(f"The workspace at {self.root} was moved or deleted.")
        return self.root / name

    @property
    def images(self) -> Path:
        """The only folder that Label Studio needs to see."""
        return self._part("images")

    @property
    def crops(self) -> Path:
        return self.images / "crops"

    @property
    def pixels(self) -> Path:
        return self._part("cache")

    @property
    def detections(self) -> Path:
        """Hidden, so that a dry run can keep its detections for the import that makes the workspace."""
        return self.root / ".detections"

    @property
    def audit_report(self) -> Path:
        return self._part("audit.html")

    @property
    def erasure_sheet(self) -> Path:
        return self._part("to-forget.png")

    def version(self, name: str) -> ModelVersion:
        return ModelVersion(self._part("models") / name)

    def job(self, name: str) -> Path:
        return self._part("jobs") / name

    def index(self, number: int) -> Path:
        return self._part("indexes") / f"{number}.npz"

    def private(self, name: str) -> Path:
        """A place for secrets and logs, closed to other users."""
        folder = self._part("private")
        folder.mkdir(mode=0o700, exist_ok=True)
        return folder / name

    def restored_up_to(self) -> int | None:
        """In a restored workspace that is not connected again yet: the highest identity number in its backup."""
        with reading(self.private("restored"), RESTORE) as path:
            return int(path.read_bytes()) if path.exists() else None

    def note_name(self, name: str) -> None:
        with replacing(self._part("locks") / "served-as") as file:
            file.write(os.fsencode(name))

    def has_noted_name(self) -> bool:
        """A copy does not, since it holds its original's."""
        noted = self._part("locks") / "served-as"
        return noted.exists() and noted.read_bytes() == os.fsencode(self.root.name)

    def lock(self, name: str) -> FileLock:
        """The system frees it if its holder dies."""
        return FileLock(self._part("locks") / name)

    @contextmanager
    def advancing(self, patience: float = -1) -> Iterator[None]:
        """Held for whatever pushes, lists or publishes. A busy worker cannot take it twice while another waits."""
        with self.lock("next-to-advance").acquire(timeout=patience):
            lock = self.lock("advance")
            lock.acquire(timeout=patience)
        try:
            yield
        finally:
            lock.release()

    def handling_pictures(self) -> FileLock:
        """Imports, exports, backups and erasures take turns. It is taken before `advancing`."""
        return self.lock("pictures")

    def is_locked(self, name: str) -> bool:
        try:
            with self.lock(name).acquire(timeout=0):
                return False
        except Timeout:
            return True
