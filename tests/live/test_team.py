"""Several annotators, merge questions and erasure, in a real Label Studio."""

import json
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from ml_backend.workspace.workspace import Workspace
from tests.support.api import cards, choice
from tests.support.command import eventually
from tests.support.screen import ALL_LOADED, SCROLLS, Screen, signed_in
from tests.support.stack import PASSWORD
from tests.support.team import differences

pytestmark = pytest.mark.services
MARKUP = "<b>Bo</b> & $image"


def test_two_annotators_create_one_person_at_once_and_a_merge_question_mends_it(start_site, browser, page):
    site = start_site(REID_LEARNER="light", REID_TWICE_SHARE="0", REID_REVIEW_SHARE="0")
    site.colleague("b")
    ann, bob = Screen(page, site), Screen(signed_in(browser, site.login["url"], "b@example.com", PASSWORD), site)
    assert ann.task["id"] != bob.task["id"]
    assert cards(ann.task) == cards(bob.task) == []
    first, second = ann.finish(), bob.finish()
    assert (site.label_of(first), site.label_of(second), sorted(cards(bob.task))) == (1, 2, [1, 2])

    # Each sees what the other has just done, and what the lead has.
    site.reid("name", 1, MARKUP)
    ann.choose("x", "unusable")
    ann.finish()
    assert sorted(ann.visible_cards()) == [1, 2]
    expect(ann.page.locator(".reid .card em")).to_have_text(MARKUP)

    # The link leads to everyone, with no password.
    with ann.page.expect_popup() as opened:
        ann.page.get_by_text("Search all people").click()
    expect(opened.value.locator(".card")).to_have_count(2)
    opened.value.wait_for_function("() => [...document.images].every(image => image.naturalWidth === 64)")
    opened.value.close()

    [merge] = eventually(lambda: site.api.merge_tasks())
    before_it = [task for task in site.api.tasks() if ann.task["id"] < task["id"] < merge["id"]]
    site.api.act("delete_tasks", before_it)
    site.reid("sync")
    for screen in (ann, bob):
        screen.choose("x", "unusable")
        screen.finish()
    assert (ann.task["id"], ann.task["predictions"]) == (merge["id"], [])
    expect(ann.page.get_by_text("tick every card that is also #2")).to_be_visible()
    ann.page.wait_for_function(ALL_LOADED)
    assert ann.page.evaluate(SCROLLS) == []

    # "Not sure" goes to the colleague.
    ann.choose("s", "unsure")
    ann.finish()
    _, again = eventually(lambda: len(tasks := site.api.merge_tasks()) == 2 and tasks)
    assert site.reid.status()["identities"] == 2
    site.api.act("delete_tasks", [task for task in site.api.tasks() if ann.task["id"] < task["id"] < again["id"]])
    site.reid("sync")
    for screen in (ann, bob):
        screen.choose("x", "unusable")
        screen.finish()
    assert ann.task["id"] != again["id"] == bob.task["id"]
    bob.choose("1", "id:1")
    bob.finish()
    assert (site.label_of(first), site.label_of(second), cards(bob.task)) == (1, 1, [1])
    site.reid("sync")
    [change, _] = json.loads(site.reid("history", "--json"))["changes"]
    assert (change["summary"], change["author"]) == ("Merged #2 into #1", "b@example.com")


def test_a_second_opinion_and_a_tie_break_each_come_from_someone_else(start_site):
    site = start_site(REID_LEARNER="light", REID_TWICE_SHARE="1", REID_REVIEW_SHARE="0", REID_BUDGET="0.014")
    ann, bob, cat = site.api, site.colleague("b"), site.colleague("c")
    first = ann.next_task()
    ann.submit(first, choice("new"))
    second = bob.next_task()
    bob.submit(second, choice("unusable"))

    for api, earlier in ((ann, second), (bob, first)):
        task = eventually(api.next_task)
        assert task["data"]["crop"] == earlier["data"]["crop"]
        assert cards(task) == ([1] if api is ann else [])
        api.submit(task, choice("unusable"))
    status = site.reid.status()
    assert (site.label_of(first), status["unusable"], status["unsettled"]) == (None, 1, 1)

    task = eventually(cat.next_task)
    cat.submit(task, choice("new"))
    site.reid("sync")
    assert (task["data"]["crop"], site.label_of(first)) == (first["data"]["crop"], 1)
    assert [api.next_task() for api in (ann, bob, cat)] == [None] * 3
    assert [task["cancelled_annotations"] for task in ann.tasks()] == [0] * 5


def test_a_tie_break_that_an_edit_makes_needless_is_deleted_and_no_answer_with_it(start_site):
    site = start_site(REID_LEARNER="light", REID_TWICE_SHARE="0", REID_REVIEW_SHARE="0")
    task = site.api.next_task()
    annotation = site.api.submit(task, choice("unsure"))

    def about_that_crop():
        return [each for each in site.api.tasks() if each["data"]["crop"] == task["data"]["crop"]]

    site.reid("sync")
    _, tie_break = about_that_crop()
    assert [each["was_cancelled"] for each in tie_break["annotations"]] == [True]
    site.api.call("PATCH", f"annotations/{annotation['id']}/", {"result": [choice("new")]})
    site.reid("sync")
    assert [each["id"] for each in about_that_crop()] == [task["id"]]
    with Workspace.open(site.reid.workspace) as workspace:
        assert not differences(site, workspace)


def test_reviews_are_mixed_into_rounds_and_a_doubted_crop_is_asked_afresh(start_site):
    # Six rounds, so that some are still to be planned once the mistake shows, however far the queue runs ahead.
    site = start_site(REID_LEARNER="light", REID_ROUND_SHARE="0.15", REID_BUDGET="0.9", REID_REVIEW_SHARE="0.1")
    numbers, kinds, wrong = {}, [], set()

    def next_or_end():
        if task := site.api.next_task():
            return task
        site.reid("sync")
        return site.api.next_task()

    while task := next_or_end():
        crop, person = task["data"]["crop"], site.person_in(task)
        kinds.append("merge" if task["data"]["kind"] == "merge" else "afresh" if crop in wrong else "crop")
        answer = f"id:{numbers[person]}" if person in numbers else "new"
        if kinds[-1] == "merge":
            answer = "new"
        elif kinds[-1] == "crop" and numbers.get(person, 1) != 1 and not wrong:
            answer, wrong, mistake = "id:1", {crop}, task
        elif kinds[-1] == "crop":
            numbers.setdefault(person, len(numbers) + 1)
        site.api.submit(task, choice(answer))
    assert 130 < len(kinds) <= 130 * 1.1
    assert "crop" in kinds[kinds.index("afresh") :]
    assert site.label_of(mistake) == numbers[site.person_in(mistake)]


def test_the_leads_questions_come_next_and_are_asked_once(start_site):
    site = start_site(REID_LEARNER="light", REID_ROUND_SHARE="0.4", REID_REVIEW_SHARE="0", REID_TWICE_SHARE="0")
    ann, bob = site.api, site.colleague("b")
    for _ in range(6):
        ann.submit(ann.next_task(), choice("new"))
    site.reid("audit", "--queue-duplicates", 2)
    site.reid("sync")
    assert site.reid.status()["queue"]["open"] > 40
    first = ann.next_task()
    eventually(lambda: [task["overlap"] for task in ann.merge_tasks()] == [1, 2])
    second = bob.next_task()
    assert [first["id"], second["id"]] == [task["id"] for task in ann.merge_tasks()]
    for api, task in ((ann, first), (bob, second)):
        api.submit(task, choice("new"))
    eventually(lambda: all(task["is_labeled"] for task in ann.merge_tasks()))
    assert [api.next_task()["data"]["kind"] for api in (ann, bob)] == ["crop", "crop"]


def test_a_closed_tab_holds_its_task_for_ten_minutes_at_most(up):
    task = up.api.next_task()
    minutes = "SELECT (julianday(expire_at) - julianday('now')) * 1440 FROM tasks_tasklock WHERE task_id = ?"
    with closing(sqlite3.connect(up.reid.workspace / "private" / "label-studio" / "label_studio.sqlite3")) as database:
        assert 0 < max(database.execute(minutes, [task["id"]]))[0] <= 10


def test_a_task_that_goes_back_to_the_queue_gets_todays_cards(start_site):
    site = start_site(REID_LEARNER="light", REID_ROUND_SHARE="0.2", REID_SYNC_SECONDS="2", REID_REVIEW_SHARE="0")
    api = site.api
    answers = [api.submit(api.next_task(), choice("new")) for _ in range(7)]
    api.act("delete_tasks_annotations", [{"id": each["task"]} for each in answers[:3]])
    with site.webhooks_lost():
        api.call("DELETE", f"annotations/{answers[3]['id']}/")
    eventually(lambda: sorted(cards(api.tasks()[0])) == [5, 6, 7])
    for answer in answers[:4]:
        task = api.next_task()
        assert (task["id"], sorted(cards(task))) == (answer["task"], [5, 6, 7])
        api.submit(task, choice("unusable"))


def test_an_audit_fills_the_queue_and_a_forgotten_person_leaves_every_task(start_site):
    site = start_site(REID_ROUND_SHARE="0.2", REID_REVIEW_SHARE="0", REID_BUDGET="0.2")
    api, reid, answered = site.api, site.reid, []
    for _ in range(29):
        answered.append(api.next_task())
        api.submit(answered[-1], choice("id:1" if len(answered) in (2, 3) else "new"))
    reid("audit", "--queue-duplicates", 30)
    reid("sync")
    merge = api.next_task()
    api.submit(merge, choice("new"))
    assert merge["data"]["kind"] == "merge"
    listed = [each["identities"] for each in json.loads(reid("audit", "--json"))["duplicates"]]
    assert sorted((merge["data"]["identity"], cards(merge)[0])) not in listed

    reid("name", 1, "Tall Umbrella")
    api.submit(api.next_task(), choice("new"))
    pictures = [task["data"]["image"] for task in answered[:3]]
    assert sum(pictures[0] in json.dumps(task) for task in api.tasks()) > 20
    labels = [row for row in reid.exported() if row["identity"] not in ("", "1")]
    assert "Erased them from the Label Studio project" in reid("forget", "--identity", 1, "--yes")
    everything = json.dumps(api.tasks())
    assert not [trace for trace in (*pictures, "Tall Umbrella") if trace in everything]
    assert api.http.get(pictures[0]).status_code == 404
    assert [row for row in reid.exported() if row["identity"]] == labels

    eventually(lambda: not reid.status()["still_to_forget"])
    *earlier, newest = reid.status()["models"]
    assert ({model["state"] for model in earlier}, newest["kind"]) == ({"deleted"}, "train")
    # A card for the forgotten person may still have been on someone's screen.
    api.call("POST", f"tasks/{answered[9]['id']}/annotations/", {"result": [choice("id:1")], "lead_time": 1})
    assert "1" not in {row["identity"] for row in reid.exported()}
