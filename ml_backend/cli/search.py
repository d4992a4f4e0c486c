"""The command that looks people up by their pictures."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ml_backend.api import Match, Reid
from ml_backend.cli.console import JsonOption, WorkspaceOption, say
from ml_backend.datasets.dataset import Options
from ml_backend.datasets.layouts import read_dataset
from ml_backend.datasets.tables import to_csv
from ml_backend.errors import ReidError

_COLUMNS = ("image", "identity", "name", "nearest", "similarity", "nearest_source")


def search(
    image: Annotated[Path, typer.Argument(help="A crop of one person, or a folder of crops.", show_default=False)],
    camera: Annotated[str | None, typer.Option(help="The camera that took it, if the pool knows that one.")] = None,
    top: Annotated[int, typer.Option(min=1, help="How many identities to show for one crop.")] = 10,
    csv: Annotated[Path | None, typer.Option(help="A new file for the CSV, in place of the terminal.")] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the identities nearest to a crop, or say that it is nobody known. A folder gives a CSV row for each crop."""
    reid = Reid(workspace)
    if csv or image.is_dir():
        if as_json:
            raise ReidError("--json is for one crop. A folder's result is CSV.")
        if csv and csv.exists():
            raise ReidError(f"{csv} exists. Give a new file.")
        table = to_csv(_COLUMNS, _rows(reid, image, camera))
        if csv:
            csv.write_text(table, encoding="utf-8", newline="")
        say(f"Wrote {csv}." if csv else table.replace("\r\n", "\n").rstrip())
        return
    matches = reid.search(image, camera, top)
    if as_json:
        say(json.dumps({"nobody_known": not _is_known(matches), "matches": list(map(asdict, matches))}))
        return
    lines = (f"{each.similarity:5.2f}  {f'#{each.identity} {each.name}':<24}  {each.source}" for each in matches)
    say("\n".join(lines) or "Nobody is labelled yet.")
    if matches and not _is_known(matches):
        say("Nobody known: strangers often come as near as these.")


def _is_known(matches: list[Match]) -> bool:
    return bool(matches) and matches[0].is_likely


def _rows(reid: Reid, path: Path, camera: str | None) -> list[tuple[object, ...]]:
    with reid.reading(Options(format="plain")) as reading:
        records = read_dataset(path, reading).pool if path.is_dir() else []
        crops = {record.source: record.path for record in records if record.path} or {str(path): path}
        found = reid.search_many(list(crops.values()), camera, top=1)
    for what, why in reading.skipped:
        say(f"Skipped {what}: {why}.", err=True)
    return [_row(source, matches) for source, matches in zip(crops, found, strict=True)]


def _row(source: str, matches: list[Match]) -> tuple[object, ...]:
    if not matches:
        return source, None, "nobody known", None, None, None
    [best] = matches
    who = (best.identity, best.name) if best.is_likely else (None, "nobody known")
    return source, *who, best.identity, round(best.similarity, 4), best.source
