"""Commands that take a dataset or a model out, or bring a model in."""

from pathlib import Path
from typing import Annotated

import typer

from ml_backend.api import Reid
from ml_backend.cli.console import WorkspaceOption, progress_bars, say
from ml_backend.curation.data_card import CARD
from ml_backend.curation.exporting import ExportOptions
from ml_backend.datasets.registry import WRITERS
from ml_backend.errors import ReidError

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.", show_default=False)]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier export in DIR.")]


def export(
    folder: Folder,
    layout: Annotated[str, typer.Option("--format", help=f"One of {', '.join(WRITERS)}.")] = ExportOptions.format,
    split: Annotated[
        bool | None, typer.Option(help="Into train, query and gallery. Default: for market1501 and msmt17.")
    ] = None,
    test_share: Annotated[float | None, typer.Option(help="Of the people. It implies --split. Default: 0.3.")] = None,
    seed: Annotated[int, typer.Option(help="For the split.")] = 0,
    model_labels: Annotated[
        float | None,
        typer.Option(metavar="CONFIDENCE", help="Add model-labelled crops from this confidence up, marked."),
    ] = None,
    overwrite: OverwriteOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Write the dataset with a data card. By default it holds only labels from people and imports."""
    with progress_bars() as progress:
        done = Reid(workspace, progress=progress).export(
            folder,
            layout,
            split=True if split is None and test_share is not None else split,
            test_share=ExportOptions.test_share if test_share is None else test_share,
            seed=seed,
            model_labels=model_labels,
            overwrite=overwrite,
        )
    guessed = f", and {done.model_labelled:,} more are model-labelled" if model_labels is not None else ""
    say(
        f"Wrote {done.crops:,} crops to {folder}. "
        f"{done.labelled:,} are labelled with {done.identities:,} identities{guessed}."
    )
    say(f"{folder / CARD} describes them.")


def export_model(
    folder: Folder,
    add_camera: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=FOLDER", help="Also serve a camera outside the pool, given some of its crops."),
    ] = None,
    overwrite: OverwriteOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Write the published model as safetensors and ONNX, with its preprocessing."""
    cameras = [text.partition("=")[::2] for text in add_camera or []]
    if not all(name and crops for name, crops in cameras):
        raise ReidError("Give --add-camera as NAME=FOLDER, such as gate=crops/gate.")
    version = Reid(workspace).export_model(folder, overwrite=overwrite, add_cameras=dict(cameras))
    say(f"Wrote model {version} to {folder}.")


def import_model(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="From `reid export-model`.", show_default=False)],
    workspace: WorkspaceOption = None,
) -> None:
    """Start a new workspace from an exported model, in place of ImageNet weights."""
    Reid(workspace).import_model(folder)
    say("The workspace will start from that model. Import crops if you have not, then run `reid up`.")
