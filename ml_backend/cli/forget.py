"""The command that erases crops and identities."""

from typing import Annotated

import numpy as np
import typer

from ml_backend.cli.building import build_until, with_crops
from ml_backend.cli.console import WorkspaceOption, say
from ml_backend.cli.corrections import ByOption, author, crop_numbers
from ml_backend.core.arrays import NOBODY
from ml_backend.core.retrieval.spreading import spread_labels
from ml_backend.curation import erasure
from ml_backend.curation.corrections import check_crops, current_identity
from ml_backend.errors import ReidError
from ml_backend.jobs.queues import running_queues
from ml_backend.labelling.session import Session
from ml_backend.settings import Settings, load_settings
from ml_backend.workspace.workspace import Workspace

_LISTED = 20


def forget(
    crop: Annotated[list[str] | None, typer.Option(help="By number or source file. May be repeated.")] = None,
    identity: Annotated[list[int] | None, typer.Option(min=1, help="With all its crops. May be repeated.")] = None,
    likely: Annotated[
        bool, typer.Option("--likely", help="Also the unlabelled crops that the model takes for that identity.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    by: ByOption = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Erase crops or people from the workspace, the models and Label Studio, and retrain. It cannot be undone."""
    if not (crop or identity):
        raise ReidError("Say what to forget, with --crop or --identity.")
    settings = load_settings(workspace=workspace)
    with with_crops(settings) as opened:
        session, named = Session(opened, settings.plan()), crop_numbers(opened, crop or [])
        crops, people = _gather(session, named, identity or [], likely)
        _announce(session, crops, people, left=_gather(session, named, identity or [], True)[0] - crops)
        if not (yes or typer.confirm("Erase them for good?")):
            raise ReidError("Nothing was erased.")
        erasure.forget(session, crops, people, author(by))
        say(f"Erased {len(crops):,} crops from the workspace.")
        _finish(opened, settings)


def _gather(session: Session, named: list[int], numbers: list[int], likely: bool) -> tuple[set[int], set[int]]:
    """The crops to erase, and the identities that go with them."""
    with session.current() as loop:
        labels = session.labels
        if named:
            check_crops(labels, named)
        people = {current_identity(labels, number) for number in numbers}
        crops = {*named, *erasure.crops_of(labels, people)}
        if likely and loop:
            guesses = spread_labels(loop.index.graph_without(labels.unusable), labels.identity).labels
            crops |= set(np.flatnonzero(np.isin(guesses, list(people))).tolist())
        # A track is one person, and one answer labels all of it.
        crops = {mate for crop in crops for mate in labels.tracks.crops(crop) if not labels.erased[mate]}
        if len(crops) == (~labels.erased).sum():
            raise ReidError("That is the whole pool. Delete the workspace's folder and the project instead.")
        return crops, {
            person
            for person in set(labels.identity[list(crops)].tolist()) - {NOBODY}
            if erasure.crops_of(labels, {person}) <= crops
        }


def _announce(session: Session, crops: set[int], people: set[int], left: set[int]) -> None:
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
    if left:
        say(f"The model takes {len(left):,} unlabelled crops for the same person. --likely erases those too.")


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
