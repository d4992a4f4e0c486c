"""Letting annotators' requests go before work that nobody waits for."""

import os
import sys
from contextlib import suppress
from pathlib import Path

_NICEST = 19


def step_back(niceness: int) -> None:
    """For the rest of this process's life, since only root can raise a priority again."""
    # On Linux each thread has a priority of its own.
    for thread in [int(path.name) for path in Path("/proc/self/task").glob("*")] or [0]:
        with suppress(ProcessLookupError):
            os.setpriority(os.PRIO_PROCESS, thread, max(niceness, os.getpriority(os.PRIO_PROCESS, thread)))
            if niceness == _NICEST and sys.platform == "linux":
                # A merely nice thread still finishes its turn on a core, and a task needs dozens of turns.
                os.sched_setscheduler(thread, os.SCHED_IDLE, os.sched_param(0))
