"""What every layout is read into, and what a reader is told."""

import zlib
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

from ml_backend.progress import Progress, unwatched

# In an export, it ends the name of each file that no person labelled.
MODEL_LABELLED = "_model-labelled"
_NAMED_CAMERAS = 1_000_000


@dataclass(frozen=True)
class Options:
    format: str | None = None
    pattern: str | None = None  # for the names in a plain folder
    tracks: Path | None = None  # a tracker's output, for a video or a folder of frames
    camera: str | None = None  # for the crops that have none
    split: str | None = None  # of CUHK03's .mat: 1 to 20, or "new"
    hide_labels: bool = False


@dataclass(frozen=True)
class Record:
    path: Path | None  # None if it was imported before, and need not be fetched again
    person: str | None = None  # as the layout names them; None in a gallery marks a distractor
    camera: str | None = None
    track: str | None = None
    origin: str | None = None  # where it came from, if `path` is only a scratch copy

    @property
    def source(self) -> str:
        return self.origin or str(self.path)


@dataclass(frozen=True)
class Dataset:
    layout: str
    root: str  # people and tracks of the same name are the same within one root
    pool: list[Record]
    query: list[Record] = field(default_factory=list)
    gallery: list[Record] = field(default_factory=list)
    single_shot: bool = False  # CUHK03's protocol: one gallery crop of each person, drawn many times
    together: set[tuple[str, str]] = field(default_factory=set)  # tracks that share a frame


@dataclass(frozen=True)
class Reading:
    """One reading under way. Readers note here what they leave out."""

    options: Options
    scratch: Path
    progress: Progress = unwatched
    skipped: list[tuple[str, str]] = field(default_factory=list)  # (what, why)

    def skip(self, what: object, why: str) -> None:
        self.skipped.append((str(what), why))


def camera_number(name: str) -> int:
    """The same in every workspace and dataset, so that a model knows its cameras anywhere."""
    if name.isdecimal() and len(name.lstrip("0")) < 7:
        return int(name)
    return _NAMED_CAMERAS + zlib.crc32(name.casefold().encode(errors="replace"))


def tracks_together(sightings: Iterable[tuple[Hashable, str]]) -> set[tuple[str, str]]:
    """From (frame, track) pairs."""
    frames: dict[Hashable, set[str]] = defaultdict(set)
    for frame, track in sightings:
        frames[frame].add(track)
    return {pair for tracks in set(map(frozenset, frames.values())) for pair in combinations(sorted(tracks), 2)}
