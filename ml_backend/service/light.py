"""The light job. Its worker keeps the workspace open and the loop in memory between jobs."""

import logging
from functools import cache

from ml_backend.errors import ReidError
from ml_backend.service.coordinator import Coordinator
from ml_backend.service.queues import Listing, Queues, find_redis_url
from ml_backend.settings import load_settings
from ml_backend.workspace.workspace import Workspace

_log = logging.getLogger(__name__)


def advance(listing: str) -> None:
    try:
        _coordinator().advance(Listing(listing))
    except ReidError as error:
        # `reid status` shows it, and the timer tries again.
        _log.warning("%s", error)


@cache
def _coordinator() -> Coordinator:
    settings = load_settings()
    workspace = Workspace.open(settings.workspace)
    return Coordinator(workspace, settings, Queues(workspace.paths, find_redis_url(workspace.paths, settings)))
