"""A question as a task's data. tests/live/test_screen.py shows such tasks in browsers."""

import re

from ml_backend.core.questions.question import Card, Shown, Subject
from ml_backend.labelstudio.link import Link
from ml_backend.labelstudio.tasks import BULKY_KEYS, prediction, task_data

LINK = Link(
    url="http://studio.invalid",
    token="",
    project=1,
    project_created=0,
    image_prefix="/pictures/",
    backend_url="http://backend.invalid",
    public_url=None,
)
FILES = [f"{crop}.png" for crop in range(9)]
CROP, IDENTITY = Card(Subject.crop(8), (8,), 1), Card(Subject.identity(70), (7, 8), 2)
CARDS = tuple(Card(Subject.identity(number), (0, 1, 2, 3), 4, chance=0.1) for number in range(1, 51))


def test_a_task_says_what_it_is_about():
    def plain_keys(anchor):
        data = task_data(Shown.of(anchor, CARDS, None), FILES, LINK)
        return {key: value for key, value in data.items() if key not in BULKY_KEYS}

    assert plain_keys(CROP) == {"kind": "crop", "crop": 8, "image": "/pictures/8.png"}
    assert plain_keys(IDENTITY) == {"kind": "merge", "crop": 7, "identity": 70, "image": "/pictures/7.png"}
    assert plain_keys(CROP._replace(views=())) == {"kind": "crop", "crop": 8, "image": "/pictures/"}


def test_no_key_belongs_to_the_browser_and_each_card_has_its_own():
    data = task_data(Shown.of(CROP, CARDS, 0.1), FILES, LINK)
    keys = ",".join(
        choice["hotkey"] for control in ("answers", "instead", "pages", "zooms") for choice in data[control]
    )
    assert set(re.findall(r"(\w+)\+", keys)) == {"shift"}
    of_cards = [card["hotkey"] for card in data["answers"][:50]]
    assert len(set(of_cards)) == 50
    assert set(of_cards).isdisjoint([*"qwertnsxoac", *(f"shift+{digit}" for digit in range(10))])


def test_the_prefill_is_the_ticked_cards_or_a_new_person_and_a_merge_has_none():
    def prefill(cards, none_chance):
        made = prediction(Shown.of(CROP, cards, none_chance), "v1")
        return made and (made["result"][0]["value"]["choices"], made["score"])

    assert prefill((CARDS[0]._replace(ticked=True, chance=0.7), CARDS[1]), 0.2) == (["id:1"], 0.7)
    assert prefill(CARDS, 0.6) == (["new"], 0.6)
    assert prefill(CARDS, None) is None
