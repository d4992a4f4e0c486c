"""Waiting for models, on behalf of the commands that need one."""

import time
from collections.abc import Callable
from contextlib import suppress

from ml_backend.cli.console import progress_bars, say
from ml_backend.errors import ReidError
from ml_backend.jobs.queues import running_queues
from ml_backend.labelling.building import run_build
from ml_backend.settings import Settings
from ml_backend.workspace.models import ModelRecord, ModelState
from ml_backend.workspace.workspace import Workspace


def with_crops(settings: Settings) -> Workspace:
    opened = Workspace.open(settings.workspace)
    if not len(opened.crops):
        raise ReidError(f"The pool in {opened.paths.root} is empty. Run `reid import PATH` first.")
    return opened


def build_until(
    is_done: Callable[[list[ModelRecord]], bool], workspace: Workspace, settings: Settings, *, may_train: bool = True
) -> list[ModelRecord]:
    """A worker builds if Redis is in use; otherwise this process. Returns the models that ended meanwhile."""
    from ml_backend.jobs.coordinator import Coordinator

    queues, began = running_queues(workspace.paths, settings), time.time()
    coordinator = Coordinator(workspace, settings, queues)
    workspace.models.allow_retry()
    if queues:
        say("Waiting for a worker. Ctrl-C stops the waiting, not the work.", err=True)
    with progress_bars() as progress:
        while True:
            job = coordinator.advance_models(may_train=may_train)
            ended = [m for m in workspace.models.all() if (m.ended_at or 0) > began and m.state != ModelState.DELETED]
            if job is None or is_done(ended):
                break
            if not queues:
                # A failure is in the job's files, where the next pass finds it.
                with suppress(ReidError):
                    run_build(job, settings, progress)
            if step := job.progress():
                progress(*step)
            time.sleep(0.5)
    if ended and ended[-1].state == ModelState.FAILED:
        raise ReidError(f"Model {ended[-1].name} failed. {ended[-1].note}")
    return ended
