"""A tracker's output in MOT's format, with a video or a folder of frames. A track is no identity yet."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ml_backend.datasets.boxes import Box, edges_of
from ml_backend.datasets.columns import settle_style
from ml_backend.datasets.cutting import cut_dataset
from ml_backend.datasets.dataset import BoxStyle, Dataset, Reading
from ml_backend.datasets.files import walk
from ml_backend.datasets.format import Candidate, Format, Writer
from ml_backend.datasets.formats.manifest import is_manifest
from ml_backend.datasets.frame_numbers import first_frame_of_video, frames_in_folder
from ml_backend.datasets.frames import are_frames, frame_size, is_video
from ml_backend.datasets.images import is_image
from ml_backend.datasets.mot_writing import lay_out
from ml_backend.datasets.survey import TABLE_SUFFIXES, Survey
from ml_backend.datasets.texts import read_text
from ml_backend.datasets.track_files import holds_tracks, read_lines
from ml_backend.errors import ReidError

# MOT17 holds each sequence once for each of these detectors.
_DETECTOR = re.compile(r"-(DPM|FRCNN|SDP)$")


@dataclass(frozen=True)
class Sequence:
    frames: Path  # a video, or a folder
    tracks: Path
    name: str


def find(survey: Survey) -> Iterator[Candidate]:
    path, given = survey.path, survey.options.tracks
    if given and path.is_file() and is_image(path):
        raise ReidError(f"{path} is one picture. With --tracks, give a video or the folder of its frames.")
    if given and not given.is_dir():
        frames = path / "img1" if (path / "img1").is_dir() else path
        sequences = [Sequence(frames, given, sequence_name(frames))]
    elif path.is_file() and path.suffix.lower() == ".txt" and holds_tracks(path):
        raise ReidError(f"{path} holds tracks. Give their video or folder of frames, and this file as --tracks.")
    else:
        sequences = _sequences(survey, walk(given)[1] if given else survey.others if path.is_dir() else [])
    if sequences:
        yield Candidate(path, partial(_read, survey, sequences))
    elif detections := next((each for each in survey.others if each.parts[-2:] == ("det", "det.txt")), None):
        raise ReidError(
            f"{path} has detections, such as {detections}, and no tracks in gt/gt.txt. Give a tracker's output as "
            "--tracks, or have people detected and tracked with --format video."
        )


def sequence_name(frames: Path) -> str:
    return frames.stem if frames.is_file() else frames.parent.name if frames.name == "img1" else frames.name


def without_repeats(footage: list[Path], reading: Reading) -> list[Path]:
    first: dict[Path, Path] = {}
    for each in footage:
        sequence = each.parent if each.name == "img1" else each
        if first.setdefault(sequence.with_name(_DETECTOR.sub("", sequence.name)), each) != each:
            reading.skip(sequence, "it is the same sequence with another detector")
    return list(first.values())


def _sequences(survey: Survey, files: list[Path]) -> list[Sequence]:
    """A file of tracks belongs to the footage of its name, or else to the one footage beside it."""
    stems = {image.stem for image in survey.images} - {each.stem for each in survey.others if is_video(each)}
    truths = [each for each in files if each.parts[-2:] == ("gt", "gt.txt")]
    homes = {each.parents[1] for each in truths}
    others = [
        each
        for each in files
        if each.parent.name != "det" and each.stem not in stems and homes.isdisjoint(each.parents[:2])
        if holds_tracks(each) and not (each.suffix.lower() in TABLE_SUFFIXES and is_manifest(each))
    ]
    if not truths and not others:
        return []
    folders = [folder for folder, own in survey.image_folders.items() if folder.name == "img1" or are_frames(own)]
    footage = folders + list(filter(is_video, survey.others))
    found: dict[Path, list[Sequence]] = defaultdict(list)
    for file in truths + others:
        home = file.parents[1] if file in truths else file.parent
        beside = [each for each in footage if home in (each, each.parent)]
        named = [each for each in footage if sequence_name(each) == file.stem]
        fitting = [e for e in named if e in beside] or named or [e for e in beside if e.name == "img1"] or beside
        if len(fitting) > 1 or (fitting and found[fitting[0]]):
            rivals = [*fitting, file, *(each.tracks for each in found[fitting[0]])]
            names = ", ".join(sorted(each.name for each in rivals))
            raise ReidError(f"{home} holds {names}. Give one video or folder of frames, and its file as --tracks.")
        if fitting:
            is_alone = file in truths or (is_video(fitting[0]) and beside == fitting)
            found[fitting[0]].append(Sequence(fitting[0], file, home.name if is_alone else sequence_name(fitting[0])))
        elif file in truths:
            raise ReidError(f"{file} has no img1/ or video beside it. Give the footage, and this file as --tracks.")
    return [own[0] for _, own in sorted(found.items())]


def _read(survey: Survey, sequences: list[Sequence], reading: Reading) -> Dataset:
    once = without_repeats([sequence.frames for sequence in sequences], reading)
    parts = [_read_sequence(sequence, reading) for sequence in sequences if sequence.frames in once]
    for folder in survey.image_folders:
        if folder.name == "img1" and all(folder != sequence.frames for sequence in sequences):
            reading.skip(folder.parent, "it has no tracks")
    return Dataset(
        "MOT tracks",
        str(survey.path),
        [record for part in parts for record in part.pool],
        together={pair for part in parts for pair in part.together},
        trails={track: trail for part in parts for track, trail in part.trails.items()},
    )


def _read_sequence(sequence: Sequence, reading: Reading) -> Dataset:
    path, text = sequence.tracks, read_text(sequence.tracks)
    lines, columns = read_lines(path, text, reading)
    if not lines:
        return Dataset("", "", [])
    used = {line.frame for line in lines}
    if sequence.frames.is_dir():
        pictures, shift = frames_in_folder(sequence.frames, used, path, reading), int(min(used) == 0)
        if missing := sorted(used - pictures.keys()):
            reading.skip(f"{len(missing):,} frames of {path}, from {missing[0]}", f"they are not in {sequence.frames}")
    else:
        pictures, shift = dict.fromkeys(used, sequence.frames), 1 - first_frame_of_video(min(used), path, reading)
    size = frame_size(next(iter(pictures.values())))
    style, in_shares = settle_style(columns, [line.box for line in lines], size, path, reading)
    # MOT counts pixels from 1, as it does frames. A script that departs from it counts from 0.
    origin = int(style is BoxStyle.XYWH and not in_shares and not shift)
    # Another run of a tracker gives the same numbers to other people.
    run = f"{sequence.name}:{hashlib.sha256(text.encode()).hexdigest()[:12]}"
    boxes = [
        Box(
            pictures[line.frame],
            edges_of((line.box[0] - origin, line.box[1] - origin, *line.box[2:]), style),
            in_shares,
            frame=line.frame + shift,
            camera=reading.options.camera or _DETECTOR.sub("", sequence.name),
            track=f"{run}:{line.track}",
            is_hidden=line.is_hidden,
        )
        for line in lines
        if line.frame in pictures
    ]
    return cut_dataset("", path, boxes, reading)


FORMATS = [Format("mot", find, Writer(lay_out, can_split=False, takes_unlabelled=True))]
