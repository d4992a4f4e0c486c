"""What a task carries for the backend, beside its screen: which question it is, and what it shows."""

from pydantic import TypeAdapter

from ml_backend.core.questions.question import Question, Shown
from ml_backend.labelstudio.link import Link
from ml_backend.labelstudio.server import Json
from ml_backend.labelstudio.tasks import task_data
from ml_backend.workspace.questions import FOR_SOMEONE_ELSE, Asked, Kind, State
from ml_backend.workspace.shown import SHOWN

_QUESTION = TypeAdapter(Question)


def task_meta(workspace_id: str, asked: Asked) -> Json:
    """Tasks are known by this and not by their ids, which Label Studio reuses."""
    asks = _QUESTION.dump_python(asked.question, mode="json")
    return {"reid_workspace": workspace_id, "reid_question": asked.id, "reid_kind": asked.kind, "reid_asks": asks}


def whole_data(asked: Asked, shown: Shown, files: list[str], link: Link) -> Json:
    """A restored backup learns from `shown` what it has missed."""
    note = "Second opinion" * (asked.kind in FOR_SOMEONE_ELSE)
    stored = SHOWN.dump_python(shown, mode="json")
    return {**task_data(shown, files, link), "note": note, "round": asked.round, "shown": stored}


def question_in(task: Json, workspace_id: str) -> int | None:
    meta = task.get("meta")
    if not isinstance(meta, dict) or meta.get("reid_workspace") != workspace_id:
        return None
    question = meta.get("reid_question")
    return question if isinstance(question, int) and 0 < question < 2**63 else None


def asked_in(task: Json) -> Asked | None:
    """None for a task that workspace format 1 made."""
    meta = task["meta"]
    if "reid_asks" not in meta:
        return None
    question = _QUESTION.validate_python(meta["reid_asks"])
    return Asked(meta["reid_question"], Kind(meta["reid_kind"]), question, task["data"]["round"], State.RETURNED)


def shown_in(task: Json) -> Shown | None:
    """None for a task that still has the screen of workspace format 1."""
    try:
        return SHOWN.validate_python(task["data"]["shown"])
    except (KeyError, TypeError, ValueError):
        return None
