"""The record of model versions: asked for, published, rejected, failed or deleted."""

import time
from dataclasses import dataclass
from enum import StrEnum

from ml_backend.workspace.database import Database
from ml_backend.workspace.state import WorkspaceState

_RETRY_SECONDS = 300


class ModelState(StrEnum):
    BUILDING = "building"
    PUBLISHED = "published"
    REJECTED = "rejected"
    FAILED = "failed"
    DELETED = "deleted"


@dataclass(frozen=True)
class ModelRecord:
    number: int
    state: str
    trains: bool  # or else it only embeds
    changes: int  # of the log, when its snapshot was taken
    requested_at: float
    ended_at: float | None
    note: str | None

    @property
    def name(self) -> str:
        return f"v{self.number}"


class ModelStore:
    def __init__(self, database: Database, state: WorkspaceState) -> None:
        self._database, self._state = database, state

    def all(self) -> list[ModelRecord]:
        return [ModelRecord(*row) for row in self._database.rows("SELECT * FROM models ORDER BY number")]

    def building(self) -> ModelRecord | None:
        return next((model for model in self.all() if model.state == ModelState.BUILDING), None)

    def request(self, *, trains: bool, changes: int) -> ModelRecord:
        [row] = self._database.rows(
            "INSERT INTO models VALUES ((SELECT count(*) FROM models), ?, ?, ?, ?, NULL, NULL) RETURNING *",
            ModelState.BUILDING,
            trains,
            changes,
            time.time(),
        )
        return ModelRecord(*row)

    def end(self, model: ModelRecord, state: ModelState, note: str | None = None) -> None:
        self._database.rows(
            "UPDATE models SET state = ?, ended_at = ?, note = ? WHERE number = ?",
            state,
            time.time(),
            note,
            model.number,
        )
        if state is ModelState.FAILED and model.trains:
            self._state.training_requested = True
        if state is ModelState.FAILED:
            self._state.checked_model = None
        self._state.retry_after = time.time() + _RETRY_SECONDS if state is ModelState.FAILED else 0

    def mark_deleted(self, model: ModelRecord, note: str) -> None:
        self._database.rows(
            "UPDATE models SET state = ?, ended_at = coalesce(ended_at, ?), note = ? WHERE number = ?",
            ModelState.DELETED,
            time.time(),
            note,
            model.number,
        )

    def may_retry(self) -> bool:
        """A failure is likely to repeat, so the next try waits a while, or until someone asks."""
        return time.time() >= self._state.retry_after

    def allow_retry(self) -> None:
        self._state.retry_after, self._state.checked_model = 0, None

    def request_training(self) -> None:
        self._state.training_requested = True
        self.allow_retry()
