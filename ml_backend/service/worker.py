"""An RQ worker for one of the workspace's queues."""

import os
import signal
import sys
import time
from collections.abc import Callable

from rq import SimpleWorker
from rq.serializers import JSONSerializer

from ml_backend.service.launcher.processes import Child, Children, exit_on_signals
from ml_backend.service.queues import QueueName, Queues


class _Worker(SimpleWorker):
    """It does not fork, which CUDA forbids and which would throw away what is loaded."""

    def _install_signal_handlers(self) -> None:
        # RQ would finish the job first. A training can take hours, and is queued again at next start.
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def work(queues: Queues, name: QueueName) -> None:
    if name is QueueName.HEAVY:
        # Annotators wait for the other processes. Nobody waits for this one.
        os.nice(10)
    worker = _Worker([queues.queue(name)], connection=queues.redis, serializer=JSONSerializer)
    worker.work(logging_level="INFO" if name is QueueName.HEAVY else "WARNING")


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
