"""Each of the dashboard's actions, in Chromium."""

import json
import shutil

import pytest
from playwright.sync_api import expect

from tests.support.api import choice
from tests.support.command import eventually

pytestmark = pytest.mark.services
MARKUP = '"><img src=x onerror=alert(1)>'


def test_the_leads_day(start_site, browser, drawn, tmp_path):
    site = start_site(REID_REVIEW_SHARE="0")
    reid, unsure = site.reid, site.api.next_task()
    site.api.submit(unsure, choice("unsure"))
    folder = shutil.copytree(drawn / "bounding_box_test", tmp_path / MARKUP)
    reid("import", folder)
    reid("train")
    reid("train")
    login = json.loads(reid("dashboard", "--json"))
    context = browser.new_context(http_credentials={"username": f"Zoë {MARKUP}", "password": login["password"]})
    page = context.new_page()

    def size_of(identity):
        return sum(row["identity"] == str(identity) for row in reid.exported())

    def press(label):
        with page.expect_navigation():
            page.get_by_role("button", name=label, exact=True).first.click()
        assert page.locator('img[src="x"]').count() == 0

    def go(label):
        with page.expect_navigation():
            page.get_by_role("link", name=label).first.click()
        assert page.locator('img[src="x"]').count() == 0

    # Roll back.
    page.goto(login["url"])
    newest = reid.status()["model_version"]
    expect(page.get_by_role("row").filter(has_text="in use").last).to_contain_text(newest)
    earlier = f"v{int(newest[1:]) - 1}"
    press(f"Roll back to {earlier}")
    expect(page.get_by_role("button", name=f"Roll back to {newest}")).to_be_visible()
    expect(page.locator("main")).to_contain_text(f"You rolled back to {earlier}")
    assert reid.status()["model_version"] == earlier
    # The backend goes on with the last model until its own thread has loaded this one.
    eventually(lambda: site.backend.post("/setup", json={}).json()["model_version"] == earlier)

    # Find by number, name, and find by name.
    go("People")
    page.get_by_label("Number or name").fill("#2")
    press("Search")
    go("#2")
    page.wait_for_function(
        "() => [...document.querySelectorAll('.crops label img')].every(image => image.naturalWidth === 64)"
    )
    assert page.locator(".crops label").first.get_attribute("title").startswith(str(folder))
    page.get_by_label("Name").fill(MARKUP)
    press("Save name")
    expect(page.get_by_label("Name")).to_have_value(MARKUP)
    go("People")
    page.get_by_label("Number or name").fill(MARKUP.upper())
    press("Search")
    expect(page.locator(".card bdi")).to_have_text([MARKUP])
    go("#2")

    # Split, then merge with the look-alike that this makes.
    size, split = size_of(2), reid.status()["identities"] + 1
    for box in page.get_by_role("checkbox").all()[:4:2]:
        box.check()
    press("Split off as a new person")
    assert (size_of(2), size_of(split)) == (size - 2, 2)
    press(f"Merge with #{split}")
    assert size_of(2) == size

    # Merge by number, and undo.
    page.get_by_label("Same person as #").fill("1")
    press("Merge")
    expect(page.get_by_role("heading", level=1)).to_contain_text(f"was also #2, #{split}")
    assert size_of(2) == 0
    press("Undo")
    assert size_of(2) == size

    # Move, from the identity and from a search by similar crop.
    page.goto(f"{login['url']}people/2")
    crop = page.get_by_role("checkbox").first.get_attribute("value")
    page.get_by_role("checkbox").first.check()
    page.get_by_label("Ticked crops go to").fill("3")
    press("Move")
    assert size_of(2) == size - 1
    go("People")
    page.get_by_label("Like crop").fill(crop)
    press("Search")
    expect(page.locator(".card b").first).to_have_text("#2")
    press("Move the crop to #2")
    assert size_of(2) == size

    # Settle a "not sure". Its task for a colleague is withdrawn.
    eventually(lambda: reid.status()["queue"]["skipped"] == 1)
    go("Unsettled")
    page.get_by_label("goes to").fill("4")
    press("Settle")
    assert site.label_of(unsure) == 4
    eventually(lambda: reid.status()["queue"]["skipped"] == 0)
    assert [task["data"]["crop"] for task in site.api.tasks()].count(unsure["data"]["crop"]) == 1

    # Enlarge a crop, and mend from the audit with a double click.
    go("Audit")
    page.get_by_role("button", name="Enlarge crop").first.click()
    assert page.locator(".large:popover-open img").bounding_box()["height"] > 400
    page.keyboard.press("Escape")
    identities = reid.status()["identities"]
    with page.expect_navigation():
        page.get_by_role("button", name="New person").first.dblclick()
    expect(page.get_by_role("heading", level=1)).to_have_text("Audit")
    assert reid.status()["identities"] == identities + 1

    reid("name", 3, "W" * 80)
    page.set_viewport_size({"width": 390, "height": 800})
    for path in ("", "people", "people?like=1", "people/3", "unsettled", "audit", "history", "annotators"):
        page.goto(login["url"] + path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, path

    go("History")
    expect(page.get_by_role("row").filter(has_text=f"Rolled the model back to {earlier}")).to_contain_text("Zoë")
    expect(page.get_by_role("row").filter(has_text=f"Named #2 “{MARKUP}”")).to_contain_text(f"Zoë {MARKUP}")
    go("Annotators")
    expect(page.get_by_role("row").filter(has_text=site.login["email"])).to_contain_text("100% of 1")

    # Label Studio is another site, and the browser would add the password to a post from there.
    before = reid.exported()
    page.goto(f"{site.login['url']}/health")
    page.set_content(f'<form method="post" action="{login["url"]}people/2/merge"><button name="other" value="1">Go')
    press("Go")
    expect(page.get_by_role("alert")).to_contain_text("did not come from this dashboard")
    assert reid.exported() == before
