"""Walking folders, in a fixed order and in bounded time."""

import errno
import os
import re
from collections.abc import Callable
from pathlib import Path

from ml_backend.errors import ReidError

WORKSPACE_MARKER = "reid-workspace.json"
CONTACT_SHEET = "reid-contact-sheet.png"
MOST_DEPTH = 50


def walk(root: Path, skip: Callable[[Path, str], None] = lambda _what, _why: None) -> tuple[list[Path], list[Path]]:
    """The folders and the files at any depth, without hidden ones. A link to a folder elsewhere is followed once."""
    folders: list[Path] = []
    files: list[Path] = []
    waiting, entered = [root] if root.is_dir() else [], {root.resolve()}
    while waiting:
        folder = waiting.pop()
        if len(folder.parts) - len(root.parts) > MOST_DEPTH:
            top = root / folder.parts[len(root.parts)]
            raise ReidError(f"{top} is over {MOST_DEPTH} folders deep. Move it out, or give a folder inside it.")
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not entry.name.startswith((".", "__MACOSX", CONTACT_SHEET))]
        # A workspace inside the folder holds copies of these same crops.
        if any(entry.name == WORKSPACE_MARKER for entry in entries):
            continue
        folders.append(folder)
        for entry in sorted(entries, key=lambda entry: entry.name):
            path = folder / entry.name
            if entry.is_symlink() and (fault := _link_fault(path, entered)):
                skip(path, fault)
            else:
                (waiting if entry.is_dir() else files).append(path)
    return sorted(folders, key=lambda path: path.parts), sorted(files, key=lambda path: path.parts)


def _link_fault(link: Path, entered: set[Path]) -> str | None:
    try:
        target = Path(os.path.realpath(link, strict=True))
    except OSError as error:
        return "it is a link that loops" if error.errno == errno.ELOOP else "it is a link to nothing"
    if not target.is_dir():
        return None
    if link.parent.resolve().is_relative_to(target) or any(each.is_relative_to(target) for each in entered - {target}):
        return "it is a link that loops"
    if not entered.isdisjoint((target, *target.parents)):
        return "it is a link to a folder that is read anyway"
    entered.add(target)
    return None


def in_natural_order(paths: list[Path]) -> list[Path]:
    """2.jpg comes before 10.jpg."""
    return sorted(paths, key=lambda path: re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), path.name))


def head_of(path: Path, size: int = 8192) -> bytes:
    """Enough to tell what a file holds. Nothing for what is no plain file, since a pipe would never end."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        # UTF-16 is recognised too, so that its reader can say how to save it.
        return file.read(size).replace(b"\0", b"")
