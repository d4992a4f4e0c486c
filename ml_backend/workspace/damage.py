"""Telling a damaged file from any other fault."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile

from safetensors import SafetensorError

from ml_backend.errors import ReidError

TRAIN_AGAIN = "Run `reid train`, which builds the model again."
RESTORE = "Run `reid restore` on your last backup, into a new folder."


class DamagedFileError(ReidError):
    def __init__(self, path: Path, way_back: str) -> None:
        super().__init__(f"{path} is {'damaged' if path.exists() else 'missing'}. {way_back}")
        self.path = path


def lost_crop(path: Path, crop: int, source: str = "its folder") -> DamagedFileError:
    return DamagedFileError(
        path, f"Run the `reid import` that brought in {source} again. If that is gone, run `reid forget --crop {crop}`."
    )


@contextmanager
def reading(path: Path, way_back: str) -> Iterator[Path]:
    """A lack of permission or memory is no damage, and must not get a sound file replaced."""
    try:
        yield path
    except (FileNotFoundError, ValueError, EOFError, KeyError, BadZipFile, SafetensorError) as error:
        raise DamagedFileError(path, way_back) from error
