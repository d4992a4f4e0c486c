"""Which workspaces a backend or a worker serves: one, or each in a folder."""

import logging
from functools import cache

from ml_backend.datasets.files import WORKSPACE_MARKER
from ml_backend.errors import ReidError
from ml_backend.settings import Settings
from ml_backend.workspace.paths import Paths

_log = logging.getLogger(__name__)


def served_workspaces(settings: Settings) -> dict[str, Paths]:
    """By their ids. In a folder, one that cannot be served leaves the others running."""
    if settings.workspaces is None:
        paths = Paths.existing(settings.workspace)
        return {paths.id: paths}
    folder = settings.workspaces.expanduser()
    if not folder.is_dir():
        raise ReidError(f"There is no folder {folder} to hold the workspaces. Make it, or correct --workspaces.")
    if (folder / WORKSPACE_MARKER).exists():
        raise ReidError(f"{folder} is a workspace, not a folder of them. Name it with --workspace.")
    found = []
    for marker in folder.glob(f"[!.]*/{WORKSPACE_MARKER}"):
        try:
            paths = Paths.existing(marker.parent)
            found.append(((not paths.has_noted_name(), paths.stamp, paths.root), paths))
        except (ReidError, OSError) as error:
            warn_once(str(error))
    served: dict[str, Paths] = {}
    for _, paths in sorted(found, key=lambda each: each[0]):
        if (first := served.setdefault(paths.id, paths)) != paths:
            warn_once(f"{paths.root} is a copy of {first.root}, so it is not served.")
    return served


def workspace_with(workspace_id: str, settings: Settings) -> Paths:
    """Jobs carry no path, since another machine may mount the workspace elsewhere."""
    if paths := served_workspaces(settings).get(workspace_id):
        return paths
    raise ReidError(f"Workspace {workspace_id} is no longer here.")


@cache
def warn_once(message: str) -> None:
    _log.warning("%s", message)
