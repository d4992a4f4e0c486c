"""The labelling screen in a browser, by keyboard."""

import re

from playwright.sync_api import expect

from tests.support.command import eventually

expect.set_options(timeout=60_000)

LAPTOP = {"width": 1366, "height": 650}
# The bar at the bottom, as a person reads it.
BAR = """(() => { const who = document.querySelector('.reid .who-is');
    const text = who?.checkVisibility() ? getComputedStyle(who, '::before').content.replaceAll('"', '')
        : document.querySelector('.reid .sends')?.innerText ?? '';
    return text.replace(/\\s+/g, ' ').trim() })()"""
ALL_LOADED = """[...document.querySelectorAll('.reid .query img, .reid .card img')]
    .filter(image => image.checkVisibility()).every(image => image.naturalWidth === 64)"""
SCROLLS = """(() => { const found = [];
    for (let box = document.querySelector('.reid'); box; box = box.parentElement)
        if (box.scrollHeight > box.clientHeight + 1 || box.scrollWidth > box.clientWidth + 1) found.push(box.className);
    return found })()"""
# In the order of the cards.
TICK_KEYS = [*"1234567890", *(f"Shift+{key}" for key in "QWERTYUIOPASDFGHJKL:ZXCVBNM<>?"), *"yuipfghjkl"]
_WORDS = {"new": "New person|Different from all", "unsure": "Not sure", "unusable": "Unusable crop"}


def signed_in(browser, url, email, password):
    page = browser.new_context(viewport=LAPTOP).new_page()
    page.set_default_timeout(60_000)
    page.goto(url)
    page.fill("#email", email)
    page.fill("#password", password)
    page.keyboard.press("Enter")
    page.wait_for_url(lambda url: "login" not in url)
    return page


def bar_for(*values):
    """A pattern for the bar when Submit would send just these values."""
    if values[0] in _WORDS:
        return f"^Submit sends: ({_WORDS[values[0]]})$"
    titles = (value.replace("id:", "#").replace("crop:", "(Crop|Track) ") for value in values)
    return "^Submit sends: (Same person as|Merge with) " + " ".join(f"{title}( [^#]*)?" for title in titles) + "$"


class Screen:
    """It opens the project's stream of tasks."""

    def __init__(self, page, site, project=None):
        self.page, self._address = page, f"{site.login['url']}/projects/{project or site.api.project}/data"
        page.goto(self._address)
        self._load_next(page.get_by_text("Label All Tasks").click)

    def _load_next(self, action):
        with self.page.expect_response(lambda response: "next_task" in response.url) as served:
            action()
        self._wait_for(served.value.json())
        if not self.task["drafts"]:
            self.expect_sends(self.prefill)

    def _wait_for(self, task):
        self.task = task
        expect(self.page.locator('.reid input[name="receipt"]')).to_have_value(task["data"]["receipt"])
        expect(self.page.locator(".reid .words label").last).to_be_attached()

    def reload(self):
        self._load_next(self.page.reload)

    def open_from_list(self, task):
        # The page that is open may be fetching this very task, and its reply would pass for the new page's.
        self.page.goto("about:blank")
        with self.page.expect_response(lambda response: f"/api/tasks/{task['id']}?" in response.url) as served:
            self.page.goto(f"{self._address}?task={task['id']}")
        self._wait_for(served.value.json())

    def start_edit(self):
        """A change in the first moment after loading does not count as one, and leaves Update disabled."""
        eventually(lambda: self.press("Escape") or self.page.locator("button[name=submit]").is_enabled())

    @property
    def prefill(self):
        predictions = self.task["predictions"]
        return predictions[0]["result"][0]["value"]["choices"][0] if predictions else "new"

    def key_of(self, value):
        return TICK_KEYS[[answer["value"] for answer in self.task["data"]["answers"]].index(value)]

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def expect_bar(self, pattern):
        self.page.wait_for_function(f"pattern => new RegExp(pattern).test({BAR})", arg=pattern)

    def expect_sends(self, *values):
        self.expect_bar(bar_for(*values))

    def choose(self, key, *values):
        """Presses a key, after which Submit must send these values."""
        self.press(key)
        self.expect_sends(*values)

    def tick_only(self, *values):
        """On a task that is as it was served. The values are in the order of their cards."""
        toggled = [
            value
            for value in (self.prefill, *values)
            if value != "new" and (value == self.prefill) != (value in values)
        ]
        self.press(*map(self.key_of, toggled))
        self.expect_sends(*values or ["new"])

    def give_number(self, number):
        self.press("o", "Tab", *str(number), "Tab")

    def finish(self, key="Control+Enter"):
        task = self.task
        self._load_next(lambda: self.press(key))
        return task

    def save(self):
        """Submits or updates a task that was opened from the list, and returns the annotation."""
        with self.page.expect_response(
            lambda response: "/annotations" in response.url and response.request.method in ("POST", "PATCH")
        ) as saved:
            self.press("Control+Enter")
        return saved.value.json()

    def visible_cards(self):
        return [
            int(re.search(r"#(\d+)", text)[1]) for text in self.page.locator(".reid .card:visible").all_inner_texts()
        ]
