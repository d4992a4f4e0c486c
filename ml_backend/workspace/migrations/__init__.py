"""Bringing a workspace from an earlier release up to this one's format, when it is first opened."""

from collections.abc import Callable

from ml_backend.errors import ReidError
from ml_backend.workspace import paths as formats
from ml_backend.workspace.database import Database
from ml_backend.workspace.migrations.to_format_2 import to_format_2
from ml_backend.workspace.paths import Paths
from ml_backend.workspace.state import WorkspaceState

# By the format that each leads to. What a step does to files must be safe to repeat.
STEPS: dict[int, Callable[[Database, Paths], None]] = {2: to_format_2}


def migrate(database: Database, paths: Paths) -> None:
    # A workspace that was marked and never opened has nothing to bring up.
    if not database.value("SELECT count(*) FROM sqlite_master") and paths.format < formats.FORMAT:
        paths.mark(paths.id)
    if paths.format == formats.FORMAT:
        return
    if paths.is_locked("serve"):
        raise ReidError(
            f"{paths.root} has workspace format {paths.format}, and an earlier release is serving it. "
            f"Stop that backend and its workers, and this release will upgrade it to format {formats.FORMAT}."
        )
    with database.transaction():
        # The database is ahead of the marker if an upgrade was cut off between the two.
        state = WorkspaceState(database)
        reached = state.format or paths.format
        for number in range(reached + 1, formats.FORMAT + 1):
            STEPS[number](database, paths)
        state.format = formats.FORMAT
    paths.mark(paths.id)
