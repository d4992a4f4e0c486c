"""An annotator's day, in Chromium, by keyboard, with the backend behind it. test_screen.py has the screen's details."""

import pytest
from playwright.sync_api import expect

from tests.support.api import cards
from tests.support.command import eventually
from tests.support.screen import ALL_LOADED, Screen

pytestmark = pytest.mark.services


def test_an_annotators_day(up, page):
    screen, known = Screen(page, up), up.reid.status()["identities"]
    assert screen.visible_cards() == cards(screen.task)[:10]

    # Accept the pre-fill.
    prefill = screen.prefill
    assert 0 < screen.task["predictions"][0]["score"] <= 1
    assert up.label_of(screen.finish()) == (known + 1 if prefill == "new" else int(prefill[3:]))

    # Pick from page two.
    thirteenth = cards(screen.task)[12]
    screen.tick_only(f"id:{thirteenth}")
    assert screen.visible_cards() == cards(screen.task)[10:20]
    page.wait_for_function(ALL_LOADED)
    assert up.label_of(screen.finish()) == thirteenth

    # Create a person, and find them on the very next task, on a card and by their number.
    screen.tick_only()
    created = screen.finish()
    newcomer = up.label_of(created)
    assert newcomer > known
    screen.give_number(newcomer)
    screen.expect_sends(f"id:{newcomer}")
    screen.give_number(0)
    screen.tick_only(f"id:{newcomer}")
    expect(page.locator(f'.reid .card img[src="{created["data"]["image"]}"]')).to_be_visible()
    assert up.label_of(screen.finish()) == newcomer

    # Give someone by number.
    screen.give_number(17)
    screen.expect_sends("id:17")
    assert up.label_of(screen.finish()) == 17

    # Submit a number that nobody has, in spite of the warning.
    answers = up.reid.status()["answers"]
    screen.give_number(999)
    screen.expect_bar("^Nobody has this number")
    assert up.label_of(screen.finish()) is None

    # Skip, with the pre-fill still ticked.
    assert up.label_of(screen.finish("Control+Space")) is None
    assert up.reid.status()["answers"] == answers

    # Edit, then delete.
    screen.open_from_list(created)
    screen.expect_sends("new")
    screen.start_edit()
    screen.choose("x", "unusable")
    screen.save()
    eventually(lambda: up.reid.status()["unusable"] == 1)
    assert up.label_of(created) is None
    # An update makes the page load the task again, which would close the menu.
    screen.open_from_list(created)
    screen.expect_sends("unusable")
    page.locator(".lsf-annotation-button_selected .lsf-annotation-button__trigger").click()
    page.get_by_text("Delete Annotation").click()
    page.get_by_text("Delete", exact=True).locator("visible=true").click()
    eventually(lambda: up.reid.status()["unusable"] == 0)
    assert up.reid.status()["answers"] == answers - 1

    # Start Training, and see the new model behind the next pre-fill.
    eventually(lambda: not any(up.reid.status()["jobs"].values()))
    before = up.reid.status()["model_version"]
    page.goto(f"{up.login['url']}/projects/{up.api.project}/settings/ml")
    page.get_by_role("button", name="Machine learning model options").click()
    page.get_by_text("Start Training", exact=True).click()
    page.locator("button", has_text="Start Training").click()
    eventually(lambda: up.backend.post("/setup", json={}).json()["model_version"] != before)
    assert Screen(page, up).task["predictions"][0]["model_version"] == up.reid.status()["model_version"]
