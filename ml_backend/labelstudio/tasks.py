"""A question as a Label Studio task, and its pre-fill as a prediction. label_config/ is the other half."""

import re
from dataclasses import dataclass
from html import escape

from ml_backend.core.arrays import NOBODY
from ml_backend.core.loop import Loop
from ml_backend.core.questions.calibration import CANDIDATES
from ml_backend.core.questions.idrm import PAGE
from ml_backend.core.questions.reviews import Lineup, open_candidates
from ml_backend.labelstudio.link import Link
from ml_backend.labelstudio.server import Json
from ml_backend.workspace.questions import Kind, Question

NEW, UNUSABLE, UNSURE, OTHER = "new", "unusable", "unsure", "other"
SAME, DIFFERENT = "same", "different"
_PORTRAITS = 4
_FILE = r"/([0-9a-f]{2}/[0-9a-f]+\.png)(?:\?s=[0-9a-f]+)?"
_PICTURE = re.compile(f'<img [^>]*{_FILE}">')
_SOURCE = re.compile(f'src="[^"]*{_FILE}"')
_GALLERY = re.compile(r'(?<=href=")[^"]*\?key=[0-9a-f]+')
_NAME = re.compile(r"#([0-9]+)<em>[^<]*</em>")
_PAGE_KEYS = "qwert"
# A key can belong to one card only, so each page's digits take another modifier.
_MODIFIERS = ("", "shift+", "alt+", "alt+shift+", "ctrl+shift+")
_OTHER_ANSWERS = (
    (UNUSABLE, "x", "Unusable crop"),
    (UNSURE, "s", "Not sure"),
    (OTHER, "o", "<span>Other number<small>Tab, type it, Tab</small></span>"),
)


def value_of(identity: int) -> str:
    return NEW if identity == NOBODY else f"id:{identity}"


def identity_in(value: object) -> int | None:
    return NOBODY if value == NEW else number_in(value, "id")


def number_in(value: object, prefix: str) -> int | None:
    match = re.fullmatch(prefix + r":([0-9]{1,12})", str(value))
    return int(match[1]) if match else None


def task_meta(workspace_id: str, question: Question) -> Json:
    """Tasks are known by this and not by their ids, which Label Studio reuses."""
    meta = {"reid_workspace": workspace_id, "reid_question": question.id, "reid_kind": question.kind}
    if isinstance(lineup := question.subject, Lineup):
        return meta | {"reid_lineup": [lineup.identity, *lineup.candidates]}
    return meta


def asked_in(task: Json) -> tuple[Kind, Lineup | None]:
    numbers = task["meta"].get("reid_lineup")
    return Kind(task["meta"]["reid_kind"]), Lineup(numbers[0], tuple(numbers[1:])) if numbers else None


def question_in(task: Json, workspace_id: str) -> int | None:
    meta = task.get("meta")
    if not isinstance(meta, dict) or meta.get("reid_workspace") != workspace_id:
        return None
    question = meta.get("reid_question")
    return question if isinstance(question, int) and 0 < question < 2**63 else None


def task_data(loop: Loop, question: Question, files: list[str], link: Link) -> Json:
    screen = _Screen(loop, files, link)
    subject = question.subject
    data = screen.merge_question(subject) if isinstance(subject, Lineup) else screen.crop_question(subject)
    return {"kind": "merge" if isinstance(subject, Lineup) else "crop", "round": question.round, **data}


@dataclass(frozen=True)
class _Screen:
    loop: Loop
    files: list[str]
    link: Link

    def crop_question(self, crop: int) -> Json:
        recommendation = self.loop.recommend(crop)
        suggested = value_of(recommendation.best()[0])
        identities = recommendation.ranking.identities[:CANDIDATES].tolist()
        cards = [
            self._card(value_of(identity), identity, place, crop, recommendation.chance_of(identity), suggested)
            for place, identity in enumerate(identities)
        ]
        new = f"New person<i>{min(recommendation.new_person_chance, 0.99):.0%}</i>"
        buttons = [_button(*each, suggested) for each in ((NEW, "n", new), *_OTHER_ANSWERS)]
        return {
            **self._frame(crop, self._strip(crop), len(identities), cards + buttons, suggested),
            "prompt": "Who is this? Press the key of their card, or N for a new person. Ctrl+Enter submits.",
        }

    def merge_question(self, lineup: Lineup) -> Json:
        """A merge is never pre-filled: Submit alone says "not sure"."""
        labels = self.loop.labels
        identity = labels.merges.current(lineup.identity)
        views = self.loop.gallery.portraits(identity, _PORTRAITS)
        candidates = open_candidates(labels, lineup) if views else []
        cards = [
            self._card(f"{SAME}:{each}", each, place, views[0], 0, UNSURE) for place, each in enumerate(candidates)
        ]
        different = "Different from all" if len(cards) > 1 else "Different"
        buttons = [_button(DIFFERENT, "n", different, UNSURE), _button(UNSURE, "s", "Not sure", UNSURE)]
        query = f'<span class="lineup"><b>{self._title(identity)}</b>{"".join(map(self._picture, views))}</span>'
        return {
            **self._frame(views[0] if views else None, query, len(cards), cards + buttons, UNSURE),
            "identity": identity,
            "prompt": f"Is #{identity} on one of these cards too? Press its key to merge them, or N if not.",
        }

    def _frame(self, crop: int | None, query: str, cards: int, answers: list[Json], suggested: str) -> Json:
        gallery = escape(self.link.gallery_url + ("" if crop is None else f"&like={crop}"))
        return {
            "image": self.link.picture_url("" if crop is None else self.files[crop]),
            "crop": crop,
            # Tab is for the number field.
            "query": f'{query}<a href="{gallery}" target="_blank" tabindex="-1">Search all people</a>',
            "pages": [_page(number, cards) for number in range(max(1, -(-cards // PAGE)))],
            "answers": answers,
            "suggested": [{"value": suggested, "selected": True, "hotkey": "f18"}],
        }

    def _card(self, value: str, identity: int, place: int, crop: int, chance: float, suggested: str) -> Json:
        page = place // PAGE + 1
        key = f"{_MODIFIERS[page - 1]}{(place + 1) % PAGE}"
        views = "".join(self._picture(view, page > 1) for view in self.loop.gallery.thumbnails(identity, crop))
        label = f"<kbd>{key.title()}</kbd>{'Same as ' if value.startswith(SAME) else ''}{self._title(identity)}"
        if chance >= 0.01:
            label += f"<i>{min(chance, 0.99):.0%}</i>"
        classes = f"card p{page}" + (" suggested" if value == suggested else "")
        return {"value": value, "html": f'<span class="{classes}"><b>{label}</b>{views}</span>', "hotkey": key}

    def _strip(self, crop: int) -> str:
        if (length := len(self.loop.labels.tracks.crops(crop))) == 1:
            return self._picture(crop)
        views = "".join(map(self._picture, self.loop.gallery.strip(crop, _PORTRAITS)))
        return f'<span class="strip" title="A track of {length} crops">{views}</span>'

    def _title(self, identity: int) -> str:
        # Label Studio would read $word as a field of the task.
        name = escape(self.loop.labels.names.get(identity, "")).replace("$", "&#36;")
        return f"#{identity}<em>{name}</em>" if name else f"#{identity}"

    def _picture(self, crop: int, lazy: bool = False) -> str:
        return f'<img{" loading=lazy" if lazy else ""} src="{escape(self.link.picture_url(self.files[crop]))}">'


def _button(value: str, letter: str, text: str, suggested: str) -> Json:
    classes = "plain" + (" suggested" if value == suggested else "")
    return {
        "value": value,
        "html": f'<span class="{classes}"><kbd>{letter.upper()}</kbd>{text}</span>',
        "hotkey": letter,
    }


def _page(number: int, identities: int) -> Json:
    key = _PAGE_KEYS[number]
    span = f"{number * PAGE + 1}-{min(identities, (number + 1) * PAGE)}" if identities else "Nobody is known yet"
    return {"value": f"p{number + 1}", "html": f"<kbd>{key.upper()}</kbd>{span}", "hotkey": key}


def without(data: Json, files: set[str], identities: set[int]) -> Json | None:
    """A task's data without these pictures and these identities' names. None if the task is about such a picture."""

    def is_forgotten(picture: re.Match[str]) -> bool:
        return picture[1] in files

    if any(map(is_forgotten, _PICTURE.finditer(data["query"]))):
        return None

    def scrubbed(html: str) -> str:
        html = _PICTURE.sub(lambda picture: "" if is_forgotten(picture) else picture[0], html)
        return _NAME.sub(lambda title: f"#{title[1]}" if int(title[1]) in identities else title[0], html)

    answers = [{**answer, "html": scrubbed(answer["html"])} for answer in data["answers"]]
    return {**data, "query": scrubbed(data["query"]), "answers": answers}


def readdressed(data: Json, link: Link) -> Json:
    """A task's data, with the addresses of its pictures and of the gallery as this link gives them."""

    def mended(html: str) -> str:
        html = _SOURCE.sub(lambda picture: f'src="{escape(link.picture_url(picture[1]))}"', html)
        return _GALLERY.sub(lambda _: escape(link.gallery_url), html)

    answers = [{**answer, "html": mended(answer["html"])} for answer in data["answers"]]
    image = link.picture_url("".join(files_in(data["image"])))
    return {**data, "image": image, "query": mended(data["query"]), "answers": answers}


def files_in(text: str) -> list[str]:
    return re.findall(_FILE + '(?="|$)', text)


def cards_in(task: Json) -> dict[int, list[str]]:
    """The files of each card's pictures, by its identity."""
    cards = ((number_in(answer["value"], f"(?:id|{SAME})"), answer["html"]) for answer in task["data"]["answers"])
    return {identity: files_in(html) for identity, html in cards if identity}


def suggestion_in(task: Json) -> int | None:
    """None for a merge question."""
    try:
        return identity_in(task["data"]["suggested"][0]["value"])
    except (KeyError, IndexError, TypeError):
        return None


def prediction(identity: int, score: float, model_version: str) -> Json:
    result = [
        {
            "from_name": control,
            "to_name": "query",
            "type": "choices",
            "value": {"choices": [value_of(identity)]},
        }
        for control in ("answer", "suggested")
    ]
    return {"result": result, "score": score, "model_version": model_version}
