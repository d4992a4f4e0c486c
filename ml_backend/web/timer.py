"""A workspace's one background thread. Requests leave Redis to it, so a slow Redis delays no Submit."""

import logging
import threading
import time

from ml_backend.errors import describe
from ml_backend.jobs.queues import Listing, Queues
from ml_backend.labelling.retraining import QUIET_SECONDS
from ml_backend.web.backend import Backend

_log = logging.getLogger(__name__)
_BEAT_SECONDS = 0.25
# A light job takes in every answer so far, so a busy team needs no more of them.
_REST_SECONDS = 1


def keep_time(backend: Backend, queues: Queues, sync_seconds: float, stopped: threading.Event) -> None:
    """Reconcile at start and then at intervals, and ask for the light jobs that requests call for."""
    next_sync, quiet_at = 0.0, None
    while not stopped.wait(_BEAT_SECONDS):
        now = time.monotonic()
        try:
            backend.session.follow()
            wanted = backend.take_wanted()
            if wanted:
                quiet_at = now + QUIET_SECONDS
            elif quiet_at and now > quiet_at:
                # A training that was put off for a burst of answers can start now.
                wanted, quiet_at = {Listing.NOTHING}, None
            if syncs := now >= next_sync:
                next_sync = now + sync_seconds
                wanted.add(Listing.ROLLING)
            for listing in wanted:
                queues.advance(listing)
            if wanted:
                stopped.wait(_REST_SECONDS)
            if syncs:
                backend.refresh_idle_tasks()
        except Exception as error:
            # Every answer is in the log already, and the next sync makes up for this one.
            _log.warning("%s", describe(error))
            time.sleep(1)
