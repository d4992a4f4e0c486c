"""The backend behind a real Label Studio, with answers given through its API."""

import json
import os
import shutil
import signal
from pathlib import Path

import httpx
import pytest
from werkzeug import Response

from ml_backend.labelstudio.server import Server
from tests.support.api import cards, choice
from tests.support.command import eventually
from tests.support.proxy import proxy_to

pytestmark = pytest.mark.services


def answer_truly(site, numbers):
    task = site.api.next_task()
    assert task, "the queue ran dry"
    person = site.person_in(task)
    assert sorted(cards(task)) == sorted(numbers.values())
    site.api.submit(task, choice(f"id:{numbers[person]}" if person in numbers else "new"))
    numbers.setdefault(person, len(numbers) + 1)
    return task


def trainings(site):
    return [model["state"] for model in site.reid.status()["models"] if model["kind"] == "train"]


def test_every_route_but_health_needs_the_secret(up):
    assert up.backend.get("/health", auth=None).status_code == 200
    for route in ("/setup", "/predict", "/webhook", "/anything"):
        assert up.backend.post(route, json={}, auth=None).status_code == 401
        assert up.backend.post(route, json={}, auth=("reid", "sécret")).status_code == 401
    eventually(
        lambda: up.backend.post("/setup", json={}).json() == {"model_version": up.reid.status()["model_version"]}
    )


def test_bad_bodies_are_refused_and_foreign_tasks_get_no_prediction(up):
    for body in (b"", b"[]", b"\xff", b'{"tasks": 3, "action": 3}'):
        assert {up.backend.post(route, content=body).status_code for route in ("/predict", "/webhook")} == {400}
    assert up.send_webhook("START_TRAINING", project={"id": 999}).status_code == 409
    assert up.backend.post("/predict", json={"tasks": [{"data": {}}, {"meta": 3}]}).json()["results"] == [[], []]


def test_the_private_server_is_closed_to_outsiders(up):
    with httpx.Client(base_url=up.login["url"], trust_env=False) as stranger:
        assert stranger.get(up.api.tasks()[0]["data"]["image"]).status_code == 401
        stranger.get("/user/signup/")
        form = {
            "email": "a@example.com",
            "password": "long-enough-9",
            "csrfmiddlewaretoken": stranger.cookies["csrftoken"],
        }
        assert stranger.post("/user/signup/", data=form).status_code == 403
    private = up.reid.workspace / "private"
    assert private.stat().st_mode & 0o077 == 0
    assert not up.api.http.get("/data/local-files/?d=../private/login.json").is_success
    logs = "".join(log.read_text() for log in (private / "logs").iterdir())
    assert not [secret for secret in (up.secret, up.login["token"], up.login["password"]) if secret in logs]


def test_crops_skip_django_for_a_signed_in_browser_alone(up, page):
    address = up.login["url"] + up.api.tasks()[0]["data"]["image"]
    reply = page.request.get(address)
    assert (reply.body()[:4], reply.headers["cache-control"]) == (b"\x89PNG", "private, max-age=300")
    assert "set-cookie" not in reply.headers
    [session] = [cookie["value"] for cookie in page.context.cookies() if cookie["name"] == "sessionid"]
    assert httpx.get(address, cookies={"sessionid": session[:-2]}, trust_env=False).status_code == 401
    assert not page.request.get(address.replace("d=crops/", "d=crops/../../private/")).ok


def test_the_queue_is_topped_up_in_the_middle_of_a_whole_listing(start_site, monkeypatch):
    site = start_site(REID_ROUND_SHARE="0.35", REID_REVIEW_SHARE="0", REID_LEARNER="light")
    eventually(lambda: site.reid.status()["queue"]["open"] == 51)
    open_at_each_page, call = [], Server._call

    def slow_listing(server, what, *rest, query="", **parameters):
        if what == "list the tasks" and "updated_at" not in query:
            open_at_each_page.append(site.reid.status()["queue"]["open"])
            for _ in range(30 if len(open_at_each_page) == 1 else 0):
                site.api.submit(site.api.next_task(), choice("unusable"))
        return call(server, what, *rest, query=query, **parameters)

    monkeypatch.setattr(Server, "_call", slow_listing)
    site.reid("sync")
    assert open_at_each_page[:2] == [51, 51]
    assert (len(site.api.tasks()), site.reid.status()["answers"]) == (51 + 30, 30)


def test_rounds_retrain_once_each_until_the_budget_is_spent(start_site):
    site, numbers, given = start_site(REID_ROUND_SHARE="0.125", REID_BUDGET="0.25", REID_REVIEW_SHARE="0"), {}, []
    for finished_rounds in (1, 2):
        given += [answer_truly(site, numbers) for _ in range(18)]
        eventually(lambda: trainings(site) == ["published"] * finished_rounds)  # noqa: B023
    # This process was not given the budget, and must not queue past it.
    del site.reid.environment["REID_BUDGET"]
    site.reid("sync")
    assert site.api.next_task() is None
    status = site.reid.status()
    assert (status["answers"], status["round"], status["stopped"]) == (36, 2, "the budget is spent")
    assert trainings(site) == ["published"] * 2
    exported = {row["source"]: row["identity"] for row in site.reid.exported() if row["identity"]}
    assert exported == {site.sources[task["data"]["crop"]]: str(numbers[site.person_in(task)]) for task in given}


def test_each_kind_of_event_has_the_right_effect_with_or_without_its_webhook(start_site):
    site = start_site(REID_LEARNER="light", REID_SYNC_SECONDS="3600")
    api, reid = site.api, site.reid
    backup = shutil.copytree(reid.workspace, reid.workspace.with_name("backup"))

    first = api.next_task()
    made = api.submit(first, choice("new"))
    for _ in range(2):
        assert site.send_webhook("ANNOTATION_CREATED", task=first, annotation=made).status_code == 200
    assert (reid.status()["answers"], reid.status()["identities"]) == (1, 1)

    skipped = api.next_task()
    api.submit(skipped, choice("id:1"), was_cancelled=True)
    copied = api.next_task()
    assert api.act("predictions_to_annotations", [copied])["detail"] == "Created 1 annotations"
    reid("sync")
    assert (reid.status()["labelled"], reid.status()["queue"]["skipped"]) == (1, 1)

    with site.webhooks_lost():
        second = api.next_task()
        missed = api.submit(second, choice("id:1"))
        api.call("PATCH", f"annotations/{made['id']}/", {"result": [choice("unusable")]})
        assert (site.label_of(first), site.label_of(second)) == (1, None)
        reid("sync")
        assert (site.label_of(first), site.label_of(second)) == (None, 1)
        third = api.next_task()
        api.submit(third, choice("new"))
        api.call("DELETE", f"annotations/{missed['id']}/")
        reid("sync")
        assert (site.label_of(second), site.label_of(third)) == (None, 2)

    # A listing took this answer in before its webhook came, and the next task still gets the new person.
    with site.webhooks_lost():
        overtaken = api.submit(early := api.next_task(), choice("new"))
        reid("sync")
    site.send_webhook("ANNOTATION_CREATED", task=early, annotation=overtaken)
    assert 3 in cards(api.next_task())

    # A late copy of the first webhook must not undo the edit.
    site.send_webhook("ANNOTATION_CREATED", task=first, annotation=made)
    assert site.label_of(first) is None
    api.act("delete_tasks_annotations", [first])
    assert reid.status()["unusable"] == 0

    # Emptying the project sends nothing, loses nothing, and the queue comes back with the ids reused.
    api.call("DELETE", f"projects/{api.project}/tasks/")
    reid("sync")
    assert site.label_of(third) == 2
    crops = [task["data"]["crop"] for task in api.tasks()]
    assert len(set(crops)) == len(crops) == reid.status()["queue"]["open"] > 10
    assert third["data"]["crop"] not in crops

    assert "an older copy" in reid.refusal("sync", "--workspace", backup)

    api.call("DELETE", f"projects/{api.project}/")
    assert "is gone" in reid.refusal("sync")
    assert reid.status()["jobs"]["failed"][0]["kind"] == "sync"
    assert reid.finish("connect").code == 0
    reid("sync")
    assert (site.label_of(third), reid.status()["jobs"]["failed"]) == (2, [])


def test_the_timer_finds_lost_answers_and_three_annotators_all_get_fresh_cards(start_site):
    site = start_site(REID_LEARNER="light", REID_SYNC_SECONDS="2", REID_TWICE_SHARE="0")
    with site.webhooks_lost():
        task = site.api.next_task()
        site.api.submit(task, choice("new"))
        eventually(lambda: site.label_of(task) == 1)

    colleague, third = (site.colleague(name) for name in "bc")
    held = {api: api.next_task() for api in (site.api, colleague, third)}
    # The backend is not asked for a pre-fill that Label Studio has stored, and must keep track regardless.
    site.api.act("retrieve_tasks_predictions", site.api.tasks()[5:6])
    for created, api in enumerate([site.api, colleague, third, third, site.api, colleague], start=2):
        api.submit(held[api], choice("new"))
        held[api] = api.next_task()
        assert sorted(cards(held[api])) == list(range(1, created + 1))
        [prefill] = held[api]["predictions"]
        assert prefill["result"][0]["value"]["choices"] == (
            [f"id:{card[0][1]}" for card in held[api]["data"]["shown"][2] if card[-1]] or ["new"]
        )

    # What one skips goes to the other, with the people made since.
    site.api.submit(held[site.api], was_cancelled=True)
    colleague.submit(held[colleague], choice("new"))
    inherited = colleague.next_task()
    assert inherited["id"] == held[site.api]["id"]
    assert 8 in cards(inherited)


def test_the_queue_is_topped_up_during_a_training_and_a_killed_training_is_run_again(start_site):
    site, numbers = start_site(REID_TRAIN_STEPS="100000", REID_SYNC_SECONDS="2", REID_REVIEW_SHARE="0"), {}
    for _ in range(8):
        answer_truly(site, numbers)
    eventually(lambda: any("Training" in str(job["progress"]) for job in site.reid.status()["jobs"]["running"]))
    for _ in range(22):
        answer_truly(site, numbers)
    assert trainings(site) == ["building"]

    log = site.reid.workspace / "private" / "logs" / "heavy-worker.log"
    os.kill(writer_of(log), signal.SIGKILL)
    eventually(lambda: log.read_text().count("Building v1") == 2 and site.reid.status()["jobs"]["running"])


def test_left_alone_the_backend_trains_on_and_then_stops_by_itself(start_site):
    site, numbers = start_site(REID_KEEP_TRAINING="true", REID_TRAIN_STEPS="1", REID_REVIEW_SHARE="0"), {}
    eventually(lambda: "published" in trainings(site))
    for _ in range(3):
        answer_truly(site, numbers)
    eventually(lambda: site.reid.status()["training_is_paused"], seconds=600, pause=1)
    site.reid("sync")
    assert set(trainings(site)) <= {"published", "deleted"}
    assert "Training has paused" in site.backend.get("dashboard/").text


def writer_of(log):
    """The process that this test's `reid up` started with that log as its output."""
    [pid] = [int(out.parts[2]) for out in Path("/proc").glob("[0-9]*/fd/1") if os.path.realpath(out) == str(log)]
    return pid


def test_the_dashboard_is_at_label_studios_own_address(up):
    lead = json.loads(up.reid("dashboard", "--json"))
    assert lead["url"] == f"{up.login['url']}/reid/dashboard/"
    statuses = [
        httpx.get(lead["url"], auth=("Ann", each), trust_env=False).status_code for each in (up.secret, "wrong")
    ]
    assert statuses == [200, 401]


def test_a_server_without_dates_or_of_another_version_is_usable_and_the_version_is_named(up):
    def as_another_server(request, forward):
        return Response('{"release": "1.99.0"}') if request.path == "/api/version/" else forward()

    with proxy_to(up.login["url"], dated=False) as proxy:
        proxy.handle, server = as_another_server, Server(proxy.url, up.login["token"])
        assert "date" not in httpx.get(f"{proxy.url}/health", trust_env=False).headers
        assert "1.99.0, and the screen is tested on" in server.describe_version()
        assert server.tasks(up.api.project)[1]
