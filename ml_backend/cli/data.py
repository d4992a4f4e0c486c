"""Commands on a workspace's data: import, status and export."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from ml_backend.cli.console import JsonOption, WorkspaceOption, progress_bars, say
from ml_backend.core.arrays import NOBODY
from ml_backend.datasets.layouts import read_dataset
from ml_backend.datasets.table import to_csv
from ml_backend.errors import ReidError
from ml_backend.settings import load_settings
from ml_backend.workspace.files import replacing
from ml_backend.workspace.importing import import_dataset
from ml_backend.workspace.paths import Paths
from ml_backend.workspace.status import read_status
from ml_backend.workspace.workspace import Workspace


class ExportFormat(StrEnum):
    CSV = "csv"


def import_crops(
    path: Annotated[Path, typer.Argument(help="A folder of crops, or Market-1501's layout.")],
    hide_labels: Annotated[
        bool, typer.Option("--hide-labels", help="Ignore the identities in the file names.")
    ] = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Add crops to the pool. A second import adds only what is new."""
    settings, dataset = load_settings(workspace=workspace), read_dataset(path)
    with Workspace(Paths.created(settings.workspace)) as opened, progress_bars() as progress:
        imported = import_dataset(opened, dataset, hide_labels, progress)
        total = sum(map(bool, opened.crops.files()))
    for file, reason in imported.unreadable:
        say(f"Skipped {file}: {reason}.", err=True)
    for file in imported.conflicts:
        say(f"Ignored the label of {file}: an identical file has another.", err=True)
    if not imported.added and not imported.known:
        raise ReidError(f"None of the {len(dataset.pool):,} images in {path} could be read.")
    say(f"Read {path} as: {dataset.layout}.")
    say(
        f"Added {imported.added:,} crops and {imported.labelled:,} labels. {imported.known:,} files were in "
        f"the pool already, and {len(imported.unreadable):,} were skipped."
    )
    say(f"The pool in {opened.paths.root} has {total:,} crops.")


def status(workspace: WorkspaceOption = None, as_json: JsonOption = False) -> None:
    """Show the pool, the answers, the queue, the model and the jobs."""
    with Workspace.open(load_settings(workspace=workspace).workspace) as opened:
        facts = read_status(opened)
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
    if facts["stopped"]:
        lines.append(("no new round", facts["stopped"]))
    if facts["still_to_forget"]:
        lines.append(("erasure", f"still to be done in the {' and the '.join(facts['still_to_forget'])}"))
    for state, jobs in facts["jobs"].items():
        for job in jobs:
            detail = job.get("error") or job.get("progress") or "waiting"
            lines.append((f"{state} job", f"{job['kind']} {job['version'] or ''}".strip() + f": {detail}"))
    return "\n".join(f"{name:<14}{value}" for name, value in lines)


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where labels.csv is written.")],
    layout: Annotated[ExportFormat, typer.Option("--format", help="The layout.")] = ExportFormat.CSV,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier export.")] = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Write each crop's source path, identity and camera. Only people's and imported labels are in it."""
    target = folder / f"labels.{layout}"
    with Workspace.open(load_settings(workspace=workspace).workspace) as opened:
        sources, identity = opened.crops.sources(), opened.labels().identity.tolist()
    if target.exists() and not overwrite:
        raise ReidError(f"{target} exists. Give another folder, or --overwrite.")
    rows = [(s.path, None if identity[s.crop] == NOBODY else identity[s.crop], s.camera) for s in sources]
    with replacing(target) as file:
        file.write(to_csv(rows))
    say(f"Wrote {len(rows):,} rows to {target}. {sum(row[1] is not None for row in rows):,} have an identity.")
