"""What a module in formats/ provides: a way to recognise and read its layout, and perhaps to write it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from ml_backend.datasets.dataset import Dataset, Reading
from ml_backend.datasets.items import Item, Layout
from ml_backend.datasets.survey import Survey


class Evidence(IntEnum):
    """What speaks for a reading. The strongest is taken, and equals are put to the user."""

    IMAGES = 0
    FRAMES = 1  # the images' shape
    FILE_NAMES = 2
    FOLDERS = 3
    CONTENT = 4  # videos, or folders that are named after classes
    MARKER = 5  # a file or folder that only this layout has


@dataclass(frozen=True)
class Candidate:
    place: Path
    read: Callable[[Reading], Dataset]
    evidence: Evidence = Evidence.MARKER
    meaning: str | None = None  # what the reading makes of the files, for a question
    doubt: str | None = None  # why it may be wrong, so that it is taken only if it is asked for


@dataclass(frozen=True)
class Writer:
    lay_out: Callable[[list[Item], Path], Layout]
    needs_split: bool = False  # as its loaders do
    can_split: bool = True
    takes_unlabelled: bool = False


@dataclass(frozen=True)
class Format:
    name: str  # for --format
    find: Callable[[Survey], Iterable[Candidate]]
    writer: Writer | None = None
