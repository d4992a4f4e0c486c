"""The labelling screen in real Label Studio, on questions that the tests make up."""

import pytest
from playwright.sync_api import expect

from ml_backend.core.questions.question import Card, Reply, Shown, Subject, Verdict
from ml_backend.labelstudio.annotations import Annotation
from ml_backend.labelstudio.link import require_link
from ml_backend.labelstudio.screen_setup import screen_file
from ml_backend.labelstudio.tasks import prediction, task_data
from ml_backend.settings import load_settings
from ml_backend.workspace.workspace import Workspace
from tests.support.api import Api, choice, typed
from tests.support.command import eventually
from tests.support.firefox import firefox
from tests.support.screen import ALL_LOADED, BAR, LAPTOP, SCROLLS, TICK_KEYS, Screen, bar_for

pytestmark = pytest.mark.services

NAME = '"><img src=x> $image \\ Zoë'
CONTRAST = """(() => {
    const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(c => (c / 255) ** 2.2)
        .reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
    const behind = light(getComputedStyle(document.querySelector('.reid .anchor')).backgroundColor);
    const ratios = [...document.querySelectorAll('.reid :is(.card b, .anchor b, label, .prompt)')]
        .map(text => light(getComputedStyle(text).color) / behind);
    return [behind, Math.min(...ratios.map(ratio => Math.max(ratio, 1 / ratio)))] })()"""
# Those of the screen's parts, and of Label Studio's Submit, that something covers or that lie outside the window.
OUT_OF_SIGHT = """[...document.querySelectorAll('.reid :is(.card, .words label, .sends, [name=number]), [name=submit]')]
    .filter(part => part.checkVisibility()).filter(part => {
        const box = part.getBoundingClientRect();
        return box.bottom > innerHeight || box.right > innerWidth
            || !part.contains(document.elementFromPoint(box.left + 4, box.bottom - 4)) }).map(part => part.outerHTML)"""
# The heights of the pictures that are on top, which is all that a person sees.
IN_SIGHT = """[...document.querySelectorAll('.reid img')].filter(image => {
        const box = image.getBoundingClientRect();
        return document.elementFromPoint(box.left + box.width / 2, box.top + box.height / 2) === image })
    .map(image => Math.min(image.clientHeight, 2 * image.clientWidth))"""


def person(number, **fields):
    return Card(Subject.identity(number), tuple((6 * number + view) % 140 for view in range(6)), 9, **fields)


def crop_question(numbers=range(101, 151)):
    """The first card is pre-filled."""
    cards = (person(n, name=NAME * (n == 102), chance=0.3, ticked=n == numbers[0]) for n in numbers)
    return Shown.of(Card(Subject.crop(141), (141,), 1), tuple(cards), 0.1)


CROP = crop_question()
MERGE = Shown.of(person(60), (person(61), Card(Subject.crop(0), (0,), 1), Card(Subject.crop(1), (1, 2), 2)), None)


class Project:
    """One without a backend, so its tasks stay as they are made. Pictures and people are those of `up`."""

    def __init__(self, up, *questions, config=None):
        with Workspace.open(up.reid.workspace) as workspace:
            self._files, self._link = workspace.crops.files(), require_link(workspace.paths, load_settings())
        self.api = Api(up.login["url"], up.login["token"])
        settings = {
            "title": "Made-up questions",
            "label_config": config or screen_file("screen.xml"),
            "expert_instruction": screen_file("instructions.html"),
            "model_version": "made-up",
        }
        self.id = self.api.project = self.api.call("POST", "projects/", settings)["id"]
        for shown in questions:
            self.add(self.data(shown), prediction(shown, "made-up"))

    def data(self, shown):
        return task_data(shown, self._files, self._link)

    def add(self, data, prefill=None):
        self.api.call("POST", f"projects/{self.id}/import", [{"data": data, "predictions": [prefill] * bool(prefill)}])

    def answer_to(self, task):
        [stored] = eventually(lambda: self.api.call("GET", f"tasks/{task['id']}/annotations/"))
        return Annotation.model_validate(stored).answer()


def ticks(shown, *numbers, pages=(1,)):
    return Reply(Verdict.TICKED, tuple(map(Subject.identity, numbers)), shown.version, frozenset(pages))


def test_it_fits_a_laptop_and_enlarges_by_key_and_by_mouse(up, page):
    project, fetched = Project(up, CROP, MERGE), set()
    screen = Screen(page, up, project.id)
    page.on("request", lambda request: request.resource_type == "image" and fetched.add(request.url))
    screen.reload()
    assert screen.visible_cards() == list(range(101, 111))
    page.wait_for_function(ALL_LOADED)
    assert len([url for url in fetched if "local-files" in url]) == 31
    assert (page.evaluate(SCROLLS), page.evaluate(OUT_OF_SIGHT)) == ([], [])
    expect(page.locator(".reid .card em")).to_have_text(NAME)
    *on_cards, anchor = page.evaluate(IN_SIGHT)
    assert len(on_cards) == 30
    assert min(on_cards) > 140

    def expect_enlarged(count, height):
        page.wait_for_function(f"{IN_SIGHT}.length === {count} && {IN_SIGHT}.every(each => each > {height})")

    screen.press("Shift+3")
    expect_enlarged(7, 2 * max(on_cards))
    screen.press("a")
    expect_enlarged(1, 1.4 * anchor)
    screen.press("Escape", "w")
    expect_enlarged(31, 140)
    page.locator(".reid .zooms label:visible").last.click()
    expect_enlarged(7, 2 * max(on_cards))
    page.locator(".reid .card:visible", has_text="#120").click()
    screen.expect_sends("id:101", "id:120")
    page.locator(".reid .zooms").get_by_text("Close").click()
    page.locator(".reid .zooms label:visible").first.click()
    expect_enlarged(1, 1.4 * anchor)

    # A merge question has another colour and other words, and its anchor has more views to show.
    colour = "getComputedStyle(document.querySelector('.reid .sends')).backgroundColor"
    of_a_crop = page.evaluate(colour)
    behind, contrast = page.evaluate(CONTRAST)
    assert (behind > 0.8, contrast > 7) == (True, True)
    page.locator("button[class*=themeToggle]").click()
    page.wait_for_function(f"{CONTRAST}[0] < 0.2 && {CONTRAST}[1] > 7")
    screen.finish()
    assert page.evaluate(colour) != of_a_crop
    expect(page.get_by_text("Merge question: tick every card that is also #60.")).to_be_visible()
    screen.press("x", "a")
    expect_enlarged(6, 2 * max(on_cards))
    assert page.evaluate(BAR) == "Submit sends: Different from all"
    screen.press("1", "2", "3")
    screen.expect_bar("^Submit sends: Merge with #61 Crop 0 Track 1$")
    merge = screen.task
    screen.press("Control+Enter")
    assert project.answer_to(merge).reply == Reply(Verdict.TICKED, tuple(c.subject for c in MERGE.cards), MERGE.version)


def test_a_second_page_of_chosen_cards_calls_attention_until_it_is_open(up, page):
    chosen = Shown.of(person(60), tuple(map(person, range(61, 81))), None)
    project = Project(up, chosen, CROP)
    screen, reminder = Screen(page, up, project.id), page.get_by_text("Check these too")
    expect(reminder).to_be_visible()
    assert (page.evaluate(SCROLLS), page.evaluate(OUT_OF_SIGHT)) == ([], [])
    screen.choose("1", "id:61")
    screen.press("w")
    expect(reminder).to_be_hidden()
    assert project.answer_to(screen.finish()).reply == ticks(chosen, 61, pages=(1, 2))
    expect(reminder).to_have_count(0)


def test_the_bar_always_says_what_submit_sends(up, page):
    project = Project(up, *[CROP] * 8)
    screen = Screen(page, up, project.id)

    def submitted():
        return project.answer_to(screen.finish())

    accepted = submitted()
    assert (accepted.reply, accepted.untouched) == (ticks(CROP, 101), True)

    # A card's key, pressed twice, does not bring the model's guess back.
    screen.choose("1", "new")
    screen.choose("2", "id:102")
    screen.choose("2", "new")
    assert submitted().reply == Reply(Verdict.NONE, (), CROP.version)

    # Nor does a button's, or a page's.
    screen.press("e", "e", "s", "s")
    screen.expect_sends("unsure")
    doubt = submitted()
    assert (doubt.reply, doubt.untouched) == (Reply(Verdict.UNSURE, (), CROP.version, frozenset({1, 3})), False)

    # The last key wins, and a card's key turns to its page.
    screen.choose("x", "unusable")
    screen.choose("n", "new")
    screen.choose("c", "id:101")
    screen.choose("n", "new")
    screen.choose(screen.key_of("id:113"), "id:101", "id:113")
    assert screen.visible_cards() == list(range(111, 121))
    screen.press("t")
    screen.expect_bar("as #101 #113 This also says that these people are one.$")
    assert submitted().reply == ticks(CROP, 101, 113, pages=(1, 5))

    # Each card has a key, and a full bar still fits.
    screen.press(*TICK_KEYS[1:])
    screen.expect_sends(*(f"id:{number}" for number in range(101, 151)))
    assert (page.evaluate(SCROLLS), page.evaluate(OUT_OF_SIGHT)) == ([], [])
    assert submitted().reply == ticks(CROP, *range(101, 151), pages=(1, 5))

    # By mouse, and the keys still work afterwards.
    for _ in range(2):
        page.locator(".reid .words").get_by_text("Unusable crop").click()
        screen.expect_sends("unusable")
    page.get_by_text("Back to the ticks").click()
    page.locator(".reid .card", has_text="#103").click()
    screen.choose("1", "id:103")
    assert submitted().reply == ticks(CROP, 103)

    # A draft outlives a rewrite of its task. A tick that has lost its card is neither shown nor counted.
    with page.expect_response(lambda response: "drafts" in response.url and "id:103" in response.text()):
        screen.choose("3", "id:101", "id:103")
    rewritten = crop_question([103, 104])
    project.api.call("PATCH", f"tasks/{screen.task['id']}/", {"data": project.data(rewritten)})
    screen.reload()
    screen.expect_sends("id:103")
    assert submitted().reply == ticks(rewritten, 103)


def test_a_person_is_given_by_number_however_the_task_was_reached(up, page):
    up.reid("name", 12, NAME)
    project = Project(up, *[CROP] * 5)
    screen = Screen(page, up, project.id)

    def give_twelve():
        screen.give_number(12)
        screen.expect_sends("id:12")
        expect(page.locator(".reid .answers :checked")).to_have_count(1)

    screen.reload()
    with page.expect_response(lambda response: response.url.endswith("/12.png")) as views:
        give_twelve()
    assert views.value.ok
    assert page.evaluate(BAR).endswith("><img src=x> $image \\\\ Zoë")
    first = screen.finish()
    assert project.answer_to(first).reply == ticks(CROP, 12)

    page.get_by_text("Instructions").click()
    expect(page.get_by_text("Which cards show the person on the left?")).to_be_visible()
    screen.press("Escape")
    expect(page.get_by_text("Which cards show the person on the left?")).to_be_hidden()
    give_twelve()
    assert project.answer_to(screen.finish()).reply == ticks(CROP, 12)

    # Digits that come before the Tab tick nothing. A number that nobody has is called that, and 0 takes it back.
    screen.press("o", "2", "3")
    screen.expect_bar("^Press Tab")
    screen.press("Tab", *"999", "Tab")
    screen.expect_bar("^Nobody has this number")
    screen.give_number(0)
    screen.expect_sends("id:101")

    # By mouse, the first click on Submit only shows who it is.
    page.locator(".reid [name=number]").click()
    screen.press("7")
    submit = page.locator("[name=submit]").bounding_box()
    page.mouse.click(submit["x"] + 20, submit["y"] + 20)
    screen.expect_sends("id:7")
    screen.give_number(8)
    assert project.answer_to(screen.finish()).reply == ticks(CROP, 8)

    screen.open_from_list(project.api.tasks()[-1])
    screen.expect_sends("id:101")
    assert (page.evaluate(SCROLLS), page.evaluate(OUT_OF_SIGHT)) == ([], [])
    give_twelve()
    assert Annotation.model_validate(screen.save()).answer().reply == ticks(CROP, 12)

    screen.open_from_list(first)
    screen.expect_sends("id:12")
    up.reid("name", 12, "")


def test_people_are_looked_up_only_with_the_key(up):
    address = Project(up).data(CROP)["query"].rpartition('href="')[2].partition('"')[0]
    key = address.split("/")[-2]
    assert up.backend.get(address, auth=None).status_code == 200
    assert up.backend.get(f"/lookup/{key}/999.png", auth=None).status_code == 404
    for file in ("people.css", "1.png"):
        assert up.backend.get(f"/lookup/{key[::-1]}/{file}", auth=None).status_code == 401


FORMAT_1_CONTROLS = """<View><HyperText name="query" value="$query"/><Number name="number" toName="query"/>
    <Choices name="suggested" toName="query" value="$suggested"/><Choices name="page" toName="query" value="$pages"/>
    <Choices name="answer" toName="query" value="$answers"/></View>"""


def test_a_project_of_format_1_takes_the_screen_and_its_answers_can_be_edited(up, page):
    project = Project(up, config=FORMAT_1_CONTROLS)
    cards = [
        {"value": f"id:{n}", "html": f'<span class="card p1"><b>#{n}</b></span>', "hotkey": str(n)} for n in (1, 2)
    ]
    suggested = [{"value": "id:1", "selected": True, "hotkey": "f18"}]
    project.add({"image": "", "query": "A crop", "answers": cards, "suggested": suggested, "pages": []})
    [task] = project.api.tasks()
    result = choice("id:1"), choice("id:1", "suggested"), choice("p1", "page"), typed(9)
    project.api.submit(task, *({**item, "id": item["from_name"]} for item in result))
    project.api.call("PATCH", f"projects/{project.id}/", {"label_config": screen_file("screen.xml")})

    page.goto(f"{up.login['url']}/projects/{project.id}/data?task={task['id']}")
    first, second = (page.locator(f'.reid .answers [name="id:{n}"]') for n in (1, 2))
    expect(first).to_be_checked()
    update = page.locator("button[name=submit]")
    # Keys are lost in the first moment after loading, so this leaves the first card either way.
    eventually(lambda: page.keyboard.press("1") or update.is_enabled())
    page.locator(".reid .card", has_text="#2").click()
    expect(second).to_be_checked()
    if first.is_checked():
        page.locator(".reid .card", has_text="#1").click()
    expect(first).not_to_be_checked()
    with page.expect_response(lambda response: response.request.method == "PATCH" and "/annotations/" in response.url):
        update.click()
    assert project.answer_to(task).reply == Reply(Verdict.TICKED, (Subject.identity(2),))


def test_firefox_has_the_same_keys(up, tmp_path):
    project = Project(up, CROP, CROP)
    first, second = project.api.tasks()
    with firefox(tmp_path) as browser:

        def expect_sends(*values):
            browser.wait_for(f"/{bar_for(*values)}/.test({BAR})")

        browser.sign_in(up.login, f"/projects/{project.id}/data?labeling=1")
        expect_sends("id:101")
        browser.wait_for(ALL_LOADED)
        assert browser.evaluate("({width: innerWidth, height: innerHeight})") == LAPTOP
        assert (browser.evaluate(SCROLLS), browser.evaluate(OUT_OF_SIGHT)) == ([], [])
        browser.press("Shift+#")
        browser.wait_for(f"{IN_SIGHT}.filter(height => height > 300).length === 7")
        browser.press("Escape", "s", "s")
        expect_sends("unsure")
        browser.press(*TICK_KEYS)
        expect_sends(*(f"id:{number}" for number in range(102, 151)))
        browser.press("Control+Enter")
        assert project.answer_to(first).reply == ticks(CROP, *range(102, 151), pages=(1, 5))

        expect_sends("id:101")
        browser.press("o", "Tab", "1", "7", "Tab")
        expect_sends("id:17")
        browser.press("Control+Enter")
        assert project.answer_to(second).reply == ticks(CROP, 17)
