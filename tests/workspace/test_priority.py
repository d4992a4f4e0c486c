import sys
from types import SimpleNamespace

import pytest

from ml_backend.jobs import priority

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has idle work")


@pytest.mark.parametrize(
    ("niceness", "cores", "load", "rested"),
    [(19, 2, 0.9, 20), (19, 2, 0.3, 0), (19, 1, 0.1, 0), (19, 16, 8, 0), (19, 16, 15, 20), (10, 2, 2, 0)],
)
def test_training_rests_only_while_the_machine_is_nearly_full(monkeypatch, niceness, cores, load, rested):
    seconds = []
    monkeypatch.setattr(priority, "time", SimpleNamespace(monotonic=lambda: sum(seconds), sleep=seconds.append))
    monkeypatch.setattr(priority, "_urgent_seconds", lambda: load * sum(seconds))
    monkeypatch.setattr(priority.os, "cpu_count", lambda: cores)
    rests = priority.Rests(niceness)
    for _ in range(10):
        seconds.append(1)
        rests.take_if_due()
    assert sum(seconds) == 10 + rested
