"""Forgetting crops and identities. What is still to be done is stored, so an interrupted erasure is finished."""

import time
from collections.abc import Collection

from filelock import FileLock
from pydantic import BaseModel

from ml_backend.core.answers import Verdict, Weight
from ml_backend.workspace.history import Action
from ml_backend.workspace.live import LiveLoop
from ml_backend.workspace.log import Entry
from ml_backend.workspace.workspace import Workspace

# The replacement starts from ImageNet weights, so it gets the training of up to this many rounds.
_MOST_ROUNDS = 10


class Erasure(BaseModel):
    """Each field is emptied once its part is done."""

    files_on_disk: list[str] = []
    files_in_project: list[str] = []
    identities_in_project: list[int] = []
    rounds_to_retrain: int = 0

    @classmethod
    def of(cls, workspace: Workspace) -> "Erasure":
        return cls(**(workspace.database.get("erasure") or {}))

    def save(self, workspace: Workspace) -> None:
        workspace.database.put("erasure", self.model_dump())


def forget(live: LiveLoop, crops: Collection[int], identities: set[int], author: str) -> None:
    workspace = live.workspace
    with workspace.paths.lock("advance"):
        with workspace.database.transaction():
            erasure, files = Erasure.of(workspace), workspace.crops.files()
            erasure.files_on_disk += [files[crop] for crop in crops]
            erasure.files_in_project += [files[crop] for crop in crops]
            erasure.identities_in_project += identities
            erasure.save(workspace)
            number, now = workspace.log.last_seq() + 1, time.time()
            workspace.log.blank(crops, identities)
            workspace.identities.forget(identities)
            workspace.crops.erase(crops)
            for crop in crops:
                workspace.log.append(
                    Entry(
                        crop,
                        Verdict.ERASED,
                        weight=Weight.RULING,
                        correction=number,
                        action=Action.FORGET,
                        author=author,
                        given_at=now,
                    )
                )
        erase_files(live)


def erase_files(live: LiveLoop) -> None:
    """The pictures, their decoded pixels, their embeddings, and every model but the one in use."""
    workspace, paths = live.workspace, live.workspace.paths
    erasure = Erasure.of(workspace)
    if not erasure.files_on_disk:
        return
    published = workspace.published()
    if published:
        erasure.rounds_to_retrain = min(_MOST_ROUNDS, max(1, paths.version(published.model).card().rounds))
    workspace.delete_models("It had seen a forgotten crop.", but=published.model if published else None)
    for file in erasure.files_on_disk:
        (paths.crops / file).unlink(missing_ok=True)
    paths.audit_report.unlink(missing_ok=True)
    with FileLock(paths.pixels / "lock"):
        for path in paths.pixels.glob("*.rgb"):
            path.unlink()
    with live.current() as loop:
        if loop and published:
            version = paths.version(published.model)
            version.blank(loop.labels.erased)
            workspace.publish(published.model, loop.refit(version.features()), workspace.log.changes())
            paths.index(published.index).unlink(missing_ok=True)
    workspace.models.allow_retry()
    erasure.files_on_disk = []
    erasure.save(workspace)
    workspace.database.drop_old_pages()
