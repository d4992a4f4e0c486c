"""The Compose files, and the stack that they describe."""

import json
import re
import subprocess

import httpx
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.api import cards, choice
from tests.support.command import eventually
from tests.support.deployment import DOCKER, compose_config, with_env

pytestmark = pytest.mark.services


def test_nothing_starts_without_passwords_of_its_own(tmp_path):
    first, second = with_env(tmp_path / "a é"), with_env(tmp_path / "b")
    passwords = [re.findall("(?:PASSWORD|TOKEN)=(.*)", (folder / ".env").read_text()) for folder in (first, second)]
    assert len({*passwords[0], *passwords[1]}) == 8
    assert (first / ".env").stat().st_mode & 0o077 == 0
    assert subprocess.run([first / "make-env", "lead@example.com", tmp_path], capture_output=True).returncode == 1

    services = yaml.safe_load(compose_config(first, "compose.gpu.yaml").stdout)["services"]
    assert services["heavy-worker"]["environment"]["REID_DEVICE"] == "cuda"
    assert all("healthcheck" in service for service in services.values())
    ports = [str(port) for service in services.values() for port in service.get("ports", [])]
    assert ["127.0.0.1" in port for port in ports] == [True]
    assert re.findall("^USER (.*)", (DOCKER / "Dockerfile").read_text(), re.MULTILINE) == ["1000"]

    (first / ".env").unlink()
    assert "make-env" in compose_config(first).stderr


def test_two_projects_on_one_backend_see_nothing_of_each_other(stack, add_site):
    one, other = add_site(REID_BUDGET="0.1"), add_site()
    for site, answers in ((one, 3), (other, 1)):
        for made in range(answers):
            task = site.api.next_task()
            assert len(cards(task)) == made
            assert task["predictions"][0]["model_version"] == "v0"
            annotation = site.api.submit(task, choice("new"))
    assert [site.reid.status()["identities"] for site in (one, other)] == [3, 1]
    assert [site.reid.status()["stopped"] for site in (one, other)] == [None, None]
    assert one.reid.status()["queue"]["open"] == 11 < other.reid.status()["queue"]["open"]

    # The task and the annotation are the other project's.
    for path in ("metrics", "dashboard/people", "dashboard/crops/0.png"):
        assert [one.backend.get(path, auth=("reid", site.secret)).status_code for site in (one, other)] == [200, 401]
    assert one.backend.post("predict", json={"tasks": [task], "project": f"{other.api.project}.1"}).status_code == 409
    assert one.backend.post("predict", json={"tasks": [task]}).json()["results"] == [[]]
    foreign = {"task": task, "annotation": annotation}
    assert one.send_webhook("ANNOTATION_CREATED", project={"id": other.api.project}, **foreign).status_code == 409
    one.send_webhook("ANNOTATION_CREATED", **foreign)
    assert one.reid.status()["answers"] == 3
    # Both pools hold this very picture.
    picture = task["data"]["image"]
    assert one.api.http.get(picture).status_code == 200
    assert one.api.http.get(picture.replace(other.link["mount"], one.link["mount"])).status_code == 401

    root = one.link["backend_url"].removesuffix(one.link["mount"])
    assert [httpx.get(root + path).status_code for path in ("/health", "/", "/w/00/health")] == [200, 401, 401]

    families = text_string_to_metric_families(one.backend.get("metrics").text)
    figures = {(sample.name, *sample.labels.values()): sample.value for each in families for sample in each.samples}
    assert figures["reid_answers",] == figures["reid_identities",] == 3
    assert figures["reid_workers", "heavy"] == figures["reid_workers", "light"] == figures["reid_redis_up",] == 1
    assert figures["reid_requests_total", "/webhook", "409"] == 1

    assert "v1 is trained and published" in one.reid("train")
    assert other.reid.status()["model_version"] == "v0"

    link = json.loads((one.reid.workspace / "private" / "link.json").read_text())
    secrets = [one.secret, link["token"], stack.login["password"], picture.rpartition("=")[2]]
    secrets += [stack.environment("redis")["REDISCLI_AUTH"], (one.reid.workspace / "private/picture-key").read_text()]
    logs = "".join(stack.log(name).read_text() for name in ("backend", "light-worker", "heavy-worker"))
    assert "ANNOTATION_CREATED" in logs
    assert not [secret for secret in secrets if secret in logs]
    assert {path.stat().st_mode & 0o077 for path in (one.reid.workspace / "private").iterdir()} == {0}

    other.reid.workspace.rename(stack.folder / "done-removed")
    eventually(lambda: other.backend.get("health").status_code == 401)
    assert one.backend.get("health").status_code == 200
