"""Where a backup or an export is put together. It holds pictures, so a killed command must not leave it for good."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import Timeout

from ml_backend.workspace.workspace import Workspace


@contextmanager
def scratch_in(folder: Path, workspace: Workspace) -> Iterator[Path]:
    """No import or erasure runs while it is in use."""
    with workspace.paths.handling_pictures():
        remove_scratch(workspace)
        scratch = folder.resolve() / f".partial-{secrets.token_hex(8)}"
        workspace.state.scratch_folder = str(scratch)
        try:
            scratch.mkdir(mode=0o700, parents=True)
            yield scratch
        finally:
            remove_scratch(workspace)


def remove_scratch(workspace: Workspace) -> None:
    """For the holder of `handling_pictures`."""
    if folder := workspace.state.scratch_folder:
        shutil.rmtree(folder, ignore_errors=True)
        workspace.state.scratch_folder = None


def remove_abandoned_scratch(workspace: Workspace) -> None:
    """A worker on another machine may not see the folder, and then leaves it to a process that does."""
    if (folder := workspace.state.scratch_folder) and Path(folder).exists():
        with suppress(Timeout), workspace.paths.handling_pictures().acquire(timeout=0):
            remove_scratch(workspace)
