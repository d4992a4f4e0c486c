"""Child processes that log to files, are restarted if they die, and end with their parent."""

import ctypes
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ml_backend.errors import ReidError

LOOPBACK = "127.0.0.1"
_MOST_DEATHS, _DEATHS_WITHIN_SECONDS = 5, 600
_STOP_SECONDS = 10
_LOG_BYTES_KEPT = 20_000_000
_PR_SET_PDEATHSIG = 1
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def exit_on_signals() -> None:
    """Leave by an exception, so that the children are stopped on the way out."""
    for number in _ENDING_SIGNALS:
        # SIGHUP stays ignored under nohup.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: sys.exit(0))


def port_is_free(port: int, host: str = LOOPBACK) -> bool:
    with suppress(OSError), socket.create_server((host, port)):
        return True
    return False


def free_port(preferred: int | None = None) -> int:
    if preferred and port_is_free(preferred):
        return preferred
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


@dataclass
class Child:
    name: str
    command: list[str]
    environment: dict[str, str]
    log: Path | None  # or else it writes where its parent does
    deaths: list[float] = field(default_factory=list)

    def start(self) -> None:
        if self.log:
            self.log.parent.mkdir(exist_ok=True)
            if self.log.exists() and self.log.stat().st_size > _LOG_BYTES_KEPT:
                self.log.replace(self.log.with_suffix(".old"))
        prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
        with self.log.open("ab") if self.log else nullcontext() as log:
            self.process = subprocess.Popen(
                self.command,
                env={**self.environment, "PYTHONUNBUFFERED": "1"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                # Ctrl-C then reaches the parent alone, which stops its children in order.
                process_group=0,
                # A parent that is killed outright must not leave a server holding the workspace.
                preexec_fn=prctl and (lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)),
            )

    def failure(self) -> ReidError:
        stopped = f"{self.name} stopped (status {self.process.returncode})"
        if self.log is None:
            return ReidError(f"{stopped}.")
        last = self.log.read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2]
        return ReidError(f"{stopped}: {last}\nSee {self.log}.")


class Children:
    def __init__(self, tell: Callable[[str], None]) -> None:
        self._children: list[Child] = []
        self._tell = tell

    def start(self, child: Child) -> None:
        child.start()
        self._children.append(child)

    def wait_until(self, ready: Callable[[], bool], what: str, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not ready():
            for child in self._children:
                if child.process.poll() is not None:
                    raise child.failure()
            if time.monotonic() > deadline:
                raise ReidError(f"Waited {seconds:.0f} s in vain for {what}. See the workspace's private/logs.")
            time.sleep(0.25)

    def restart_the_dead(self) -> None:
        now = time.monotonic()
        for child in self._children:
            if child.process.poll() is not None:
                child.deaths = [*(at for at in child.deaths if now - at < _DEATHS_WITHIN_SECONDS), now]
                if len(child.deaths) > _MOST_DEATHS:
                    raise child.failure()
                self._tell(f"{child.name} stopped (status {child.process.returncode}). Starting it again.")
                child.start()

    def stop(self) -> None:
        for number in _ENDING_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        for child in reversed(self._children):
            child.process.terminate()
            try:
                child.process.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                child.process.kill()
                child.process.wait()
