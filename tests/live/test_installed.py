"""`reid up` from a built wheel, away from the checkout, through a stop and a start."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.api import choice
from tests.support.command import Reid, eventually
from tests.support.stack import Site, login_of, running

pytestmark = pytest.mark.services


def processes_using(workspace):
    return [out for out in Path("/proc").glob("[0-9]*/fd/1") if out.resolve().is_relative_to(workspace)]


def test_the_wheel_runs_stops_and_carries_on(drawn, tmp_path, monkeypatch):
    checkout, installed = Path(__file__).parents[2], tmp_path / "installed"
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, checkout], check=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), installed, "zip")
    monkeypatch.chdir(installed)
    found = subprocess.check_output([sys.executable, "-c", "import ml_backend; print(ml_backend.__file__)"], text=True)
    assert found.startswith(str(installed))

    reid = Reid(tmp_path / "workspace", DEBUG="true", HOST="not-for-label-studio")
    reid("import", drawn, "--hide-labels")
    with running(reid.start("up")) as up:
        site = Site(reid, login_of(reid, up))
        assert "running already" in reid.finish("up").err
        first = site.api.next_task()
        site.api.submit(first, choice("new"))
        assert len(processes_using(reid.workspace)) >= 5
        up.send_signal(signal.SIGINT)
        assert site.login["password"] in up.stdout.read()
        assert up.wait() == 0
    assert processes_using(reid.workspace) == []

    with running(reid.start("up")) as up:
        assert login_of(reid, up) == site.login
        second = site.api.next_task()
        site.api.submit(second, choice("id:1"))
        assert (site.label_of(first), site.label_of(second)) == (1, 1)
        up.kill()
        eventually(lambda: not processes_using(reid.workspace))
