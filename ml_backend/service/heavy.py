"""The heavy job: train and embed one model version."""

import time

from ml_backend.errors import ReidError
from ml_backend.progress import Progress, unwatched
from ml_backend.service.queues import Queues, find_redis_url
from ml_backend.settings import Settings, load_settings
from ml_backend.workspace.builds import Build
from ml_backend.workspace.paths import Paths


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
            job.report(what, done, total)

    with job.lock():
        if not job.is_waiting():
            return
        try:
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
            message = str(error) if isinstance(error, ReidError) else f"{type(error).__name__}: {error}"
            job.fail(message)
            raise ReidError(f"Model {job.name} failed. {message}") from error
