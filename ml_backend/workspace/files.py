"""Writing so that a reader, or the next start after a crash, sees all of a file or none of it.

Only the last folder of a path is made. Making its parents too would bring back a workspace that was moved away.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path, mode: int = 0o644, *, flush: bool = True) -> Iterator[BinaryIO]:
    path.parent.mkdir(exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".partial-")
    partial = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            if flush:
                file.flush()
                os.fsync(descriptor)
        partial.chmod(mode)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_secret(path: Path, text: str) -> None:
    with replacing(path, mode=0o600) as file:
        file.write(text.encode())


@contextmanager
def publishing(folder: Path) -> Iterator[Path]:
    """A scratch folder that becomes `folder` once the block has finished."""
    partial = folder.with_name(f".partial-{folder.name}")
    shutil.rmtree(partial, ignore_errors=True)
    folder.parent.mkdir(exist_ok=True)
    partial.mkdir()
    try:
        yield partial
        for path in partial.iterdir():
            with path.open("rb") as file:
                os.fsync(file.fileno())
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
