"""What every layout is read into, and what a reader is told."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

from ml_backend.core.arrays import Ints
from ml_backend.progress import Progress, unwatched

if TYPE_CHECKING:
    from PIL.Image import Image

    from ml_backend.datasets.video.detections import Detections

# In an export, it ends the name of each file that no person labelled.
MODEL_LABELLED = "_model-labelled"
_NAMED_CAMERAS = 1_000_000


class BoxStyle(StrEnum):
    """What a box's four numbers are."""

    XYWH = "xywh"
    XYXY = "xyxy"
    CXCYWH = "cxcywh"
    NONE = "none"  # a manifest's files are crops already


@dataclass(frozen=True)
class Options:
    format: str | None = None
    pattern: str | None = None  # for the names in a plain folder
    tracks: Path | None = None  # a tracker's output, for a video or a folder of frames
    camera: str | None = None  # for the crops that have none
    split: str | None = None  # of CUHK03's .mat: 1 to 20, or "new"
    hide_labels: bool = False
    classes: str | None = None  # those to keep, with commas between them
    identity_from: str | None = None  # the attribute or control that says who a box shows
    images: Path | None = None  # where the pictures of a file of boxes lie
    boxes: BoxStyle | None = None
    first_frame: int | None = None  # the number that the tracks give it
    fps: float | None = None
    zip_encoding: str | None = None


@dataclass(frozen=True)
class Place:
    """Where a crop was cut."""

    footage: str  # a video or an image
    frame: int | None  # from 1, in that video or in the image's folder
    box: tuple[int, int, int, int]  # left, top, width and height, in pixels from 0


@dataclass(frozen=True)
class Trail:
    """Every box of a track, also those that were not cut."""

    sequence: str  # a video, or a folder of frames
    boxes: Ints  # rows of frame, left, top, width and height, with rising frames
    stride: int = 1  # one frame in this many was looked at


@dataclass(frozen=True)
class Record:
    path: Path | None  # None if it was imported before, and need not be fetched again
    person: str | None = None  # as the layout names them; None in a gallery marks a distractor
    camera: str | None = None
    track: str | None = None
    origin: str | None = None  # where it came from, if `path` is only a scratch copy
    place: Place | None = None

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
    trails: dict[str, Trail] = field(default_factory=dict)  # by track


@dataclass(frozen=True)
class Reading:
    """One reading under way. Readers note here what they leave out, and what they had to guess."""

    options: Options
    scratch: Path
    progress: Progress = unwatched
    detect: "Callable[[Path, Options], Detections] | None" = None  # only an import has a detector
    skipped: list[tuple[str, str]] = field(default_factory=list)  # (what, why)
    guesses: list[str] = field(default_factory=list)
    previews: "list[Image]" = field(default_factory=list)  # a few frames, with their boxes drawn

    def skip(self, what: object, why: str) -> None:
        self.skipped.append((str(what), why))

    def guess(self, sentence: str) -> None:
        """Whatever changes labels, cameras or boxes, and is not stated by the files."""
        if sentence not in self.guesses:
            self.guesses.append(sentence)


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
