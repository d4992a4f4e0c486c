"""What goes wrong on Label Studio's side takes no answer from the workspace, and a backup takes in later ones."""

import base64
import json
import shutil
import time

import pytest
from werkzeug import Response

from ml_backend.api import Reid
from ml_backend.core.questions.question import Verdict
from ml_backend.labelstudio.link import read_link
from ml_backend.settings import Settings
from ml_backend.workspace.paths import Paths
from ml_backend.workspace.workspace import Workspace
from tests.support.api import cards, choice, typed
from tests.support.command import eventually
from tests.support.proxy import proxy_to
from tests.support.stack import Site
from tests.support.team import Team

pytestmark = pytest.mark.services


def labels(reid):
    return {row["source"]: row["identity"] for row in reid.exported() if row["identity"]}


def expired_token():
    def part(claims):
        return base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")

    return f"{part({'alg': 'HS256'})}.{part({'token_type': 'refresh', 'exp': int(time.time()) - 9})}.c2ln"


def test_a_short_listing_a_dead_token_and_a_lost_project_delete_nothing(stack, add_site):
    with proxy_to(stack.login["url"]) as proxy, proxy_to(stack.login["url"]) as decoy:
        lead = stack.api.call("GET", "current-user/whoami")
        site = add_site(LABEL_STUDIO_URL=proxy.url, REID_LEARNER="light", REID_ROUND_SHARE="0.4")
        reid = site.reid
        for _ in range(4):
            site.api.submit(site.api.next_task(), choice("new"))
        kept, tasks = labels(reid), eventually(lambda: len(site.api.tasks()) > 50 and len(site.api.tasks()))
        assert len(kept) == 4

        def rewritten(change):
            def handle(request, forward):
                reply = forward()
                return change(reply, reply.get_json()) if request.args.get("page_size") == "40" else reply

            return handle

        def as_json(**page):
            return Response(json.dumps(page), content_type="application/json")

        for change, message in (
            (lambda reply, page: as_json(tasks=page["tasks"][-2:], total=2), "listed only 2"),
            (lambda reply, page: as_json(tasks=[], total=page["total"]), "listed only 0"),
            (lambda reply, page: reply if page["total"] == tasks else Response("{}", 404), "HTTP 404"),
            (lambda reply, page: Response(reply.data[:-50]), "broke off"),
            (lambda reply, page: Response(status=307, headers={"Location": decoy.url}), "HTTP 307"),
            (
                lambda reply, page: as_json(
                    tasks=[t | {"annotations": []} for t in page["tasks"]], total=page["total"]
                ),
                "",
            ),
        ):
            proxy.handle = rewritten(change)
            assert message in reid.attempt("sync").err
            assert labels(reid) == kept
        proxy.handle = lambda _, forward: forward()
        reid("sync")
        assert len(site.api.tasks()) == tasks

        # No address in a request is fetched.
        task = site.api.next_task() | {"data": {"image": decoy.url}}
        body = {"hostname": decoy.url, "access_token": lead["email"], "tasks": [task], "params": {"url": decoy.url}}
        assert {site.backend.post(route, json=body).status_code for route in ("setup", "predict")} == {200}
        site.send_webhook("START_TRAINING", url=decoy.url, task=task)

        for token in (expired_token(), "0" * 40):
            assert "token" in reid.refusal("sync", LABEL_STUDIO_API_KEY=token)
            assert labels(reid) == kept

        for emptying in (f"projects/{site.api.project}/tasks/", f"projects/{site.api.project}/"):
            site.api.call("DELETE", emptying)
            reid.attempt("sync")
            assert labels(reid) == kept
        reid("connect")
        again = Site(reid, stack.login)
        task = eventually(again.api.next_task)
        assert (sorted(cards(task)), again.api.project != site.api.project) == ([1, 2, 3, 4], True)
        again.api.submit(task, choice("id:2"))
        assert labels(reid) == kept | {again.sources[task["data"]["crop"]]: "2"}
        assert decoy.seen == []


def test_a_backup_taken_while_people_label_is_restored_with_all_that_they_answered_since(stack, add_site, tmp_path):
    site = add_site(REID_LEARNER="light", REID_TWICE_SHARE="0")
    reid, team = site.reid, Team([site.colleague(name) for name in "abc"], seed=0, pause=0.3)
    with team.working():
        eventually(lambda: team.submitted >= 5)
        reid("backup", tmp_path / "backup.zip")
        goal = team.submitted + 25
        eventually(lambda: team.submitted >= goal)
    # Numbered in the opposite order of their tasks.
    held = [(api, api.next_task()) for api in team.apis[:2]]
    for api, task in sorted(held, key=lambda pair: -pair[1]["id"]):
        api.submit(task, choice("new"))
    # A person is made, matched and withdrawn, and their first crop then makes another.
    founder = eventually(site.api.next_task)
    withdrawn = site.api.submit(founder, choice("new"))
    site.api.submit(eventually(site.api.next_task), choice(f"id:{site.label_of(founder)}"))
    site.api.call("DELETE", f"annotations/{withdrawn['id']}/")
    site.api.submit(founder, choice("new"))
    task = eventually(site.api.next_task)
    site.api.submit(task, choice("other"), typed(max(cards(task))))
    reid("sync")
    before = reid.exported()
    # A script's tick on someone who has just lost their only crop is void. A restore cannot tell, and takes it.
    with Workspace.open(reid.workspace) as workspace:
        about = "SELECT path FROM log JOIN questions ON question = questions.id JOIN sources USING (crop)"
        void = {frozenset(row) for row in workspace.database.rows(f"{about} WHERE verdict = ?", Verdict.VOID)}

    assert "not empty" in reid.refusal("restore", tmp_path / "backup.zip")
    shutil.rmtree(reid.workspace.rename(tmp_path / "lost"), ignore_errors=True)
    reid("restore", tmp_path / "backup.zip")
    assert 0 < len(labels(reid)) < sum(bool(row["identity"]) for row in before) - 10
    assert "not connected" in reid.refusal("sync")
    assert "since the backup" in reid("connect")
    assert site.api.http.get(site.api.tasks()[0]["data"]["image"]).status_code == 200
    restored = groups(reid.exported())
    assert groups(before) <= restored <= groups(before) | void
    assert Reid(reid.workspace).status()["jobs"]["failed"] == []

    task = eventually(site.api.next_task)
    site.api.submit(task, choice("new"))
    assert len(groups(reid.exported())) == len(restored) + 1


def test_an_answer_in_the_backup_that_was_deleted_and_given_again_is_another_person(add_site, tmp_path):
    site = add_site(REID_LEARNER="light", REID_TWICE_SHARE="0")
    api, reid, founder = site.api, site.reid, site.api.next_task()
    withdrawn = api.submit(founder, choice("new"))
    reid("backup", tmp_path / "backup.zip")
    api.submit(api.next_task(), choice("id:1"))
    api.call("DELETE", f"annotations/{withdrawn['id']}/")
    api.submit(founder, choice("new"))
    api.submit(api.next_task(), choice("id:2"))
    before = labels(reid)
    assert sorted(before.values()) == ["1", "2", "2"]
    reid.workspace.rename(tmp_path / "lost")
    reid("restore", tmp_path / "backup.zip")
    reid("connect")
    assert labels(reid) == before


def test_a_backup_from_before_the_project_catches_up_and_a_new_token_reaches_running_processes(stack, drawn, tmp_path):
    reid = stack.reid("early", REID_LEARNER="light")
    reid("import", drawn, "--hide-labels")
    eventually(lambda: reid.status()["model_version"])
    reid("backup", tmp_path / "backup.zip")
    reid("connect")
    site = Site(reid, stack.login)
    for value in ("new", "new", "id:2"):
        site.api.submit(eventually(site.api.next_task), choice(value))
    before = labels(reid)
    reid.workspace.rename(stack.workspaces / "early, moved aside")
    reid("restore", tmp_path / "backup.zip")
    (stack.workspaces / "early, moved aside").rename(tmp_path / "lost")
    reid("connect")
    assert labels(reid) == before

    # The backend's environment still holds the first token.
    token = site.colleague("b").http.headers["Authorization"].split()[1]
    reid("connect", "--api-key", token)
    started_with = Settings(label_studio_url=stack.login["url"], label_studio_api_key=stack.login["token"])
    assert read_link(Paths.existing(reid.workspace), started_with).token == token
    reid.workspace.rename(tmp_path / "done")


def groups(rows):
    """A person whom no card ever showed may get another number."""
    people = {row["identity"] for row in rows} - {""}
    return {frozenset(row["source"] for row in rows if row["identity"] == person) for person in people}
