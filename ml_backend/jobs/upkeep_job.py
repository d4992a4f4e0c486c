"""The light job. Its worker keeps each workspace open, and its loop in memory, between jobs."""

import logging
import sqlite3
from contextlib import suppress

from filelock import Timeout

from ml_backend.errors import ReidError, describe
from ml_backend.jobs.coordinator import Coordinator
from ml_backend.jobs.priority import step_back
from ml_backend.jobs.queues import Listing, Queues, connect_redis
from ml_backend.settings import load_settings
from ml_backend.workspace.discovery import workspace_with
from ml_backend.workspace.workspace import Workspace

_log = logging.getLogger(__name__)
_PATIENCE_SECONDS = 5
_open: dict[str, tuple[object, Coordinator]] = {}


def advance(workspace_id: str, listing: str) -> None:
    # After annotators' requests, and before any training.
    step_back(load_settings().niceness // 2)
    try:
        # A command can hold one workspace for minutes, and this worker has others to serve.
        with suppress(Timeout):
            _coordinator(workspace_id).advance(Listing(listing), _PATIENCE_SECONDS)
    except (ReidError, OSError, sqlite3.OperationalError) as error:
        # `reid status` shows it, and the timer tries again.
        _log.warning("%s", describe(error))


def _coordinator(workspace_id: str) -> Coordinator:
    settings = load_settings()
    paths = workspace_with(workspace_id, settings)
    # A restored workspace may have taken the place of the one that is open.
    if workspace_id not in _open or _open[workspace_id][0] != (paths, paths.stamp):
        coordinator = Coordinator(Workspace(paths), settings, Queues(paths, connect_redis(settings, paths)))
        _open[workspace_id] = (paths, paths.stamp), coordinator
    return _open[workspace_id][1]
