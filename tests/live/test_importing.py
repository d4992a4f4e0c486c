"""Importing from a project on a real Label Studio, and into one while it is live."""

import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from ml_backend.workspace.workspace import Workspace
from tests.support.api import Api, cards, choice
from tests.support.command import Reid, eventually
from tests.support.files import SHIRTS, mot_frames, write_mot
from tests.support.screen import ALL_LOADED, SCROLLS, Screen

pytestmark = pytest.mark.services
BOXES = """<View><Image name="photo" value="$image"/>
<RectangleLabels name="kind" toName="photo"><Label value="Person"/><Label value="Car"/></RectangleLabels>
<TextArea name="person_id" toName="photo" perRegion="true"/></View>"""
WHOLE = """<View><Image name="photo" value="$image"/>
<Choices name="pick" toName="photo"><Choice value="Ann"/><Choice value="Bob"/></Choices></View>"""


def project_with(up, config, frames):
    api = Api(up.login["url"], up.login["token"])
    api.project = api.call("POST", "projects/", {"title": "Earlier work", "label_config": config})["id"]
    for number in frames:
        png = io.BytesIO()
        Image.fromarray(list(mot_frames())[number - 1]).save(png, "PNG")
        api.http.post(f"/api/projects/{api.project}/import", files={"f": (f"{number}.png", png)}).raise_for_status()
    return api


def box(left, kind, person=None):
    """Around a shirt: 24 pixels square, from the top at 20."""
    place = {"x": left / 1.6, "y": 20 / 0.96, "width": 15, "height": 25, "rotation": 0}
    common = {"id": f"at{left}", "to_name": "photo"}
    labelled = [common | {"from_name": "kind", "type": "rectanglelabels", "value": place | {"rectanglelabels": [kind]}}]
    return labelled + [
        common | {"from_name": "person_id", "type": "textarea", "value": place | {"text": [person]}}
    ] * bool(person)


@pytest.fixture
def reid(up, tmp_path):
    return Reid(tmp_path / "workspace", LABEL_STUDIO_URL=up.login["url"], LABEL_STUDIO_API_KEY=up.login["token"])


def test_boxes_come_with_their_identities_and_a_repeat_brings_only_what_is_new(up, reid):
    api = project_with(up, BOXES, (5, 6, 15))
    first, second, third = api.tasks()
    api.submit(first, *box(15, "Person", "ann"), *box(85, "Person", "bob"), *box(120, "Car"))
    unnamed = api.submit(second, *box(17, "Person"))
    api.submit(third, *box(50, "Person", "cy"), was_cancelled=True)
    before = api.tasks()
    done = reid.attempt("import", "--project", api.project)
    assert "rectangles, with identities from “person_id”" in done.out, done.err
    assert ("of class Car" in done.err, "nobody has drawn" in done.err, api.tasks() == before) == (True, True, True)
    with Workspace.open(reid.workspace) as workspace:
        crop_of = {source.path: workspace.crops.file_of(source.crop) for source in workspace.crops.sources()}
        stored = {
            row["name"]: np.asarray(Image.open(workspace.paths.crops / crop_of[row["source"]]))
            for row in reid.exported()
        }
    assert sorted(stored) == ["", "ann", "bob"]
    for name, track in (("ann", 1), ("bob", 2)):
        assert np.array_equal(stored[name], np.full((24, 24, 3), SHIRTS[track]))

    assert "Added 0 crops and 0 labels" in reid("import", "--project", api.project)
    api.call("PATCH", f"annotations/{unnamed['id']}/", {"result": box(17, "Person", "ann") + box(88, "Person", "bob")})
    assert "Added 1 crops and 2 labels" in reid("import", "--project", api.project)
    assert (reid.status()["crops"], reid.status()["identities"]) == (4, 2)
    assert "own queue" in reid.refusal("import", "--project", up.api.project)
    assert "has no project 999" in reid.refusal("import", "--project", 999)


def test_whole_images_and_a_control_that_may_not_be_identities(up, reid):
    api = project_with(up, WHOLE, (1, 2, 3))
    for task, name in zip(api.tasks(), ("Ann", "Bob"), strict=False):
        api.submit(task, choice(name, "pick") | {"to_name": "photo"})
    assert "--identity-from pick (such as “Ann”), or --identity-from none" in reid.refusal(
        "import", "--project", api.project
    )
    reid("import", "--project", api.project, "--identity-from", "pick")
    assert sorted(row["name"] for row in reid.exported()) == ["", "Ann", "Bob"]


def test_tracks_imported_into_a_live_project_are_each_asked_once(start_site, page, tmp_path):
    site = start_site(REID_LEARNER="light", REID_ROUND_SHARE="0.01", REID_REVIEW_SHARE="0", REID_SYNC_SECONDS="2")
    reid = site.reid
    site.api.submit(site.api.next_task(), choice("new"))
    reid("import", write_mot(tmp_path / "door"))
    eventually(lambda: reid.status()["model_version"] == "v1")
    reid("move", *range(144), "--to", "unusable")
    eventually(lambda: reid.status()["queue"] == {"open": 3, "planned": 0, "skipped": 0})
    with Workspace.open(reid.workspace) as workspace:
        track_of = {source.crop: source.path[-1] for source in workspace.crops.sources()}

    screen, numbers = Screen(page, site), {}
    for remaining in (2, 1, 0):
        assert page.locator(".reid .anchor img").count() in range(3, 7)
        page.wait_for_function(ALL_LOADED.replace("64", "24"))
        assert page.evaluate(SCROLLS) == []
        track = track_of[screen.task["data"]["crop"]]
        assert set(cards(screen.task)) == {number for other, number in numbers.items() if {track, other} != {"1", "2"}}
        numbers[track] = len(numbers) + 2
        if screen.prefill != "new":
            screen.choose("n", "new")
        if remaining:
            screen.finish()
    screen.press("Control+Enter")
    expect(page.get_by_text("No More Tasks")).to_be_visible()
    labelled = [(row["source"][-1], int(row["identity"])) for row in reid.exported() if row["identity"]]
    assert (len(labelled), set(labelled)) == (12, set(numbers.items()))
