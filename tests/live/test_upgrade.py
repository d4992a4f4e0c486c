"""A workspace and a project that the release of workspace format 1 really wrote, from this repository's history."""

import itertools
import json
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.api import Api, cards, choice
from tests.support.command import Reid, eventually
from tests.support.screen import Screen
from tests.support.stack import Site, running

pytestmark = pytest.mark.services
FORMAT_1 = "dd077c6"


@pytest.fixture
def release(tmp_path):
    archive = ["git", "archive", "--output", tmp_path / "release.tar", FORMAT_1, "ml_backend", "label_config"]
    if subprocess.run(archive, cwd=Path(__file__).parents[2], check=False).returncode:
        pytest.skip(f"This copy of the repository does not hold commit {FORMAT_1}.")
    shutil.unpack_archive(tmp_path / "release.tar", tmp_path / "release")
    return tmp_path / "release"


@contextmanager
def served(reid):
    with running(reid.start("up")) as process:
        said = "".join(itertools.takewhile(lambda line: not line.startswith("Logs"), process.stdout))
        assert "Ready" in said, said
        yield


def test_labels_names_and_history_come_through_and_labelling_goes_on(up, release, drawn, page, tmp_path):
    reid = Reid(
        up.reid.workspace / "images" / "upgraded",
        LABEL_STUDIO_URL=up.login["url"],
        LABEL_STUDIO_API_KEY=up.login["token"],
        REDIS_URL=(up.reid.workspace / "private" / "redis-url").read_text(),
        REID_LEARNER="light",
        REID_BUDGET="0.11",
        REID_SYNC_SECONDS="2",
    )
    earlier = Reid(reid.workspace, **reid.environment, PYTHONPATH=str(release), PYTHONSAFEPATH="1")

    def run_earlier(*arguments):
        done = earlier.finish(*arguments)
        assert done.code == 0, done.out
        return done.out

    run_earlier("import", drawn, "--hide-labels")
    with served(earlier):
        project = json.loads((reid.workspace / "private" / "link.json").read_text())["project"]
        api = Api(up.login["url"], up.login["token"], project)
        by_number = {"from_name": "number", "to_name": "query", "type": "number", "value": {"number": 2}}
        results = [[choice(value)] for value in (*["new"] * 5, "id:1", "unusable", "unsure")]
        answered = [api.submit(api.next_task(), *result) for result in [*results, [choice("other"), by_number]]]
        run_earlier("audit", "--queue-duplicates", 2)
        merge, open_merge = eventually(lambda: len(found := api.merge_tasks()) == 2 and found)
        api.submit(merge, choice(merge["data"]["answers"][0]["value"]))
        run_earlier("name", 1, "Red hat")
        run_earlier("export", tmp_path / "before")
        history, status = json.loads(run_earlier("history", "--json")), json.loads(run_earlier("status", "--json"))
        assert [change["action"] for change in history["changes"]] == ["name", "same"]
        assert "earlier release is serving" in reid.refusal("status")
    assert json.loads((reid.workspace / "reid-workspace.json").read_text())["format"] == 1
    instructions = api.call("GET", f"projects/{project}/")["expert_instruction"]
    api.call("PATCH", f"projects/{project}/", {"expert_instruction": instructions + "<p>Our own rule</p>"})

    reid("export", tmp_path / "after")
    assert (tmp_path / "after" / "labels.csv").read_bytes() == (tmp_path / "before" / "labels.csv").read_bytes()
    assert json.loads(reid("history", "--json")) == history
    assert reid.status() == status

    # Answered on the earlier screen while no backend ran.
    unheard, before = api.next_task(), {task["id"] for task in api.tasks()}
    api.submit(unheard, choice("id:1", "suggested"))
    with served(reid):
        site = Site(reid, up.login)
        assert (site.label_of(unheard), reid.status()["answers"]) == (1, status["answers"] + 1)
        eventually(lambda: all("shown" in task["data"] for task in api.tasks()))
        assert {task["id"] for task in api.tasks() if task["annotations"]} >= {each["task"] for each in answered}
        assert before - {open_merge["id"]} <= {task["id"] for task in api.tasks()}
        instructions = api.call("GET", f"projects/{project}/")["expert_instruction"]
        assert ("Our own rule" in instructions, "press <b>Tab</b> again" in instructions) == (True, False)
        reid("doctor")

        edited = api.call("GET", f"tasks/{answered[5]['task']}/")
        assert cards(edited)[0] == 1
        api.call("PATCH", f"annotations/{answered[5]['id']}/", {"result": [choice("unusable")]})
        assert site.label_of(edited) is None
        task = Screen(page, site).finish()
        assert site.label_of(task)
