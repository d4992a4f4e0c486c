"""The command that erases crops and identities."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from ml_backend.cli.building import build_until, with_crops
from ml_backend.cli.console import WorkspaceOption, say
from ml_backend.cli.corrections import ByOption, author, crop_numbers
from ml_backend.core.arrays import NOBODY
from ml_backend.curation import erasure
from ml_backend.curation.corrections import check_crops, current_identity
from ml_backend.datasets.contact_sheet import sheet_of_crops
from ml_backend.errors import ReidError
from ml_backend.jobs.queues import running_queues
from ml_backend.labelling.mending import withdraw_a_damaged_model
from ml_backend.labelling.session import Session
from ml_backend.settings import Settings, load_settings
from ml_backend.workspace.workspace import Workspace

_LISTED = 20


def forget(
    crop: Annotated[list[str] | None, typer.Option(help="By number or source file. May be repeated.")] = None,
    identity: Annotated[list[int] | None, typer.Option(min=1, help="With all its crops. May be repeated.")] = None,
    likely: Annotated[
        bool, typer.Option(help="Also the unlabelled crops that the model takes for that identity.")
    ] = True,
    spare: Annotated[list[int] | None, typer.Option(help="A likely crop to keep. May be repeated.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    by: ByOption = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Erase crops or people from the workspace, the models and Label Studio, and retrain. It cannot be undone."""
    if not (crop or identity):
        raise ReidError("Say what to forget, with --crop or --identity.")
    settings = load_settings(workspace=workspace)
    with with_crops(settings) as opened:
        with opened.paths.advancing():
            withdraw_a_damaged_model(opened)
        session, named = Session(opened, settings.plan()), crop_numbers(opened, crop or [])
        crops, guessed, people = _gather(session, named, identity or [], spare or [])
        _announce(session, crops, people)
        if guessed and likely:
            _show_likely(opened, crops, guessed)
            crops |= guessed
        elif guessed:
            say(f"The model takes {len(guessed):,} unlabelled crops for the same person. They stay.")
        if len(crops) == sum(map(bool, opened.crops.files())):
            raise ReidError("That is the whole pool. Delete the workspace's folder and the project instead.")
        if not (yes or typer.confirm("Erase them for good?")):
            raise ReidError("Nothing was erased.")
        erasure.forget(session, crops, people, author(by))
        say(f"Erased {len(crops):,} crops from the workspace.")
        _finish(opened, settings)


def _gather(
    session: Session, named: list[int], numbers: list[int], spared: list[int]
) -> tuple[set[int], set[int], set[int]]:
    """The crops to erase, the unlabelled ones that are likely to show the same people, and the identities."""
    with session.current() as loop:
        labels = session.labels

        def with_tracks(crops: Iterable[int]) -> set[int]:
            return {mate for crop in crops for mate in labels.tracks.crops(crop) if not labels.erased[mate]}

        if named or spared:
            check_crops(labels, [*named, *spared])
        people = {current_identity(labels, number) for number in numbers}
        crops = with_tracks({*named, *erasure.crops_of(labels, people)})
        if clash := crops.intersection(spared):
            raise ReidError(f"Crop {min(clash)} is no guess of the model's. To keep it, `reid move` it first.")
        guessed = with_tracks(erasure.likely_crops_of(loop, people) if loop and people else ())
        touched = set(labels.identity[list(crops)].tolist()) - {NOBODY}
        whole = {person for person in touched if erasure.crops_of(labels, {person}) <= crops}
        return crops, guessed - crops - with_tracks(spared), whole


def _show_likely(workspace: Workspace, crops: set[int], guessed: set[int]) -> None:
    def pictures(chosen: list[int]) -> dict[str, Path]:
        return {f"Crop {crop}": workspace.paths.crops / workspace.crops.file_of(crop) for crop in chosen}

    sections = {
        "The person, for comparison": pictures(sorted(crops)[:_LISTED]),
        "Unlabelled crops that the model takes for them": pictures(sorted(guessed)),
    }
    sheet_of_crops(sections).save(workspace.paths.erasure_sheet)
    say(f"It also erases {len(guessed):,} unlabelled crops that the model takes for the same person.")
    say(f"Look at them in {workspace.paths.erasure_sheet}. `--spare CROP` keeps one, and `--no-likely` keeps all.")


def _announce(session: Session, crops: set[int], people: set[int]) -> None:
    say("This erases:")
    for person in sorted(people):
        say(f"  identity #{person} {session.labels.names.get(person, '')}".rstrip())
    for crop in sorted(crops)[:_LISTED]:
        say(f"  crop {crop}: {', '.join(source.path for source in session.workspace.crops.sources_of(crop))}")
    if len(crops) > _LISTED:
        say(f"  and {len(crops) - _LISTED:,} more crops")
    say("  their answers and embeddings, their tasks in Label Studio, and their thumbnails on other tasks")
    say("  every model version; a new one is trained without them")
    say("The files that they were imported from, and earlier exports and backups, are yours to delete.")


def _finish(workspace: Workspace, settings: Settings) -> None:
    from ml_backend.jobs.coordinator import Coordinator
    from ml_backend.labelstudio.link import read_link

    failure = None
    try:
        Coordinator(workspace, settings, None).scrub_project()
        if read_link(workspace.paths, settings):
            say("Erased them from the Label Studio project.")
    except ReidError as error:
        failure = ReidError(
            f"{error}\nThe pictures are gone, but the project's tasks still name their files. "
            "The next `reid up` or `reid sync` takes those out."
        )
    if workspace.state.erasure.rounds_to_retrain:
        if queues := running_queues(workspace.paths, settings):
            queues.advance()
            say("A worker is training the new model. The old one is deleted when that is done: see `reid status`.")
        else:
            ended = build_until(
                lambda _: not workspace.state.erasure.rounds_to_retrain, workspace, settings, may_train=False
            )
            say(f"Model {ended[-1].name} was built without them, and all earlier ones are deleted.")
    if failure:
        raise failure
