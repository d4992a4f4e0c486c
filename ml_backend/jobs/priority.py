"""Letting annotators' requests go before work that nobody waits for."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

_NICEST = 19
# The machine is busy while work of the usual priority leaves fewer cores than this, and takes half a core or more.
_SPARE_CORES, _LEAST_LOAD = 1.5, 0.5
_SHORTEST_STINT, _REST_FOR_EACH_SECOND, _LONGEST_REST = 0.5, 2, 5


def step_back(niceness: int) -> None:
    """For the rest of this process's life, since only root can raise a priority again."""
    # On Linux each thread has a priority of its own.
    for thread in [int(path.name) for path in Path("/proc/self/task").glob("*")] or [0]:
        with suppress(ProcessLookupError):
            os.setpriority(os.PRIO_PROCESS, thread, max(niceness, os.getpriority(os.PRIO_PROCESS, thread)))
            if _is_idle_work(niceness):
                # A merely nice thread still finishes its turn on a core, and a task needs dozens of turns.
                os.sched_setscheduler(thread, os.SCHED_IDLE, os.sched_param(0))


class Rests:
    """Pauses for long work on a busy machine. Even idle work slows a neighbour that shares its caches or its core."""

    def __init__(self, niceness: int) -> None:
        self._applies = _is_idle_work(niceness)
        self._measured_at = self._resumed_at = time.monotonic()
        self._urgent = _urgent_seconds() if self._applies else 0

    def take_if_due(self) -> None:
        now = time.monotonic()
        if not self._applies or (stint := now - self._resumed_at) < _SHORTEST_STINT:
            return
        urgent = _urgent_seconds()
        load = (urgent - self._urgent) / (now - self._measured_at)
        if load > max((os.cpu_count() or 1) - _SPARE_CORES, _LEAST_LOAD):
            time.sleep(min(_REST_FOR_EACH_SECOND * stint, _LONGEST_REST))
        self._urgent, self._measured_at, self._resumed_at = urgent, now, time.monotonic()


def _is_idle_work(niceness: int) -> bool:
    return niceness == _NICEST and sys.platform == "linux"


def _urgent_seconds() -> float:
    """The whole machine's processor time so far, without that of nice processes."""
    user, _nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + system) / os.sysconf("SC_CLK_TCK")
