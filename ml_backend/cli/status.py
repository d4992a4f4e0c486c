"""The command that says how a workspace stands."""

import json
from typing import Any

from ml_backend.api import Reid
from ml_backend.cli.console import JsonOption, WorkspaceOption, say


def status(workspace: WorkspaceOption = None, as_json: JsonOption = False) -> None:
    """Show the pool, the answers, the queue, the model and the jobs."""
    facts = Reid(workspace).status()
    say(json.dumps(facts) if as_json else _in_words(facts))


def _in_words(facts: dict[str, Any]) -> str:
    counted = ("crops", "cameras", "answers", "labelled", "unusable", "unsettled", "identities", "round")
    lines = [(name, f"{facts[name]:,}") for name in counted]
    lines.append(("model", facts["model_version"] or "none yet"))
    if held_out := facts["held_out"]:
        lines.append(("held out", "rank-1 {rank1:.1%}, mAP {map:.1%} on {queries:,} queries".format(**held_out)))
    lines.append(
        (
            "queue",
            "{open:,} open, {planned:,} to follow, {skipped:,} left for another annotator".format(**facts["queue"]),
        )
    )
    if quality := facts["quality"]:
        for name, words in (("precision", "pairs right"), ("recall", "pairs found")):
            if quality[name]:
                lines.append((words, "about {value:.0%} ({low:.0%} to {high:.0%})".format(**quality[name])))
        if quality["least_tasks_left"] and not facts["stopped"]:
            lines.append(("tasks left", f"at least {quality['least_tasks_left']:,}"))
    if facts["stopped"]:
        lines.append(("no new round", facts["stopped"]))
    if facts["training_is_paused"]:
        lines.append(("training", "paused until there are more answers"))
    if facts["still_to_forget"]:
        lines.append(("erasure", f"still to be done in the {' and the '.join(facts['still_to_forget'])}"))
    for state, jobs in facts["jobs"].items():
        for job in jobs:
            detail = job.get("error") or job.get("progress") or "waiting"
            lines.append((f"{state} job", f"{job['kind']} {job['version'] or ''}".strip() + f": {detail}"))
    return "\n".join(f"{name:<14}{value}" for name, value in lines)
