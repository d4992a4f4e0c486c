"""Restoring a backup, without the people who were erased after it was taken."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from ml_backend.curation.erasure import forget
from ml_backend.labelling.session import Session
from ml_backend.progress import Progress
from ml_backend.settings import Settings
from ml_backend.workspace import backups
from ml_backend.workspace.erased_lists import list_in, read_list, write_lists
from ml_backend.workspace.paths import Paths
from ml_backend.workspace.workspace import Workspace


@dataclass(frozen=True)
class Restored:
    erased_again: int
    knows_all_erasures: bool  # since the original workspace's database could be read
    list_name: str


def restore(backup: Path, given_list: Path | None, settings: Settings, progress: Progress) -> Restored:
    digests = read_list(given_list) if given_list else set()
    with backups.restoring(backup, settings.workspace, progress) as workspace:
        originals, beside = _originals(workspace, settings.workspace), backup.resolve().parent
        for path in filter(Path.exists, (list_in(folder, workspace.paths) for folder in (beside, *originals))):
            digests |= read_list(path)
        told = [erased for erased in map(_erased_in, originals) if erased is not None]
        workspace.state.backup_folders |= {str(beside)}
        if crops := workspace.crops.refuse(digests.union(*told)):
            forget(Session(workspace, workspace.settings(settings).plan()), crops, set(), "reid restore")
        write_lists(workspace)
        return Restored(len(crops), bool(told), list_in(beside, workspace.paths).name)


def _originals(workspace: Workspace, destination: Path) -> list[Path]:
    """Where the backup was taken, or beside the destination, to where a damaged workspace is usually moved aside."""
    marker = workspace.paths.marker
    places = [*destination.expanduser().resolve().parent.glob(f"[!.]*/{marker.name}")]
    places += [Path(folder, marker.name) for folder in [workspace.state.backed_up_from] if folder]
    return [place.parent for place in places if _holds(place, workspace.paths.id)]


def _holds(marker: Path, workspace_id: str) -> bool:
    try:
        return f'"{workspace_id}"'.encode() in marker.read_bytes()
    except OSError:
        return False


def _erased_in(original: Path) -> set[str] | None:
    """None if its database is lost. It is only read, since it may be damaged or of an earlier format."""
    try:
        with closing(sqlite3.connect(f"{Paths(original).database.as_uri()}?mode=ro", uri=True)) as database:
            return {digest for (digest,) in database.execute("SELECT digest FROM crops WHERE file = ''")}
    except sqlite3.DatabaseError:
        return None
