"""Commands for whoever keeps a project running."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ml_backend.cli.building import with_crops
from ml_backend.cli.console import JsonOption, WorkspaceOption, progress_bars, say
from ml_backend.curation import restoring
from ml_backend.errors import ReidError
from ml_backend.labelling.session import Session
from ml_backend.settings import load_settings
from ml_backend.workspace import backups
from ml_backend.workspace.workspace import Workspace


def doctor(workspace: WorkspaceOption = None, as_json: JsonOption = False) -> None:
    """Check the whole chain, and name the fix for each fault. Exits with 1 if there is one."""
    from ml_backend.launcher.doctor import Doctor, Result

    settings, findings = load_settings(workspace=workspace), []
    with with_crops(settings) as opened:
        for finding in Doctor(opened, settings).examine():
            findings.append(finding)
            if not as_json:
                result = finding.result.upper() if finding.result is Result.FAULT else finding.result
                say(f"{result:<9}{finding.check:<11}{finding.detail}")
    if as_json:
        say(json.dumps({"checks": list(map(asdict, findings))}))
    if any(finding.result is Result.FAULT for finding in findings):
        raise typer.Exit(1)


def backup(file: Annotated[Path, typer.Argument(help="A new .zip file.")], workspace: WorkspaceOption = None) -> None:
    """Write the whole workspace to one file. People can go on labelling."""
    with Workspace.open(load_settings(workspace=workspace).workspace) as opened, progress_bars() as progress:
        backups.back_up(opened, file, progress)
    say(f"Wrote {file}, {file.stat().st_size / 1e6:,.1f} MB. It holds the pictures and the secrets: keep it private.")


def restore(
    file: Annotated[Path, typer.Argument(help="What `reid backup` wrote.")],
    erased: Annotated[Path | None, typer.Option(help="A reid-erased-*.txt file that lies elsewhere.")] = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Make a workspace from a backup, in a new or empty folder. Later erasures are applied again."""
    settings = load_settings(workspace=workspace)
    with progress_bars() as progress:
        restored = restoring.restore(file, erased, settings, progress)
    with Workspace.open(settings.workspace) as opened:
        crops, answers = sum(map(bool, opened.crops.files())), opened.log.standing_answers()
        say(f"Restored {crops:,} crops and {answers:,} answers to {opened.paths.root}.")
    if restored.erased_again:
        say(f"Erased {restored.erased_again:,} crops again, which `reid forget` erased after this backup was taken.")
        say("The backup still holds them. The model that saw them is replaced at the next `reid up` or `reid train`.")
    if not restored.knows_all_erasures:
        say(
            "The original workspace could not be read, so people who were erased after this backup may be back. "
            f"Erase them again, or restore with the newest {restored.list_name} as --erased."
        )
    say("To carry on here, stop whatever serves the original, and run `reid up` or `reid connect`.")


def revoke(workspace: WorkspaceOption = None) -> None:
    """End every signed picture address and gallery link given out so far, and give the tasks new ones."""
    from ml_backend.labelstudio.link import read_link
    from ml_backend.labelstudio.redrawing import ask_for_redraw, redraw

    settings = load_settings(workspace=workspace)
    with Workspace.open(settings.workspace) as opened:
        with opened.paths.advancing():
            ask_for_redraw(opened)
            opened.keys.replace_picture_key()
        say("The earlier addresses no longer work.")
        if link := read_link(opened.paths, settings):
            try:
                with progress_bars() as progress:
                    redraw(Session(opened, settings.plan()), link, progress)
            except ReidError as error:
                raise ReidError(f"{error}\nSome tasks show no pictures until `reid connect` finishes this.") from error
            say("The tasks have the new ones. Annotators should reload the page.")
