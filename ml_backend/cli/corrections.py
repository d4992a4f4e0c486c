"""Commands that correct identities: merge, keep-apart, split, move, name, undo and history."""

import getpass
import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from ml_backend.cli.console import JsonOption, WorkspaceOption, say
from ml_backend.core.plan import Plan
from ml_backend.curation.corrections import Corrector
from ml_backend.curation.history import Change, read_history
from ml_backend.errors import ReidError
from ml_backend.labelling.session import Session
from ml_backend.settings import load_settings
from ml_backend.workspace.workspace import Workspace

Identity = Annotated[int, typer.Argument(min=1, help="An identity's number.", show_default=False)]
Crops = Annotated[list[str], typer.Argument(help="Crops, by number or by the file they came from.", show_default=False)]
ByOption = Annotated[str | None, typer.Option(help="Who goes in the log. Default: your login name.")]


def merge(first: Identity, second: Identity, by: ByOption = None, workspace: WorkspaceOption = None) -> None:
    """Make two identities one. It goes by the lower number, and the other still finds it."""
    _correct(workspace, by, lambda corrector, _: corrector.merge(first, second))


def keep_apart(first: Identity, second: Identity, by: ByOption = None, workspace: WorkspaceOption = None) -> None:
    """Rule that two identities are two people, whatever annotators say."""
    _correct(workspace, by, lambda corrector, _: corrector.keep_apart(first, second))


def split(identity: Identity, crops: Crops, by: ByOption = None, workspace: WorkspaceOption = None) -> None:
    """Take crops out of an identity, as a new person."""
    _correct(workspace, by, lambda corrector, opened: corrector.split(identity, crop_numbers(opened, crops)))


def move(
    crops: Crops,
    to: Annotated[str, typer.Option(help="An identity's number, `new` or `unusable`.", show_default=False)],
    by: ByOption = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Give crops another identity, whatever annotators say of them."""
    _correct(workspace, by, lambda corrector, opened: corrector.move(crop_numbers(opened, crops), to))


def name(
    identity: Identity,
    text: Annotated[str, typer.Argument(metavar="NAME", help='Annotators see it on the card. "" clears it.')],
    by: ByOption = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Name an identity."""
    _correct(workspace, by, lambda corrector, _: corrector.name(identity, text))


def undo(
    change: Annotated[
        int | None, typer.Argument(min=1, help="From `reid history`. Default: the last correction.")
    ] = None,
    by: ByOption = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Take back a correction, or an annotator's merge."""
    _correct(workspace, by, lambda corrector, _: corrector.undo(change))


def history(workspace: WorkspaceOption = None, as_json: JsonOption = False) -> None:
    """List the corrections and merges, newest first, with who made each and when."""
    with Workspace.open(load_settings(workspace=workspace).workspace) as opened:
        changes = read_history(opened, opened.labels().merges)
    if as_json:
        fields = ("number", "action", "summary", "author", "at", "undone_by", "undone_at")
        rows = [{field: getattr(change, field) for field in fields} for change in changes]
        say(json.dumps({"changes": rows}, default=lambda moment: moment.isoformat(timespec="seconds")))
    else:
        say("\n".join(map(_in_words, changes)) or "Nothing has been corrected or merged yet.")


def _in_words(change: Change) -> str:
    line = f"{change.number:>7}  {change.at:%Y-%m-%d %H:%M} UTC  {change.author}: {change.summary}."
    return line + (f" Undone by {change.undone_by} on {change.undone_at:%Y-%m-%d %H:%M}." if change.undoing else "")


def crop_numbers(workspace: Workspace, given: list[str]) -> list[int]:
    def number(text: str) -> int:
        if text.isdecimal() and len(text) < 18:
            return int(text)
        # An import resolves the folder, and keeps a linked file's own name.
        path = Path(text).expanduser()
        crop = workspace.crops.crop_from(str(path.parent.resolve() / path.name))
        crop = workspace.crops.crop_from(text) if crop is None else crop
        if crop is None:
            raise ReidError(f"No crop came from {text}. Give a `source` as `reid export` lists it, or a crop's number.")
        return crop

    return list(map(number, given))


def author(by: str | None) -> str:
    return by or getpass.getuser()


def _correct(workspace: Path | None, by: str | None, act: Callable[[Corrector, Workspace], int]) -> None:
    with Workspace.open(load_settings(workspace=workspace).workspace) as opened:
        number = act(Corrector(Session(opened, Plan()), author(by)), opened)
        merges = opened.labels().merges
        change = next(change for change in read_history(opened, merges) if change.number == number)
        still_merged = change.undoing and change.merge and merges.are_one(change.merge.numbers)
    say(f"Undone: {change.summary}." if change.undoing else f"{change.summary}. `reid undo {number}` takes it back.")
    if still_merged:
        say("They are still one identity, through other merges. `reid history` lists those.")
