"""A tracker's output in MOT's format, with a video or a folder of frames. A track is no identity yet."""

import hashlib
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from ml_backend.core.arrays import Floats
from ml_backend.datasets.dataset import Dataset, Reading, Record, tracks_together
from ml_backend.datasets.format import Candidate, Format
from ml_backend.datasets.frames import VIDEO_SUFFIXES, read_frames
from ml_backend.datasets.survey import Survey
from ml_backend.datasets.texts import read_text
from ml_backend.errors import ReidError

MARKER = "gt/gt.txt"
MOST_A_TRACK = 20
_LEAST_SIDE = 8
_LEAST_VISIBILITY = 0.25
# The mean difference of two crops at 8x16 pixels, out of 255, below which the second adds nothing.
_LEAST_CHANGE = 6


@dataclass(frozen=True)
class Sequence:
    name: str
    frames: Path  # a video, or a folder
    tracks: Path


@dataclass(frozen=True)
class Box:
    frame: int
    track: int
    edges: tuple[int, int, int, int]  # from 0


def find(survey: Survey) -> Iterator[Candidate]:
    path = survey.path
    if survey.options.tracks:
        frames = path / "img1" if (path / "img1").is_dir() else path
        name = path.parent.name if path.name == "img1" else path.name if path.is_dir() else path.stem
        sequences = [Sequence(name, frames, survey.options.tracks)]
    else:
        sequences = list(filter(None, map(sequence_in, survey.places)))
    if sequences:
        yield Candidate(path, partial(read, path, sequences))


def sequence_in(folder: Path) -> Sequence | None:
    """gt/gt.txt or one text file of tracks, beside img1/ or one video."""
    files = [path for path in folder.iterdir() if not path.name.startswith(".")]
    frames = [path for path in files if path.name == "img1"] or [p for p in files if p.suffix.lower() in VIDEO_SUFFIXES]
    if not frames:
        return None
    tracks = [folder / MARKER] if (folder / MARKER).is_file() else list(filter(_holds_tracks, files))
    if len(frames) > 1 or len(tracks) > 1:
        names = ", ".join(sorted(path.name for path in frames + tracks))
        raise ReidError(f"{folder} holds {names}. Give one video or folder of frames, and its file as --tracks.")
    return Sequence(folder.name, frames[0], tracks[0]) if tracks else None


def _holds_tracks(path: Path) -> bool:
    if path.suffix.lower() not in (".txt", ".csv") or not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.search(rb"(?m)^\W{0,3}\d+([,; \t]+-?[\d.]+){5}", file.read(1000)))


def read(root: Path, sequences: list[Sequence], reading: Reading) -> Dataset:
    records: list[Record] = []
    together: set[tuple[str, str]] = set()
    for number, sequence in enumerate(sequences):
        text = read_text(sequence.tracks)
        # Another run of a tracker gives the same numbers to other people.
        run = f"{sequence.name}:{hashlib.sha256(text.encode()).hexdigest()[:12]}"
        boxes, sightings = _boxes(sequence.tracks, text, reading)
        together |= tracks_together((frame, f"{run}:{track}") for frame, track in sightings)
        for box, crop in _cut(sequence, boxes, reading):
            path = reading.scratch / f"{number}_{box.track}_{box.frame}.bmp"
            crop.save(path)
            origin = f"{sequence.frames}#frame={box.frame}&track={box.track}"
            records.append(Record(path, None, reading.options.camera or sequence.name, f"{run}:{box.track}", origin))
    return Dataset("MOT tracks", str(root), records, together=together)


def _boxes(path: Path, text: str, reading: Reading) -> tuple[list[Box], list[tuple[int, int]]]:
    """The boxes worth cutting, and the frame and track of every person, however hidden."""
    boxes, sightings, left_out = [], [], Counter[str]()
    person_class = _person_class(path)
    for frame, track, left, top, width, height, *rest in _lines(path, text):
        # Ground truth ends in not-ignored, class and visibility. A tracker's ends in confidence and x, y, z.
        is_truth = len(rest) == 3
        if track < 0:
            left_out["they are in no track"] += 1
        elif is_truth and (rest[0] == 0 or rest[1] not in (person_class, -1)):
            left_out["they are marked as ignored, or as no pedestrian"] += 1
        else:
            sightings.append((int(frame), int(track)))
            if is_truth and 0 <= rest[2] < _LEAST_VISIBILITY:
                left_out[f"under {_LEAST_VISIBILITY:.0%} of the person is visible"] += 1
            else:
                edges = round(left - 1), round(top - 1), round(left - 1 + width), round(top - 1 + height)
                boxes.append(Box(int(frame), int(track), edges))
    for why, count in left_out.items():
        reading.skip(f"{count:,} boxes in {path}", why)
    return boxes, sightings


def _lines(path: Path, text: str) -> Iterator[list[float]]:
    for number, line in enumerate(text.splitlines(), 1):
        cells = re.split(r"\s*;\s*" if ";" in line else r"\s*,\s*|\s+", line.replace('"', "").strip(" \t,;"))
        if cells == [""] or (number == 1 and "frame" in line.lower()) or line.startswith("#"):
            continue
        try:
            values = [float(cell.replace(",", ".")) for cell in cells]
        except ValueError:
            values = []
        if not 6 <= len(values) <= 10 or not all(map(math.isfinite, values)) or values[0] % 1 or values[1] % 1:
            raise ReidError(
                f"Line {number} of {path} is not frame,id,left,top,width,height and up to four more numbers."
            )
        if values[0] < 1:
            raise ReidError(
                f"Line {number} of {path} has frame {values[0]:.0f}, but MOT's frames count from 1. Add 1 to each."
            )
        yield values


def _person_class(tracks: Path) -> int:
    """CVAT numbers its classes by labels.txt."""
    labels = tracks.with_name("labels.txt")
    names = [name.strip().lower() for name in read_text(labels).splitlines()] if labels.is_file() else []
    return next((number for number, name in enumerate(names, 1) if name in ("pedestrian", "person", "people")), 1)


def _cut(sequence: Sequence, boxes: list[Box], reading: Reading) -> Iterator[tuple[Box, Image.Image]]:
    """Boxes spaced evenly along each track, less those that look like the last one kept."""
    tracks: dict[int, list[Box]] = defaultdict(list)
    for box in sorted(boxes, key=lambda box: box.frame):
        tracks[box.track].append(box)
    wanted: dict[int, list[Box]] = defaultdict(list)
    for own in tracks.values():
        for place in np.unique(np.linspace(0, len(own) - 1, MOST_A_TRACK).round().astype(int)):
            wanted[own[place].frame].append(own[place])
    last: dict[int, Floats] = {}
    kept = outside = 0
    for done, (number, frame) in enumerate(read_frames(sequence.frames, sorted(wanted), reading), 1):
        for box in wanted[number]:
            left, top, right, bottom = np.clip(box.edges, 0, frame.size * 2).tolist()
            if min(right - left, bottom - top) < _LEAST_SIDE:
                outside += 1
                continue
            crop = frame.crop((left, top, right, bottom))
            look = np.asarray(crop.resize((8, 16), Image.Resampling.BOX), dtype=np.float32)
            if box.track not in last or np.abs(look - last[box.track]).mean() >= _LEAST_CHANGE:
                last[box.track], kept = look, kept + 1
                yield box, crop
        reading.progress(f"Cutting {sequence.name}", done, len(wanted))
    if outside:
        reading.skip(f"{outside:,} boxes in {sequence.tracks}", f"under {_LEAST_SIDE} pixels lie inside the frame")
    if thinned := len(boxes) - kept - outside:
        reading.skip(f"{thinned:,} boxes in {sequence.tracks}", "their tracks were thinned out")


FORMATS = [Format("mot", find)]
