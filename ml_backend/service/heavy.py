"""The heavy job: train and embed one model version."""

import time

from ml_backend.errors import ReidError, describe
from ml_backend.progress import Progress, unwatched
from ml_backend.service.queues import Queues, find_redis_url
from ml_backend.settings import Settings, load_settings
from ml_backend.workspace.builds import Build
from ml_backend.workspace.paths import Paths

_MOST_ATTEMPTS = 2


def build(name: str) -> None:
    settings = load_settings()
    paths = Paths.existing(settings.workspace)
    try:
        run_build(Build(paths, name), settings)
    finally:
        Queues(paths, find_redis_url(paths, settings)).advance()


def run_build(job: Build, settings: Settings, progress: Progress = unwatched) -> None:
    reported = 0.0

    def report(what: str, done: int, total: int) -> None:
        nonlocal reported
        progress(what, done, total)
        if time.monotonic() - reported > 1:
            reported = time.monotonic()
            if job.is_withdrawn():
                raise ReidError("It was withdrawn.")
            job.report(what, done, total)

    with job.lock():
        if not job.is_waiting():
            return
        try:
            if job.count_attempt() > _MOST_ATTEMPTS:
                raise ReidError(
                    f"Its worker was killed {_MOST_ATTEMPTS} times. If memory ran out, lower REID_IMAGE_HEIGHT "
                    "or use REID_BACKBONE=resnet18."
                )
            # Imported under the lock, so that the job counts as running while torch loads.
            from ml_backend.model.build import build_version

            build_version(
                job.snapshot(),
                job.version,
                image_root=job.paths.crops,
                pixel_cache=job.paths.pixels,
                device_name=settings.device,
                progress=report,
            )
        except Exception as error:
            if job.is_withdrawn():
                return
            job.fail(describe(error))
            raise ReidError(f"Model {job.name} failed. {describe(error)}") from error
