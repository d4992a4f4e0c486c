"""The command that brings crops in."""

from pathlib import Path
from typing import Annotated

import typer

from ml_backend.api import Reid
from ml_backend.cli.console import WorkspaceOption, progress_bars, say
from ml_backend.datasets.dataset import Dataset, Options, Reading
from ml_backend.datasets.images import UnreadableImageError, decode_file
from ml_backend.datasets.layouts import read_dataset, reading_with
from ml_backend.datasets.registry import FORMATS
from ml_backend.datasets.summary import describe_dataset, describe_skips
from ml_backend.errors import ReidError

FormatOption = Annotated[
    str | None, typer.Option("--format", help=f"One of {', '.join(FORMATS)}. Default: recognise it.")
]
PatternOption = Annotated[
    str | None, typer.Option(help="For a plain folder's names, such as `cam{camera}_id{track}_{frame}`.")
]


def import_crops(
    path: Annotated[Path | None, typer.Argument(help="A folder, zip, CSV manifest, .mat file or video.")] = None,
    layout: FormatOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what is there, and change nothing.")] = False,
    hide_labels: Annotated[bool, typer.Option("--hide-labels", help="Ignore the dataset's identities.")] = False,
    people: Annotated[
        str | None, typer.Option(metavar="NAME", help="Imports that give the same name share their people.")
    ] = None,
    camera: Annotated[str | None, typer.Option(help="For crops that have none, and for a video.")] = None,
    pattern: PatternOption = None,
    tracks: Annotated[Path | None, typer.Option(help="A tracker's MOT file for the video or frames in PATH.")] = None,
    split: Annotated[str | None, typer.Option(help="Of CUHK03's .mat: 1 to 20, or `new`. Default: 1.")] = None,
    project: Annotated[
        int | None, typer.Option(min=1, help="In place of PATH: a project on the server at LABEL_STUDIO_URL.")
    ] = None,
    identity_from: Annotated[
        str | None, typer.Option(metavar="CONTROL", help="That project's control for identities, or `none`.")
    ] = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Add crops to the pool, also while people label. A second import adds only what is new."""
    if (path is None) == (project is None):
        raise ReidError("Say what to import: a PATH, or else --project.")
    options = Options(layout, pattern, tracks, camera, split, hide_labels)
    with progress_bars() as progress, reading_with(options, progress) as reading:
        reid = Reid(workspace)
        dataset = read_dataset(path, reading) if path else reid.read_project(project or 0, identity_from, reading)
        if dry_run:
            _check_images(dataset, reading)
        imported = None if dry_run else reid.add(dataset, reading, people)
    say("\n".join(describe_dataset(dataset)))
    for line in describe_skips(imported.skipped if imported else reading.skipped):
        say(line, err=True)
    if imported is None:
        say("This was a dry run, so nothing was imported.")
        return
    for source in imported.conflicts:
        say(f"Ignored the label of {source}: an identical crop has another.", err=True)
    if not imported.added and not imported.known:
        raise ReidError(f"Nothing in {dataset.root} could be imported.")
    say(
        f"Added {imported.added:,} crops and {imported.labelled:,} labels. {imported.known:,} crops were in "
        f"the pool already, which now has {imported.pool:,}."
    )


def _check_images(dataset: Dataset, reading: Reading) -> None:
    for done, record in enumerate(dataset.pool, 1):
        try:
            if record.path:
                decode_file(record.path)
        except UnreadableImageError as error:
            reading.skip(record.source, str(error))
        reading.progress("Checking", done, len(dataset.pool))
