"""An annotator's day, in Chromium, by keyboard."""

import pytest
from playwright.sync_api import expect

from tests.support.api import cards
from tests.support.command import eventually
from tests.support.screen import ALL_LOADED, SCROLLS, Screen

pytestmark = pytest.mark.services

CONTRAST = """(() => {
    const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(c => (c / 255) ** 2.2)
        .reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
    let box = document.querySelector('.reid');
    while (getComputedStyle(box).backgroundColor === 'rgba(0, 0, 0, 0)') box = box.parentElement;
    const behind = light(getComputedStyle(box).backgroundColor);
    const ratios = [...document.querySelectorAll('.reid :is(.card b, .plain, .pager label, .pager h3, .pager h4)')]
        .map(text => light(getComputedStyle(text).color) / behind);
    return [behind, Math.min(...ratios.map(ratio => Math.max(ratio, 1 / ratio)))] })()"""


def test_the_screen_fits_and_is_readable_in_both_themes(up, page):
    screen = Screen(page, up)
    assert screen.visible_cards() == cards(screen.task)[:10]
    assert page.locator(".reid .card img:visible").count() == 30
    page.wait_for_function(ALL_LOADED)
    assert page.evaluate(SCROLLS) == []
    assert page.locator(".reid").bounding_box()["height"] > 500
    behind, contrast = page.evaluate(CONTRAST)
    assert behind > 0.8
    assert contrast > 7
    page.locator("button[class*=themeToggle]").click()
    page.wait_for_function(f"{CONTRAST}[0] < 0.2 && {CONTRAST}[1] > 7")
    page.get_by_text("Instructions").click()
    expect(page.get_by_text("Who is the person on the left?")).to_be_visible()


def test_an_annotators_day(up, page):
    screen, known = Screen(page, up), up.reid.status()["identities"]

    # Accept the pre-fill.
    prefill = screen.prefill
    screen.expect_framed(prefill)
    assert 0 < screen.task["predictions"][0]["score"] <= 1
    assert up.label_of(screen.finish()) == (known + 1 if prefill == "new" else int(prefill[3:]))

    # Press the key of the card that is chosen already. It stays the answer.
    while screen.prefill == "new":
        screen.choose("s", "unsure")
        assert up.label_of(screen.finish()) is None
    first = cards(screen.task)[0]
    screen.press("1")
    expect(page.locator(".reid .answers input:checked")).to_have_count(0)
    screen.expect_framed(f"id:{first}")
    assert up.label_of(screen.finish()) == first

    # Pick from page two.
    screen.press("w")
    expect(page.locator(".reid .card.p2:visible")).to_have_count(10)
    thirteenth = cards(screen.task)[12]
    screen.choose("Shift+3", f"id:{thirteenth}")
    assert screen.visible_cards() == cards(screen.task)[10:20]
    page.wait_for_function(ALL_LOADED)
    assert up.label_of(screen.finish()) == thirteenth

    # Create a person, and find them on the very next task.
    screen.choose("n", "new")
    created = screen.finish()
    newcomer = up.label_of(created)
    assert newcomer > known
    place = cards(screen.task).index(newcomer)
    screen.choose(["", "Shift+", "Alt+"][place // 10] + str((place + 1) % 10), f"id:{newcomer}")
    expect(page.locator(f'.reid .card img[src="{created["data"]["image"]}"]')).to_be_visible()
    assert up.label_of(screen.finish()) == newcomer

    # Name someone by number.
    screen.choose("o", "other")
    screen.press("Tab", "1", "7", "Tab")
    assert up.label_of(screen.finish()) == 17

    # Skip, with the pre-fill still chosen.
    answers = up.reid.status()["answers"]
    assert up.label_of(screen.finish("Control+Space")) is None
    assert up.reid.status()["answers"] == answers

    # Edit, then delete.
    page.goto(f"{up.login['url']}/projects/{up.api.project}/data?task={created['id']}")
    update = page.locator("button", has_text="Update").first
    expect(update).to_be_visible()
    expect(page.locator('.reid .answers input[name="new"]')).to_be_checked()
    # A change in the first moment after loading does not count as one, and leaves Update disabled.
    eventually(lambda: screen.choose("s", "unsure") or update.is_enabled() or screen.choose("n", "new"))
    screen.choose("x", "unusable")
    screen.press("Control+Enter")
    eventually(lambda: up.reid.status()["unusable"] == 1)
    assert up.label_of(created) is None
    # An update makes the page load the task again, which would close the menu.
    page.reload()
    expect(page.locator('.reid .answers input[name="unusable"]')).to_be_checked()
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
