"""The backend's one background thread. Requests leave Redis to it, so a slow Redis delays no Submit."""

import logging
import time
from itertools import count
from typing import NoReturn

from ml_backend.errors import describe
from ml_backend.service.backend import Backend
from ml_backend.service.queues import Listing, Queues
from ml_backend.service.training import QUIET_SECONDS

_log = logging.getLogger(__name__)
_BEAT_SECONDS = 0.25
_FULL_LISTING_EVERY = 20


def keep_time(backend: Backend, queues: Queues, sync_seconds: float) -> NoReturn:
    """Reconcile at start and then at intervals, and ask for the light jobs that requests call for."""
    syncs, next_sync, quiet_at = count(), 0.0, None
    while True:
        now = time.monotonic()
        try:
            wanted = backend.take_wanted()
            if wanted:
                quiet_at = now + QUIET_SECONDS
            elif quiet_at and now > quiet_at:
                # A training that was put off for a burst of answers can start now.
                wanted, quiet_at = {Listing.NOTHING}, None
            if now >= next_sync:
                next_sync = now + sync_seconds
                wanted.add(Listing.RECENT if next(syncs) % _FULL_LISTING_EVERY else Listing.EVERYTHING)
                backend.refresh_idle_tasks()
            for listing in wanted:
                queues.advance(listing)
            backend.warm_up()
        except Exception as error:
            # Every answer is in the log already, and the next sync makes up for this one.
            _log.warning("%s", describe(error))
            time.sleep(1)
        time.sleep(_BEAT_SECONDS)
