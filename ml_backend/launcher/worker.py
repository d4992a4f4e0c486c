"""An RQ worker for one kind of queue, of every workspace that it serves."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from itertools import count
from typing import NoReturn

from redis import Redis, RedisError
from rq import SimpleWorker
from rq.serializers import JSONSerializer

from ml_backend.errors import ReidError
from ml_backend.jobs.presence import Presence
from ml_backend.jobs.queues import QueueName, Queues
from ml_backend.launcher.processes import Child, Children, exit_on_signals
from ml_backend.settings import Settings
from ml_backend.workspace.discovery import served_workspaces

_log = logging.getLogger(__name__)
_LOOK_EVERY_SECONDS = 3


class _Worker(SimpleWorker):
    """It does not fork, which CUDA forbids and which would throw away what is loaded."""

    def _install_signal_handlers(self) -> None:
        # RQ would finish the job first. A training can take hours, and carries on at next start.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    def subscribe(self) -> None:
        """It takes no commands, which spares a thread for each job."""


def work(settings: Settings, redis: Redis, name: QueueName) -> NoReturn:
    presence = Presence(queue=name)
    if name is QueueName.HEAVY:
        from ml_backend.model.presets import describe_device

        presence.device = describe_device(settings.device)
    threading.Thread(target=presence.keep_announcing, args=[redis], daemon=True).start()
    turns = count()
    while True:
        try:
            served = served_workspaces(settings)
            presence.serves = list(served)
            presence.announce(redis)
            queues = [Queues(paths, redis).queue(name) for paths in served.values()]
            if not queues:
                time.sleep(_LOOK_EVERY_SECONDS)
                continue
            # One job at a time, and another workspace first each time, so that none is starved.
            first = next(turns) % len(queues)
            worker = _Worker(queues[first:] + queues[:first], connection=redis, serializer=JSONSerializer)
            worker.work(logging_level="WARNING", max_jobs=1, max_idle_time=_LOOK_EVERY_SECONDS)
        except (RedisError, ReidError, OSError) as error:
            _log.warning("%s", error)
            time.sleep(_LOOK_EVERY_SECONDS)


def work_on_both(tell: Callable[[str], None]) -> None:
    """A process for each queue, so that a training never holds up the next tasks."""
    exit_on_signals()
    children = Children(tell)
    try:
        for name in QueueName:
            command = [sys.executable, "-m", "ml_backend", "worker", "--queue", name]
            children.start(Child(f"The {name} worker", command, dict(os.environ), log=None))
        while True:
            time.sleep(1)
            children.restart_the_dead()
    finally:
        children.stop()
