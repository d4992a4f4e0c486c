"""Giving a project this release's screen, its instructions, and the settings that the queue needs."""

import hashlib
import re
from importlib.resources import files
from typing import Any

from ml_backend.errors import ReidError
from ml_backend.labelstudio.server import ProjectSummary, Server
from ml_backend.labelstudio.tasks import BULKY_KEYS

SAMPLING = "Sequential sampling"
# The task list would otherwise open on columns of raw HTML.
_BULKY_COLUMNS = [f"tasks:data.{key}" for key in (*BULKY_KEYS, "shown")]
_HIDDEN_COLUMNS = [
    *_BULKY_COLUMNS,
    *(f"tasks:{key}" for key in ("annotations_results", "annotations_ids", "predictions_results", "inner_id")),
    *(f"tasks:{key}" for key in ("file_upload", "storage_filename", "updated_by", "updated_at", "draft_exists")),
]
_FIRST_TAB: Any = {"title": "Queue", "hiddenColumns": {"explore": _HIDDEN_COLUMNS, "labeling": _HIDDEN_COLUMNS}}
_FORMAT_1_INSTRUCTIONS = re.compile(r"<h3>Who is the person on the left\?</h3>.*?if you are not sure\.</p>", re.DOTALL)
_FORMAT_1_DIGEST = "c8557b5465ad6893"


def screen_file(name: str) -> str:
    return (files("label_config") / name).read_text(encoding="utf-8")


def set_up_screen(server: Server, project: ProjectSummary, *, is_upgrade: bool) -> None:
    with server.doing("set the project's labelling config"):
        # A team may have written its own rules there.
        if is_upgrade or not project.instructions:
            server.sdk.projects.update(project.id, expert_instruction=_with_our_instructions(project.instructions))
        updated = server.sdk.projects.update(
            project.id,
            label_config=screen_file("screen.xml"),
            sampling=SAMPLING,
            maximum_annotations=1,
            show_overlap_first=True,
            show_skip_button=True,
            skip_queue="REQUEUE_FOR_OTHERS",
            show_collab_predictions=True,
            evaluate_predictions_automatically=False,
        )
        tabs = server.sdk.views.list(project=project.id)
        if not tabs:
            server.sdk.views.create(project=project.id, data=_FIRST_TAB)
        for tab in tabs if is_upgrade else ():
            server.sdk.views.update(str(tab.id), data=_with_bulk_hidden(tab.data or {}), project=project.id)
    if updated.sampling != SAMPLING:
        raise ReidError(f"Project {project.id} would not take sequential sampling, which the queue needs.")


def _with_our_instructions(text: str) -> str:
    """Ours come first. Of what was there, only the earlier screen's own text goes, and only if nobody changed it."""

    def unless_ours(match: re.Match[str]) -> str:
        return "" if hashlib.sha256(match[0].encode()).hexdigest().startswith(_FORMAT_1_DIGEST) else match[0]

    ours = screen_file("instructions.html").strip()
    return ours + _FORMAT_1_INSTRUCTIONS.sub(unless_ours, text.removeprefix(ours)).strip()


def _with_bulk_hidden(tab: Any) -> Any:
    hidden = tab.get("hiddenColumns") or {}
    columns = {mode: sorted({*hidden.get(mode, ()), *_BULKY_COLUMNS}) for mode in ("explore", "labeling")}
    return {**tab, "hiddenColumns": columns}
