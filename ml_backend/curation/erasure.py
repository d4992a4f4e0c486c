"""Forgetting crops and identities. What is still to be done is stored, so an interrupted erasure is finished."""

import time

from filelock import FileLock
from pydantic import BaseModel

from ml_backend.core.identities.answers import Verdict, Weight
from ml_backend.core.identities.labels import Labels
from ml_backend.curation.history import Action
from ml_backend.errors import ReidError
from ml_backend.labelling.session import Session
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


def forget(session: Session, chosen: set[int], people: set[int], author: str) -> None:
    workspace = session.workspace
    with workspace.paths.advancing():
        with workspace.database.transaction():
            with session.current():
                crops, identities = _check(session.labels, chosen, people)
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
        erase_files(session)


def crops_of(labels: Labels, people: set[int]) -> set[int]:
    """With the unsettled crops that someone took for one of them."""
    disputed = {c for c in labels.unsettled if any(labels.meaning(a)[1] in people for a in labels.standing(c))}
    return disputed.union(*(labels.members.get(person, ()) for person in people))


def _check(labels: Labels, chosen: set[int], people: set[int]) -> tuple[list[int], set[int]]:
    """The crops, and every number that has no other: merged ones, and those that the crops once had."""
    people = set(map(labels.merges.current, people))
    if labels.erased[list(chosen)].any() or not crops_of(labels, people) <= chosen:
        raise ReidError("The labels have changed meanwhile, so nothing was erased. Run this again.")
    once = set(map(labels.merges.current, labels.numbers_ever_given(chosen)))
    people |= {number for number in once if crops_of(labels, {number}) <= chosen}
    return sorted(chosen), {number for person in people for number in labels.merges.group(person)}


def erase_files(session: Session) -> None:
    """The pictures, their decoded pixels, their embeddings, and every model but the one in use."""
    workspace, paths = session.workspace, session.workspace.paths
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
    with session.current() as loop:
        if loop and published:
            version = paths.version(published.model)
            version.blank(loop.labels.erased)
            workspace.publish(published.model, loop.refit(version.features()), workspace.log.changes())
            paths.index(published.index).unlink(missing_ok=True)
    workspace.models.allow_retry()
    erasure.files_on_disk = []
    erasure.save(workspace)
    workspace.database.drop_old_pages()
