"""A question as a Label Studio task, and its pre-fill as a prediction. label_config/ is the other half."""

import re
from html import escape

from ml_backend.core.arrays import NOBODY
from ml_backend.core.calibration import CANDIDATES
from ml_backend.core.idrm import PAGE
from ml_backend.core.loop import Loop
from ml_backend.labelstudio.server import Json
from ml_backend.workspace.questions import Question

NEW, UNUSABLE, UNSURE, OTHER = "new", "unusable", "unsure", "other"
_PAGE_KEYS = "qwert"
# A key can belong to one card only, so each page's digits take another modifier.
_MODIFIERS = ("", "shift+", "alt+", "alt+shift+", "ctrl+shift+")
_OTHER_ANSWERS = (
    (NEW, "n", "New person"),
    (UNUSABLE, "x", "Unusable crop"),
    (UNSURE, "s", "Not sure"),
    (OTHER, "o", "<span>Other number<small>Tab, type it, Tab</small></span>"),
)


def value_of(identity: int) -> str:
    return NEW if identity == NOBODY else f"id:{identity}"


def identity_in(value: object) -> int | None:
    if value == NEW:
        return NOBODY
    match = re.fullmatch(r"id:([0-9]{1,12})", str(value))
    return int(match[1]) if match else None


def task_meta(workspace_id: str, question: int) -> Json:
    """Tasks are known by this and not by their ids, which Label Studio reuses."""
    return {"reid_workspace": workspace_id, "reid_question": question}


def question_in(task: Json, workspace_id: str) -> int | None:
    meta = task.get("meta")
    if not isinstance(meta, dict) or meta.get("reid_workspace") != workspace_id:
        return None
    question = meta.get("reid_question")
    return question if isinstance(question, int) and 0 < question < 2**63 else None


def task_data(loop: Loop, question: Question, files: list[str], image_prefix: str) -> Json:
    def picture(crop: int, lazy: bool = False) -> str:
        return f'<img{" loading=lazy" if lazy else ""} src="{escape(image_prefix + files[crop])}">'

    recommendation = loop.recommend(question.crop)
    suggested, _ = recommendation.best()
    identities = recommendation.ranking.identities[:CANDIDATES].tolist()

    answers = []
    for place, identity in enumerate(identities):
        page = place // PAGE + 1
        key = f"{_MODIFIERS[page - 1]}{(place + 1) % PAGE}"
        views = "".join(picture(view, page > 1) for view in loop.gallery.thumbnails(identity, question.crop))
        label = f"<kbd>{key.title()}</kbd>#{identity}"
        if (chance := recommendation.chance_of(identity)) >= 0.01:
            label += f"<i>{min(chance, 0.99):.0%}</i>"
        classes = f"card p{page}" + (" suggested" if identity == suggested else "")
        html = f'<span class="{classes}"><b>{label}</b>{views}</span>'
        answers.append({"value": value_of(identity), "html": html, "hotkey": key})
    for value, letter, text in _OTHER_ANSWERS:
        classes = "plain" + (" suggested" if value == value_of(suggested) else "")
        chance_text = f"<i>{min(recommendation.new_person_chance, 0.99):.0%}</i>" if value == NEW else ""
        html = f'<span class="{classes}"><kbd>{letter.upper()}</kbd>{text}{chance_text}</span>'
        answers.append({"value": value, "html": html, "hotkey": letter})

    return {
        "image": image_prefix + files[question.crop],
        "crop": question.crop,
        "round": question.round,
        "query": picture(question.crop),
        "pages": [_page(number, len(identities)) for number in range(max(1, -(-len(identities) // PAGE)))],
        "answers": answers,
        "suggested": [{"value": value_of(suggested), "selected": True, "hotkey": "f18"}],
    }


def _page(number: int, identities: int) -> Json:
    key = _PAGE_KEYS[number]
    span = f"{number * PAGE + 1}-{min(identities, (number + 1) * PAGE)}" if identities else "Nobody is known yet"
    return {"value": f"p{number + 1}", "html": f"<kbd>{key.upper()}</kbd>{span}", "hotkey": key}


def suggestion_in(task: Json) -> int | None:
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
