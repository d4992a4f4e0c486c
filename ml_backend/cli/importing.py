"""The command that brings crops in."""

from pathlib import Path
from typing import Annotated

import typer

from ml_backend.api import Reid
from ml_backend.cli.console import WorkspaceOption, progress_bars, say
from ml_backend.datasets.contact_sheet import contact_sheet
from ml_backend.datasets.dataset import BoxStyle, Dataset, Options, Reading
from ml_backend.datasets.files import CONTACT_SHEET
from ml_backend.datasets.images import UnreadableImageError, decode_file
from ml_backend.datasets.layouts import read_dataset
from ml_backend.datasets.registry import FORMATS
from ml_backend.datasets.summary import describe_dataset, describe_skips
from ml_backend.errors import ReidError
from ml_backend.workspace.files import replacing

FormatOption = Annotated[
    str | None, typer.Option("--format", help=f"One of {', '.join(FORMATS)}. Default: recognise it.")
]
PatternOption = Annotated[
    str | None, typer.Option(help="For a plain folder's names, such as `cam{camera}_id{track}_{frame}`.")
]


def import_crops(
    path: Annotated[Path | None, typer.Argument(help="A folder, video, zip, manifest or file of boxes.")] = None,
    layout: FormatOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what is there, draw it on a contact sheet, and import nothing.")
    ] = False,
    sheet: Annotated[Path | None, typer.Option(help=f"Where a dry run draws. Default: {CONTACT_SHEET}.")] = None,
    hide_labels: Annotated[bool, typer.Option("--hide-labels", help="Ignore the dataset's identities.")] = False,
    people: Annotated[
        str | None, typer.Option(metavar="NAME", help="Imports that give the same name share their people.")
    ] = None,
    camera: Annotated[str | None, typer.Option(help="For crops that have none, and for a video.")] = None,
    pattern: PatternOption = None,
    tracks: Annotated[
        Path | None, typer.Option(help="A tracker's file for the footage in PATH, or a folder of them.")
    ] = None,
    split: Annotated[str | None, typer.Option(help="Of CUHK03's .mat: 1 to 20, or `new`. Default: 1.")] = None,
    project: Annotated[
        int | None, typer.Option(min=1, help="In place of PATH: a project on the server at LABEL_STUDIO_URL.")
    ] = None,
    identity_from: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The control, attribute or column for identities; `label`; or `none`."),
    ] = None,
    classes: Annotated[
        str | None, typer.Option("--class", metavar="NAMES", help="The classes to keep, or `all`. Default: people.")
    ] = None,
    images: Annotated[Path | None, typer.Option(help="The folder of the pictures that a file of boxes names.")] = None,
    boxes: Annotated[BoxStyle | None, typer.Option(help="What a table's four numbers are.")] = None,
    first_frame: Annotated[int | None, typer.Option(min=0, help="The number that the tracks give it.")] = None,
    fps: Annotated[
        float | None, typer.Option(help="The frames a second of raw footage. Default: a video's own rate.")
    ] = None,
    zip_encoding: Annotated[str | None, typer.Option(help="Of the names in a zip, such as `cp866`.")] = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Add crops to the pool, also while people label. A second import adds only what is new."""
    if (path is None) == (project is None):
        raise ReidError("Say what to import: a PATH, or else --project.")
    if sheet and not dry_run:
        raise ReidError("--sheet is for a dry run. Add --dry-run.")
    if sheet and sheet.suffix.lower() != ".png":
        raise ReidError(f"The contact sheet is a PNG file, and {sheet} does not end in .png.")
    options = Options(
        layout,
        pattern,
        tracks,
        camera,
        split,
        hide_labels,
        classes,
        identity_from,
        images,
        boxes,
        first_frame,
        fps,
        zip_encoding,
    )
    with progress_bars() as progress, (reid := Reid(workspace, progress=progress)).reading(options) as reading:
        dataset = read_dataset(path, reading) if path else reid.read_project(project or 0, reading)
        if dry_run:
            _check_images(dataset, reading)
            picture = contact_sheet(dataset, reading.previews)
        imported = None if dry_run else reid.add(dataset, reading, people)
    say("\n".join(describe_dataset(dataset, reading.guesses)))
    for line in describe_skips(imported.skipped if imported else reading.skipped):
        say(line, err=True)
    if imported is None:
        sheet = sheet or Path(CONTACT_SHEET)
        sheet.parent.mkdir(parents=True, exist_ok=True)
        # It shows people, so it is the user's alone.
        with replacing(sheet, mode=0o600) as file:
            picture.save(file, "PNG")
        say(f"This was a dry run, so nothing was imported. Look at {sheet} to see what would be.")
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
