"""Detecting people in footage: a heavy job if a worker is up, and otherwise work for the process that imports."""

import logging
import math
import time
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from ml_backend.datasets.dataset import Options
from ml_backend.datasets.video.detections import Detections, Detector, Search
from ml_backend.datasets.video.footage import Footage
from ml_backend.errors import ReidError, describe
from ml_backend.jobs.presence import present_workers
from ml_backend.jobs.priority import step_back
from ml_backend.jobs.queues import QueueName, Queues, connect_redis, is_reachable, reaching_redis
from ml_backend.progress import Progress, unwatched
from ml_backend.settings import Settings, load_settings
from ml_backend.workspace.discovery import workspace_with
from ml_backend.workspace.paths import Paths

_log = logging.getLogger(__name__)
_EXTRA = ("trackers", "timm", "transformers")
# Workers that are killed this often at one frame have probably run out of memory.
_MOST_ATTEMPTS = 3


def detections_in(path: Path, options: Options, settings: Settings, progress: Progress) -> Detections:
    """Those that an earlier import or dry run found are used again."""
    if options.fps is not None and not (math.isfinite(options.fps) and 0.001 <= options.fps <= 1000):
        raise ReidError("--fps is a number of frames a second, from 0.001 to 1,000.")
    footage = Footage.at(path, settings.detections_a_second, options.fps)
    _require_extra()
    label = options.classes or settings.detector_class
    search = Search(footage=footage, model=settings.detector, label=label, size=settings.detector_size)
    paths = Paths.reserved(settings.workspace)
    detections = Detections.of(search, paths.detections)
    _leave_to_workers(detections, paths, settings, progress)
    detections.complete(lambda search: _detector(search.model, search.label, search.size, settings.device), progress)
    progress(*footage.step("Detecting"))
    return detections


def detect(workspace_id: str, name: str) -> None:
    """The job. If it fails, as when this machine cannot see the footage, the importing process takes over."""
    settings = load_settings()
    step_back(settings.niceness)
    detections = Detections(workspace_with(workspace_id, settings).detections / name)
    try:
        search = detections.search
        if Detections.name_for(search) != name:
            raise ReidError(f"{search.footage.path} is another file on this machine.")
        _log.info("Detecting in %s.", search.footage.path)
        detections.complete(lambda _: _detector(search.model, search.label, search.size, settings.device), unwatched)
    except Exception as error:
        _log.warning("Left a detection to the command that asked for it. %s", describe(error))
        if detections.folder.exists():
            detections.handed_back.touch()
    finally:
        # Training needs the memory.
        _detector.cache_clear()


def _leave_to_workers(detections: Detections, paths: Paths, settings: Settings, progress: Progress) -> None:
    """Returns when they have finished, or cannot."""
    if not (paths.marker.exists() and (settings.redis_url or paths.is_locked("up"))):
        return
    redis, footage = connect_redis(settings, paths), detections.search.footage
    detections.handed_back.unlink(missing_ok=True)
    attempts, reached, was_running = 0, detections.last_frame(), False
    while not (detections.is_complete() or detections.handed_back.exists()) and attempts < _MOST_ATTEMPTS:
        if not (is_running := detections.is_being_searched()):
            with reaching_redis():
                workers = present_workers(redis) if is_reachable(redis) else []
            if not any(each.queue == QueueName.HEAVY and paths.id in each.serves for each in workers):
                return
            Queues(paths, redis).detect(detections.folder.name)
        frame = detections.last_frame()
        attempts = 0 if frame > reached else attempts + (was_running and not is_running)
        reached, was_running = frame, is_running
        progress(*footage.step("Waiting for a worker to detect", frame))
        time.sleep(1)
    progress(*footage.step("Waiting for a worker to detect"))


@cache
def _detector(model: str, label: str, size: int, device: str) -> Detector:
    """Loaded once for a folder of videos."""
    from ml_backend.model.detector import TransformersDetector

    return TransformersDetector(model, label, size, device)


def _require_extra() -> None:
    if missing := [name for name in _EXTRA if find_spec(name) is None]:
        raise ReidError(
            f"Finding people in raw footage needs the video extra, and {missing[0]} is not installed. In the "
            'project\'s folder, run `scripts/setup video`, or `pip install ".[video]"`. '
            "If you have tracks already, give them as --tracks."
        )
