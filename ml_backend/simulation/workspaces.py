"""The workspaces that a simulation runs in. They are like any other, but their crops stay where they are."""

import os
import shutil
from pathlib import Path

from ml_backend.core.arrays import NO_CAMERA
from ml_backend.labelling.building import run_build
from ml_backend.labelling.retraining import Retraining
from ml_backend.labelling.session import Session
from ml_backend.progress import Progress
from ml_backend.settings import Settings
from ml_backend.simulation.splits import Split
from ml_backend.workspace.paths import Paths
from ml_backend.workspace.workspace import Workspace


def prepare_start(folder: Path, pool: Split, settings: Settings, progress: Progress) -> None:
    """A workspace with the pool and its first model, which every run begins from."""
    with Workspace(Paths.created(folder)) as workspace:
        if not len(workspace.crops):
            cameras = [None if camera == NO_CAMERA else camera for camera in pool.cameras.tolist()]
            rows = [(crop, str(crop), str(image.resolve()), cameras[crop]) for crop, image in enumerate(pool.images)]
            workspace.database.many("INSERT INTO crops (id, digest, file, camera) VALUES (?, ?, ?, ?)", rows)
        if not workspace.state.published:
            workspace.models.allow_retry()
            retrain(Session(workspace, settings.plan()), settings, progress)


def copy_workspace(source: Path, destination: Path) -> Workspace:
    """Only the database is ever changed in place, so the other files are linked."""
    shutil.rmtree(destination, ignore_errors=True)
    shutil.copytree(source, destination, copy_function=os.link, ignore=shutil.ignore_patterns("reid.sqlite*", "lock*"))
    shutil.copyfile(Paths(source).database, Paths(destination).database)
    return Workspace.open(destination)


def retrain(session: Session, settings: Settings, progress: Progress, *, may_go_on: bool = False) -> tuple[int, int]:
    """As a worker would, but at once. Returns the steps trained, and how many rounds' worth they are."""
    retraining, trained = Retraining(session, settings), (0, 0)
    retraining.collect()
    if job := retraining.schedule(may_train=True, may_go_on=may_go_on):
        run_build(job, settings, progress)
        trained = job.version.card().steps, job.snapshot().rounds
        retraining.collect()
    return trained
