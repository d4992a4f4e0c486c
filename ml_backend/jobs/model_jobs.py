"""The heavy jobs: train and embed one model version, or help another worker to embed it."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from filelock import Timeout

from ml_backend.errors import ReidError, describe
from ml_backend.jobs.queues import Queues, connect_redis
from ml_backend.progress import Progress, unwatched
from ml_backend.settings import Settings, load_settings
from ml_backend.workspace.builds import Build
from ml_backend.workspace.discovery import workspace_with

if TYPE_CHECKING:
    from ml_backend.model.build import Builder

_log = logging.getLogger(__name__)
# The system kills a process that runs out of memory, so later attempts take smaller batches.
_ATTEMPTS_AT_FULL_BATCH, _MOST_ATTEMPTS = 2, 4


def build(workspace_id: str, name: str) -> None:
    settings = load_settings()
    paths = workspace_with(workspace_id, settings)
    queues = Queues(paths, connect_redis(settings, paths))
    try:
        run_build(Build(paths, name), settings, _recruiting(queues, name))
    except ReidError as error:
        _log.warning("%s", error)
    finally:
        queues.advance()


def embed(workspace_id: str, name: str) -> None:
    """Whatever goes wrong here, the worker that builds the model does the shards that are left."""
    settings = load_settings()
    job = Build(workspace_with(workspace_id, settings), name)
    if job.is_waiting():
        _log.info("Helping to embed %s of %s.", name, job.paths.root)
        progress = _recruiting(Queues(job.paths, connect_redis(settings, job.paths)), name)
        with suppress(ReidError, FileNotFoundError):
            _builder(job, settings, progress).embed()


def run_build(job: Build, settings: Settings, progress: Progress = unwatched) -> None:
    with suppress(Timeout), job.lock().acquire(timeout=2):
        if not job.is_waiting():
            return
        _log.info("Building %s of %s.", job.name, job.paths.root)
        try:
            if (attempt := job.count_attempt()) > _MOST_ATTEMPTS:
                raise ReidError(
                    f"Its worker was killed {_MOST_ATTEMPTS} times at the same point. If memory ran out, lower "
                    "REID_IMAGE_HEIGHT or use REID_BACKBONE=resnet18."
                )
            _builder(job, settings, progress).build(job.version, halvings=max(0, attempt - _ATTEMPTS_AT_FULL_BATCH))
        except Exception as error:
            if job.is_withdrawn():
                return
            job.fail(describe(error))
            raise ReidError(f"Model {job.name} failed. {describe(error)}") from error


def _builder(job: Build, settings: Settings, progress: Progress) -> "Builder":
    # Imported late, so that the job counts as running while torch loads.
    from ml_backend.model.build import Builder

    reported = 0.0

    def report(what: str, done: int, total: int) -> None:
        nonlocal reported
        progress(what, done, total)
        if time.monotonic() - reported > 1:
            reported = time.monotonic()
            if job.is_withdrawn():
                raise ReidError("It was withdrawn.")
            job.report(what, done, total)

    return Builder(job.snapshot(), job.paths.crops, job.paths.pixels, job.work, settings.device, report)


def _recruiting(queues: Queues, name: str) -> Callable[[str, int, int], None]:
    """While there are shards to do, a job waits in the queue for any worker that is free."""

    def recruit(what: str, done: int, total: int) -> None:
        if what == "Embedding" and done < total:
            with suppress(ReidError):
                queues.ask_for_help(name)

    return recruit
