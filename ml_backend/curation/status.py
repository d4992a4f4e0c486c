"""How a workspace stands."""

from typing import Any

from ml_backend.core.arrays import NOBODY
from ml_backend.core.identities.labels import Labels
from ml_backend.core.retrieval.holdout import score_held_out
from ml_backend.labelling.mending import index_of
from ml_backend.labelling.publishing import MOST_MISSES
from ml_backend.settings import Settings
from ml_backend.workspace.builds import Build
from ml_backend.workspace.models import ModelRecord, ModelState
from ml_backend.workspace.questions import State
from ml_backend.workspace.state import Quality
from ml_backend.workspace.workspace import Workspace


def read_status(workspace: Workspace) -> dict[str, Any]:
    """It reads files only, so it answers whether or not anything is running."""
    labels, published = workspace.labels(), workspace.state.published
    held_out = None
    if published:
        embeddings = index_of(workspace, published, workspace.settings(Settings()).plan()).embeddings
        scored = score_held_out(embeddings, labels, workspace.crops.cameras())
        held_out = scored and {"queries": len(scored.identities), **scored.accuracies()}
    return {**count_labels(labels), "held_out": held_out, **read_progress(workspace)}


def count_labels(labels: Labels) -> dict[str, int]:
    return {
        "crops": int((~labels.erased).sum()),
        "labelled": int((labels.identity != NOBODY).sum()),
        "unusable": int((labels.unusable & ~labels.erased).sum()),
        "unsettled": len(labels.unsettled),
        "identities": len(labels.members),
    }


def read_progress(workspace: Workspace) -> dict[str, Any]:
    published, questions, models = workspace.state.published, workspace.questions, workspace.models.all()
    erasure, quality = workspace.state.erasure, workspace.state.quality
    unfinished = {"project": erasure.in_project, "model": erasure.rounds_to_retrain}
    return {
        "answers": workspace.log.standing_answers(),
        "cameras": workspace.crops.camera_count(),
        "round": questions.last_round(),
        "model_version": published.model if published else None,
        "stopped": workspace.state.stopped,
        "quality": quality and _quality(quality),
        "queue": {str(state): questions.count(state) for state in (State.OPEN, State.PLANNED, State.SKIPPED)},
        "training_is_paused": workspace.state.gains.misses >= MOST_MISSES,
        "jobs": _jobs(workspace, models),
        "models": [{"version": m.name, "kind": _kind(m), "state": m.state, "note": m.note} for m in models],
        "still_to_forget": [part for part, pending in unfinished.items() if pending],
    }


def _quality(quality: Quality) -> dict[str, Any]:
    estimates = {"precision": quality.precision and quality.precision._asdict(), "recall": quality.recall._asdict()}
    return estimates | quality.model_dump(include={"spot_checks", "least_tasks_left", "answers"})


def quality_in_words(quality: Quality | None) -> list[str]:
    if quality is None:
        return []
    span, precision = "{:.0%} ({:.0%} to {:.0%})".format, quality.precision
    return [
        f"About {span(*precision)} of the pairs of crops that share an identity are right, "
        f"by {quality.spot_checks:,} spot checks."
        if precision
        else "No spot check has shown yet how right the identities are.",
        f"About {span(*quality.recall)} of the pool's true pairs were found after {quality.answers:,} answers, "
        "by the model's estimate.",
    ]


def _jobs(workspace: Workspace, models: list[ModelRecord]) -> dict[str, list[dict[str, Any]]]:
    jobs: dict[str, list[dict[str, Any]]] = {"queued": [], "running": [], "failed": []}
    for model in models[-1:]:
        build, job = Build(workspace.paths, model.name), {"kind": _kind(model), "version": model.name}
        if error := model.note if model.state == ModelState.FAILED else build.error():
            jobs["failed"].append({**job, "error": error})
        elif model.state == ModelState.BUILDING and build.is_waiting() and not build.is_running():
            jobs["queued"].append(job)
        elif model.state == ModelState.BUILDING:
            progress = build.progress()
            jobs["running"].append({**job, "progress": progress and "{} {:,} of {:,}".format(*progress)})
    if error := workspace.state.sync_error:
        jobs["failed"].append({"kind": "sync", "version": None, "error": error})
    return jobs


def _kind(model: ModelRecord) -> str:
    return "train" if model.trains else "embed"
