"""Each fault is planted for real, found by its own check, and mended by the fix that the check names."""

import json
import shutil
from types import SimpleNamespace

import pytest

from ml_backend.launcher.processes import free_port
from tests.support.command import eventually

pytestmark = pytest.mark.services


def faults(reid, **environment):
    done = reid.attempt("doctor", "--json", **environment)
    found = {each["check"]: each["detail"] for each in json.loads(done.out)["checks"] if each["result"] == "fault"}
    assert done.code == bool(found)
    return found


def test_faults_in_the_project(add_site):
    site = add_site(REID_LEARNER="light")
    api, reid, project = site.api, site.reid, f"projects/{site.api.project}/"
    assert faults(reid) == {}
    assert [line.split()[0] for line in reid("doctor").splitlines()] == ["ok"] * 19

    [webhook] = api.call("GET", "webhooks/", project=api.project)
    config = api.call("GET", project)["label_config"].replace("<Style>", "<Style> a {}")
    api.call("PATCH", project, {"sampling": "Uniform sampling", "model_version": "", "label_config": config})
    api.call("PATCH", f"webhooks/{webhook['id']}/", {"headers": {}})
    found = faults(reid)
    assert list(found) == ["config", "sampling", "live mode", "webhook"]
    assert all("Run `reid connect`" in detail for detail in found.values())
    reid("connect")
    assert faults(reid) == {}

    (reid.workspace / "private" / "backend-secret").unlink()
    assert list(faults(reid)) == ["live mode", "webhook"]
    reid("connect")
    assert faults(reid) == {}
    assert site.backend.get("metrics").status_code == 401
    assert list(faults(reid, LABEL_STUDIO_API_KEY="0" * 40)) == ["token"]


def test_faults_on_the_machine(stack, add_site, monkeypatch):
    reid = add_site(REID_LEARNER="light").reid
    away = {"REDIS_URL": f"redis://127.0.0.1:{free_port()}/0"}
    assert list(faults(reid, **away)) == ["redis"]
    assert "sees no GPU" in faults(reid, REID_DEVICE="cuda", CUDA_VISIBLE_DEVICES="", **away)["device"]
    other_database = reid.environment["REDIS_URL"].removesuffix("0") + "1"
    assert "Start `reid worker`" in faults(reid, REDIS_URL=other_database)["workers"]

    (reid.workspace / "private" / "link.json").chmod(0o644)
    (reid.workspace / "models" / "v0" / "weights.safetensors").write_bytes(b"cut")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    stack.kill("backend")
    try:
        assert list(faults(reid)) == ["disk", "secrets", "model", "backend", "thumbnail"]
    finally:
        stack.start("backend")
    eventually(lambda: "backend" not in faults(reid))
