"""The labelling screen in a browser, by keyboard."""

import re

from playwright.sync_api import expect

expect.set_options(timeout=60_000)

FRAMED = """[...document.querySelectorAll('.reid .answers .lsf-choice')]
    .filter(choice => choice.checkVisibility() && getComputedStyle(choice).boxShadow !== 'none')
    .map(choice => choice.querySelector('input').name)"""
ALL_LOADED = """[...document.querySelectorAll('.reid .query img, .reid .card img')]
    .filter(image => image.checkVisibility()).every(image => image.naturalWidth === 64)"""
SCROLLS = """(() => { const found = [];
    for (let box = document.querySelector('.reid'); box; box = box.parentElement)
        if (box.scrollHeight > box.clientHeight + 1 || box.scrollWidth > box.clientWidth + 1) found.push(box.className);
    return found })()"""


def signed_in(browser, url, email, password):
    page = browser.new_context(viewport={"width": 1440, "height": 900}).new_page()
    page.set_default_timeout(60_000)
    page.goto(url)
    page.fill("#email", email)
    page.fill("#password", password)
    page.keyboard.press("Enter")
    page.wait_for_url(lambda url: "login" not in url)
    return page


class Screen:
    def __init__(self, page, site):
        self.page = page
        page.goto(f"{site.login['url']}/projects/{site.api.project}/data")
        self._load_next(page.get_by_text("Label All Tasks").click)

    def _load_next(self, action):
        with self.page.expect_response(lambda response: "next_task" in response.url) as served:
            action()
        self.task = served.value.json()
        expect(self.page.locator(f'.reid .query img[src="{self.task["data"]["image"]}"]')).to_be_visible()
        self.expect_framed(self.task["data"]["suggested"][0]["value"])
        if self.task["predictions"]:
            self.page.wait_for_selector(".reid .answers input:checked", state="attached")

    @property
    def prefill(self):
        return self.task["predictions"][0]["result"][0]["value"]["choices"][0]

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def expect_framed(self, value):
        self.page.wait_for_function(f"value => String({FRAMED}) === value", arg=value)

    def choose(self, key, value):
        self.press(key)
        self.expect_framed(value)

    def finish(self, key="Control+Enter"):
        task = self.task
        self._load_next(lambda: self.press(key))
        return task

    def visible_cards(self):
        return [
            int(re.search(r"#(\d+)", text)[1]) for text in self.page.locator(".reid .card:visible").all_inner_texts()
        ]
