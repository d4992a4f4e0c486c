"""Lists of the erased crops' hashes, through which a restore learns what was erased after its backup was taken.

One lies in the workspace, and one in each folder that has been given a backup.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ml_backend.errors import ReidError
from ml_backend.workspace.files import replacing
from ml_backend.workspace.paths import Paths
from ml_backend.workspace.workspace import Workspace


def list_in(folder: Path, paths: Paths) -> Path:
    return folder / f"reid-erased-{paths.id}.txt"


def write_lists(workspace: Workspace) -> None:
    if digests := workspace.crops.erased_digests():
        _add_to(list_in(workspace.paths.root, workspace.paths), digests)
        for folder in filter(Path.is_dir, map(Path, workspace.state.backup_folders)):
            # A folder that can no longer be written to must not hold up an erasure.
            with suppress(OSError):
                _add_to(list_in(folder, workspace.paths), digests)


def read_list(path: Path) -> set[str]:
    digests = path.read_text(encoding="utf-8-sig", errors="replace").split()
    if not all(re.fullmatch("[0-9a-f]{24}", digest) for digest in digests):
        raise ReidError(f"{path} is damaged, or is no list of erased crops. Put a sound copy in its place.")
    return set(digests)


def _add_to(path: Path, digests: Iterable[str]) -> None:
    """A restored workspace shares these lists with its original, so what they hold stays."""
    earlier: set[str] = set()
    with suppress(FileNotFoundError, ReidError):
        earlier = read_list(path)
    with replacing(path) as file:
        file.write("".join(f"{digest}\n" for digest in sorted(earlier.union(digests))).encode())
