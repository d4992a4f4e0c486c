"""A workspace as one zip, taken while people label, and a workspace again from that."""

import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import BinaryIO

from ml_backend.datasets.files import WORKSPACE_MARKER
from ml_backend.errors import ReidError
from ml_backend.progress import Progress
from ml_backend.workspace.erased_lists import write_lists
from ml_backend.workspace.files import replacing, write_secret
from ml_backend.workspace.models import ModelState
from ml_backend.workspace.paths import Paths
from ml_backend.workspace.scratch import scratch_in
from ml_backend.workspace.workspace import Workspace

_DATABASES = ("reid.sqlite", "private/label-studio/label_studio.sqlite3")
# Not the backend's secret or the picture key: a restore must not bring back one that was revoked since.
_PRIVATE = ("restored", "link.json", "login.json", "label-studio/.env")


def back_up(workspace: Workspace, destination: Path, progress: Progress) -> None:
    paths = workspace.paths
    if destination.exists():
        raise ReidError(f"{destination} exists. Give a new file for the backup.")
    if destination.resolve().is_relative_to(paths.root):
        raise ReidError("A backup inside the workspace would be lost with it. Give a file elsewhere.")
    with scratch_in(destination.parent, workspace) as scratch:
        workspace.state.backed_up_from = str(paths.root)
        workspace.state.backup_folders |= {str(scratch.parent)}
        write_lists(workspace)
        _write_archive(workspace, scratch / "backup.zip", progress)
        (scratch / "backup.zip").rename(destination)


def _write_archive(workspace: Workspace, destination: Path, progress: Progress) -> None:
    paths, database_copy = workspace.paths, destination.with_name("database")
    with ExitStack() as stack:
        # For this moment nothing is pushed, published or answered. What is open then stays as it was.
        with paths.advancing(), workspace.database.transaction():
            readers = {name: _frozen(paths.root / name, stack) for name in _DATABASES if (paths.root / name).exists()}
            opened = {path: stack.enter_context(path.open("rb")) for path in _changing_files(workspace)}
            crops = [crop for crop, file in enumerate(workspace.crops.files()) if file]
        file = stack.enter_context(replacing(destination, mode=0o600))
        archive = stack.enter_context(zipfile.ZipFile(file, "w", strict_timestamps=False))
        for name, reader in readers.items():
            with closing(sqlite3.connect(database_copy)) as copy:
                reader.backup(copy)
            reader.close()
            archive.write(database_copy, name, zipfile.ZIP_DEFLATED, 1)
            database_copy.unlink()
        for path, source in opened.items():
            _add(archive, path.relative_to(paths.root).as_posix(), source)
        for done, crop in enumerate(crops, 1):
            picture = workspace.crops.sound_file(crop)
            archive.write(picture, picture.relative_to(paths.root))
            progress("Copying crops", done, len(crops))


def _frozen(database: Path, stack: ExitStack) -> sqlite3.Connection:
    reader = stack.enter_context(closing(sqlite3.connect(database, timeout=30, isolation_level=None)))
    reader.execute("BEGIN")
    reader.execute("SELECT count(*) FROM sqlite_master").fetchall()
    return reader


def _changing_files(workspace: Workspace) -> list[Path]:
    paths, published = workspace.paths, workspace.state.published
    files = [paths.marker, *map(paths.private, _PRIVATE), *paths.root.glob("project-*.xml")]
    files += [*paths.root.glob("models/[!.]*/[!.]*"), *paths.private("label-studio").glob("media/**/*")]
    return [path for path in files + ([paths.index(published.index)] if published else []) if path.is_file()]


def _add(archive: zipfile.ZipFile, name: str, source: BinaryIO) -> None:
    with archive.open(name, "w", force_zip64=True) as member:
        shutil.copyfileobj(source, member)


@contextmanager
def restoring(backup: Path, folder: Path, progress: Progress) -> Iterator[Workspace]:
    """The backup's workspace, which moves into `folder` once the block has finished."""
    folder = folder.expanduser().resolve()
    if any(folder.glob("[!.]*")):
        raise ReidError(
            f"{folder} is not empty, and a restore overwrites nothing. Stop whatever serves it and move it aside, "
            "or give a new folder as --workspace."
        )
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for abandoned in folder.glob(".partial-*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".partial-") as scratch:
        _unpack(backup, Path(scratch), progress)
        paths = Paths.existing(Path(scratch))
        for path in [paths.private(""), *paths.private("").rglob("*")]:
            path.chmod(0o700 if path.is_dir() else 0o600)
        with Workspace(paths) as workspace:
            # It names the folder in which this backup was made, which is not this workspace's to remove.
            workspace.state.scratch_folder = None
            _await_connection(workspace)
            yield workspace
        paths.note_name(folder.name)
        # The marker last: a backend that watches for new workspaces takes it as ready.
        for path in sorted(paths.root.iterdir(), key=lambda path: path == paths.marker):
            path.rename(folder / path.name)


def _unpack(backup: Path, folder: Path, progress: Progress) -> None:
    try:
        with zipfile.ZipFile(backup) as archive:
            members = archive.infolist()
            if not {WORKSPACE_MARKER, _DATABASES[0]} <= set(archive.namelist()):
                raise ReidError(f"{backup} was not made by `reid backup`.")
            if (size := sum(member.file_size for member in members)) > shutil.disk_usage(folder).free:
                raise ReidError(f"{backup} unpacks to {size / 1e9:,.1f} GB, and the disk has less free.")
            for done, member in enumerate(members, 1):
                archive.extract(member, folder)
                progress("Unpacking", done, len(members))
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ReidError(f"{backup} is damaged, cut short or no backup: {error}.") from None


def _await_connection(workspace: Workspace) -> None:
    """The original may still be at work in the project, and the project may have moved on."""
    if model := workspace.models.building():
        workspace.models.end(model, ModelState.FAILED, "It was under way when the backup was taken.")
        workspace.models.allow_retry()
    if workspace.paths.restored_up_to() is None:
        write_secret(workspace.paths.private("restored"), str(workspace.identities.highest()))
