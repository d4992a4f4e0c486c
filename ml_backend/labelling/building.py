"""Building one model version: files in, files out. A worker, a command or a simulation runs it."""

import logging
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from filelock import Timeout

from ml_backend.errors import ReidError, describe
from ml_backend.progress import Progress, unwatched
from ml_backend.settings import Settings
from ml_backend.workspace.builds import Build

if TYPE_CHECKING:
    from ml_backend.model.build import Builder

_log = logging.getLogger(__name__)
# The system kills a process that runs out of memory, so later attempts take smaller batches.
_ATTEMPTS_AT_FULL_BATCH, _MOST_ATTEMPTS = 2, 4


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
            builder_for(job, settings, progress).build(job.version, halvings=max(0, attempt - _ATTEMPTS_AT_FULL_BATCH))
        except Exception as error:
            if job.is_withdrawn():
                return
            job.fail(describe(error))
            raise ReidError(f"Model {job.name} failed. {describe(error)}") from error


def builder_for(job: Build, settings: Settings, progress: Progress) -> "Builder":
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
