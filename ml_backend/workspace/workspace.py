"""One open workspace: its stores, and which model and index are in use."""

import shutil
from pathlib import Path
from typing import Self

from ml_backend.core.identities.labels import Labels
from ml_backend.core.retrieval.index import Index
from ml_backend.errors import ReidError
from ml_backend.settings import SHARED, Settings
from ml_backend.workspace.builds import Build
from ml_backend.workspace.crops import CropStore
from ml_backend.workspace.curve import Curve, Point
from ml_backend.workspace.damage import RESTORE
from ml_backend.workspace.database import Database
from ml_backend.workspace.identities import IdentityStore
from ml_backend.workspace.keys import Keys
from ml_backend.workspace.log import Log
from ml_backend.workspace.migrations import migrate
from ml_backend.workspace.models import ModelState, ModelStore
from ml_backend.workspace.paths import START, Paths
from ml_backend.workspace.places import PlaceStore
from ml_backend.workspace.questions import QuestionStore
from ml_backend.workspace.shown import ShownStore
from ml_backend.workspace.state import Published, WorkspaceState
from ml_backend.workspace.tracks import TrackStore
from ml_backend.workspace.versions import save_index


def _refuse_a_lost_database(paths: Paths) -> None:
    """SQLite would take a missing or empty file for a new database, and give out the identity numbers again."""
    has_had_one = paths.crops.exists() or paths.index(0).parent.exists()
    if has_had_one and not (paths.database.exists() and paths.database.stat().st_size):
        raise ReidError(f"{paths.database} is missing or empty, so this workspace's answers are not here. {RESTORE}")


class Workspace:
    def __init__(self, paths: Paths) -> None:
        self.paths = paths
        _refuse_a_lost_database(paths)
        self.database = Database(paths.database)
        migrate(self.database, paths)
        self.database.create_missing_tables()
        self.state = WorkspaceState(self.database)
        self.keys = Keys(paths)
        self.crops = CropStore(self.database, paths)
        self.tracks = TrackStore(self.database)
        self.places = PlaceStore(self.database)
        self.log = Log(self.database)
        self.questions = QuestionStore(self.database, self.state, self.log)
        self.shown = ShownStore(self.database)
        self.identities = IdentityStore(self.database, self.log)
        self.curve = Curve(self.database)
        self.models = ModelStore(self.database, self.state)

    @classmethod
    def open(cls, folder: Path) -> Self:
        return cls(Paths.existing(folder))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def labels(self) -> Labels:
        # The log first: a crop that it names is then surely in the pool.
        entries = self.log.since(0)
        crops = len(self.crops)
        return Labels(crops, (entry.statement() for entry in entries), self.tracks.load(crops))

    def publish(self, model: str, index: Index, changes: int, point: Point | None = None) -> None:
        before = self.state.published
        number = before.index + 1 if before else 0
        save_index(index, self.paths.index(number))
        self.state.published = Published(model=model, index=number, changes=changes)
        if point:
            self.curve.add(point)
        # The one before stays, for a process that is about to load it.
        self.paths.index(number - 2).unlink(missing_ok=True)

    def delete_models(self, note: str, *, but: str | None) -> None:
        for model in self.models.all():
            if model.name != but and model.state != ModelState.DELETED:
                self.models.mark_deleted(model, note)
        shutil.rmtree(self.paths.version(START).folder, ignore_errors=True)
        self.sweep_models()

    def prune_models(self, keep: int) -> None:
        """All but the one in use and the newest published ones. Not while a job may start from one."""
        published, models = self.state.published, self.models.all()
        if published and not self.models.building():
            others = [m for m in models if m.state == ModelState.PUBLISHED and m.name != published.model]
            for model in others[: max(0, len(others) - keep + 1)]:
                self.models.mark_deleted(model, f"Only {keep} models are kept.")

    def sweep_models(self) -> None:
        """Remove what no model needs, and what killed jobs left. A job that was running may have written more since."""
        for model in self.models.all():
            job = Build(self.paths, model.name)
            if model.state != ModelState.BUILDING:
                job.clear()
            if model.state not in (ModelState.BUILDING, ModelState.PUBLISHED):
                for name in (model.name, f".partial-{model.name}"):
                    shutil.rmtree(self.paths.version(name).folder, ignore_errors=True)
        for path in self.paths.index(0).parent.glob(".partial-*"):
            path.unlink()

    def remember(self, settings: Settings) -> None:
        self.state.settings = settings.model_dump(mode="json", include=SHARED, exclude_unset=True)

    def settings(self, given: Settings) -> Settings:
        """What the backend last ran with, under what this process was given.

        Otherwise `reid sync` in another terminal would forget the budget.
        """
        return Settings(**{**self.state.settings, **given.model_dump(exclude_unset=True)})
