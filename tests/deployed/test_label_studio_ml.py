"""PyPI's label-studio-ml 1.0.9, in an environment of its own, against the real Label Studio."""

import os
import subprocess
import sysconfig
import venv
from pathlib import Path

import httpx
import pytest

from ml_backend.labelstudio.server import is_healthy
from ml_backend.launcher.processes import free_port
from tests.support.api import cards, choice
from tests.support.command import Reid, eventually
from tests.support.stack import Site, running

pytestmark = pytest.mark.services


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """It borrows torch and the like from this environment, and gets the old Flask for itself."""
    if given := os.environ.get("REID_TEST_ML_PYTHON"):
        return given
    folder = tmp_path_factory.mktemp("label-studio-ml")
    venv.create(folder)
    (next(folder.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python, checkout = folder / "bin" / "python", Path(__file__).parents[2]
    subprocess.run([python, "-m", "pip", "install", "-q", f"{checkout}[label-studio-ml]"], check=True)
    # It also needs a module called attr, which hides the attrs package's unless the two lie in one folder.
    subprocess.run([python, "-m", "pip", "install", "-q", "--ignore-installed", "attrs"], check=True)
    versions = "from importlib.metadata import version as v; print(v('label-studio-ml'), v('flask'))"
    assert subprocess.check_output([python, "-c", versions], text=True).split() == ["1.0.9", "1.1.2"]
    return python


def test_the_loop_runs_under_it(stack, python, drawn, tmp_path):
    port, ours = free_port(), stack.environment("backend")
    settings = {name: ours[name] for name in ("REDIS_URL", "LABEL_STUDIO_URL", "LABEL_STUDIO_API_KEY", "REID_IMAGES")}
    reid = Reid(tmp_path / "workspace", REID_SYNC_SECONDS="5", **settings)
    reid("import", drawn, "--hide-labels")
    command = [python, "-m", "ml_backend.adapter._wsgi", "--port", str(port)]
    backend = subprocess.Popen(command, env=os.environ | reid.environment, cwd=tmp_path)
    with running(backend), running(reid.start("worker")):
        eventually(lambda: backend.poll() or is_healthy(f"http://127.0.0.1:{port}"))
        assert backend.poll() is None
        reid("connect")
        site = Site(reid, stack.login)
        eventually(lambda: reid.status()["queue"]["open"])
        for made in range(3):
            task = site.api.next_task()
            assert (len(cards(task)), task["predictions"][0]["model_version"]) == (made, "v0")
            annotation = site.api.submit(task, choice("new"))
        assert httpx.get(task["data"]["image"]).content[:4] == b"\x89PNG"
        assert "#3" in site.backend.get("dashboard/people").text
        # Only label-studio-ml's own route answers with 201.
        project = site.api.call("GET", f"projects/{site.api.project}/")
        repeated = site.send_webhook("ANNOTATION_CREATED", project=project, task=task, annotation=annotation)
        assert repeated.status_code == 201

        site.api.call("DELETE", f"annotations/{annotation['id']}/")
        with site.webhooks_lost():
            site.api.submit(site.api.next_task(), choice("id:1"))
            site.api.submit(site.api.next_task(), choice("id:2"))
        eventually(lambda: (reid.status()["labelled"], reid.status()["identities"]) == (4, 2))

        [connected] = site.api.call("GET", "ml/", project=site.api.project)
        site.api.call("POST", f"ml/{connected['id']}/train", {})
        eventually(
            lambda: (
                site.backend.post("setup", json={"project": f"{site.api.project}.1"}).json()["model_version"] == "v1"
            )
        )

        for path in ("setup", "predict", "webhook", "train", "versions", "is_training", "metrics"):
            assert site.backend.post(path, json={}, auth=None).status_code == 401
        assert site.backend.post("predict", content=b"[").status_code == 400
        assert site.send_webhook("START_TRAINING", project={"id": 999}).status_code == 409
        reid("doctor")
