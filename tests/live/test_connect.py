import json

import pytest

from ml_backend.launcher.processes import free_port
from tests.support.api import choice
from tests.support.command import Reid, eventually
from tests.support.stack import Site, running

pytestmark = pytest.mark.services
CONFIG = '<View><Text name="text" value="$text"/></View>'


def project_of(reid):
    return json.loads((reid.workspace / "private" / "link.json").read_text())["project"]


def test_connect_serve_and_worker_with_a_personal_access_token(up, new_workspace):
    token = up.api.call("POST", "token/")["token"]
    reid = new_workspace(LABEL_STUDIO_API_KEY=token)
    projects = up.api.call("GET", "projects/")["count"]
    for port in (free_port(), free_port()):
        done = reid.finish("connect", "--port", port)
        assert done.code == 0, done.err
    assert up.api.call("GET", "projects/")["count"] == projects + 1
    up.api.call("PATCH", f"projects/{project_of(reid)}/", {"expert_instruction": "Our own rules"})
    assert reid.finish("connect").code == 0
    assert up.api.call("GET", f"projects/{project_of(reid)}/")["expert_instruction"] == "Our own rules"
    for part in ("ml/", "webhooks/", "storages/localfiles/", "dm/views/"):
        assert len(up.api.call("GET", part, project=project_of(reid))) == 1

    assert "is connected to" in Reid(reid.workspace).finish("up").err

    # From here on the workspace knows its server, its token and its port.
    reid = Reid(reid.workspace, REDIS_URL=(up.reid.workspace / "private" / "redis-url").read_text())
    with running(reid.start("serve")), running(reid.start("worker")):
        site = Site(reid, up.login)
        eventually(lambda: reid.status()["queue"]["open"])
        for _ in range(2):
            task = site.api.next_task()
            assert task["predictions"][0]["model_version"] == "v0"
            assert site.api.http.get(task["data"]["image"]).content.startswith(b"\x89PNG")
            site.api.submit(task, choice("new"))
        assert reid.status()["identities"] == 2
        assert "v1 is trained and published" in reid("train")


def test_an_empty_project_is_adopted_and_one_with_other_work_is_left_alone(up, new_workspace):
    reid = new_workspace(REID_PORT=str(free_port()))
    busy, empty = (up.api.call("POST", "projects/", {"title": "Theirs", "label_config": CONFIG})["id"] for _ in "12")
    up.api.call("POST", f"projects/{busy}/import", [{"text": "other work"}])
    for project, cause in ((busy, "1 tasks of other work"), (up.api.project, "other work"), (9999, "no project 9999")):
        assert cause in reid.finish("connect", "--project-id", project).err
    assert up.api.call("GET", f"projects/{busy}/")["label_config"] == CONFIG
    assert up.api.call("GET", "ml/", project=busy) == []

    assert reid.finish("connect", "--project-id", empty).code == 0
    assert project_of(reid) == empty
    assert (reid.workspace / f"project-{empty}-earlier-config.xml").read_text() == CONFIG


def test_each_broken_link_is_named(up, new_workspace, drawn, tmp_path):
    reid = new_workspace(REID_PORT=str(free_port()))
    assert "refused the token" in reid.finish("connect", "--api-key", "0" * 40).err
    assert "Could not reach Label Studio" in reid.finish("connect", "--url", f"http://127.0.0.1:{free_port()}").err
    assert "must be able to reach" in reid.finish("connect", "--backend-url", f"http://127.0.0.1:{free_port()}").err
    reid("import", drawn, "--workspace", tmp_path)
    assert "LOCAL_FILES_DOCUMENT_ROOT" in reid.finish("connect", "--workspace", tmp_path).err
