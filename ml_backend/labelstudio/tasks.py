"""A question as a Label Studio task, and its pre-fill as a prediction. label_config/ is the other half."""

from collections.abc import Iterable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ml_backend.core.questions.question import PAGE, Shown, Subject
from ml_backend.labelstudio.link import Link
from ml_backend.labelstudio.server import Json

NEW, UNUSABLE, UNSURE = "new", "unusable", "unsure"
BY_TICKS = "ticks"
BULKY_KEYS = ("query", "answers", "instead", "pages", "zooms", "receipt", "suggested")

# Label Studio binds a key for the whole task, whichever page is open, so each card needs a key of its own.
_SHIFTED = "qwertyuiop" + "asdfghjkl;" + "zxcvbnm,./"
_TICK_KEYS = (*"1234567890", *(f"shift+{key}" for key in _SHIFTED), *"yuipfghjkl")
_ENLARGE_KEYS = tuple(f"shift+{digit}" for digit in "1234567890")
_PAGE_KEYS = "qwert"
_WORD_KEYS = {NEW: "n", UNSURE: "s", UNUSABLE: "x"}
_ANCHOR_KEY, _BY_TICKS_KEY = "a", "c"
# A choice without a key would be given a letter.
_NO_KEY = "f18"
# Firefox has another code for the semicolon, which Label Studio takes from the first character of an unknown name.
_IN_FIREFOX = {"shift+;": "shift+;firefox"}

_TEMPLATES = Environment(
    loader=PackageLoader("label_config", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def value_of(subject: Subject) -> str:
    return f"{'id' if subject.is_identity else 'crop'}:{subject.number}"


def task_data(shown: Shown, files: list[str], link: Link) -> Json:
    anchor, values = shown.anchor, [value_of(card.subject) for card in shown.cards]
    is_merge = anchor.subject.is_identity
    first_view = anchor.views[0] if anchor.views else None
    words = [word for word in _WORD_KEYS if not (is_merge and word == UNUSABLE)]
    parts: Any = _TEMPLATES.get_template("task.html.jinja").make_module(
        {
            "shown": shown,
            "is_merge": is_merge,
            "page_size": PAGE,
            "value_of": value_of,
            "picture_url": lambda crop: link.picture_url(files[crop]),
            "search_url": link.gallery_url + ("" if first_view is None else f"&like={first_view}"),
            # A browser would not fetch the same address again for the next task.
            "lookup_url": f"{link.lookup_url}?v={shown.version}",
        }
    )
    return {
        "kind": "merge" if is_merge else "crop",
        "crop": first_view if is_merge else anchor.subject.number,
        **({"identity": anchor.subject.number} if is_merge else {}),
        "image": link.picture_url("" if first_view is None else files[first_view]),
        "query": _html(parts.query()),
        "answers": _answers(parts, values),
        "instead": _instead(parts, words, len(values)),
        "pages": _pages(parts, len(values)),
        "zooms": _zooms(parts, len(values)),
        # Submit copies this into the annotation.
        "receipt": f"{shown.version}|{' '.join(values)}",
        # For a control that only annotations of workspace format 1 use. Label Studio wants its key in every task.
        "suggested": [],
    }


def prediction(shown: Shown, model_version: str) -> Json | None:
    if shown.none_chance is None:
        return None
    choices = [value_of(subject) for subject in shown.ticked] or [NEW]
    result = {"from_name": "answer", "to_name": "query", "type": "choices", "value": {"choices": choices}}
    return {"result": [result], "score": shown.prefill_chance, "model_version": model_version}


def _answers(parts: Any, values: list[str]) -> list[Json]:
    cards = [
        _choice(value, parts.card(place, _TICK_KEYS[place]), [_TICK_KEYS[place]]) for place, value in enumerate(values)
    ]
    # Scripts and the earlier screen put these beside the cards, and such an answer must show when it is opened.
    return cards + [_choice(word, parts.earlier_word(), [_NO_KEY]) for word in (UNSURE, UNUSABLE)]


# A key toggles each choice that has it, in order. In the three single-choice controls below, the first choice means
# the same as no choice. Giving it a key resets the control, so a later choice with that key is always switched on.


def _instead(parts: Any, words: list[str], cards: int) -> list[Json]:
    resetting = [_BY_TICKS_KEY, *_TICK_KEYS[:cards], *(_WORD_KEYS[word] for word in words)]
    return [
        _choice(BY_TICKS, parts.back_to_ticks(_BY_TICKS_KEY), resetting),
        *(_choice(word, parts.word(word, _WORD_KEYS[word]), [_WORD_KEYS[word]]) for word in words),
    ]


def _pages(parts: Any, cards: int) -> list[Json]:
    """A card's key also turns to its page, so no tick is made out of sight."""
    starts = range(0, max(cards, 1), PAGE)
    keys = [[key, *_TICK_KEYS[:cards][start : start + PAGE]] for key, start in zip(_PAGE_KEYS, starts, strict=False)]
    keys[0] = [key for of_page in keys for key in of_page]
    return [_choice(f"p{page}", parts.page(page, own[0]), own) for page, own in enumerate(keys, 1)]


def _zooms(parts: Any, cards: int) -> list[Json]:
    """Each enlarges the card in one position of the open page."""
    return [
        _choice("closed", parts.close(), ["escape", *_PAGE_KEYS, *_TICK_KEYS[:cards]]),
        _choice("anchor", parts.enlarge(_ANCHOR_KEY), [_ANCHOR_KEY]),
        *(_choice(f"z{at + 1}", parts.enlarge_card(at, key), [key]) for at, key in enumerate(_ENLARGE_KEYS[:cards])),
    ]


def _choice(value: str, html: str, keys: Iterable[str]) -> Json:
    names = (name for key in keys for name in (key, _IN_FIREFOX.get(key)) if name)
    return {"value": value, "html": _html(html), "hotkey": ",".join(names)}


def _html(markup: str) -> str:
    # Label Studio would read $word as a field of the task.
    return " ".join(str(markup).split()).replace("$", "&#36;")
