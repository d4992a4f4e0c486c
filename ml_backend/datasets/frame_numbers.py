"""Which picture a tracks file means by each frame number. Tools count from 0, from 1, or by the files' names."""

import re
from collections.abc import Collection
from itertools import pairwise
from pathlib import Path

from ml_backend.datasets.dataset import Reading
from ml_backend.datasets.images import image_files
from ml_backend.errors import ReidError

# CVAT names a video's frames so, and its MOT files count them from 1 whichever comes first.
_CVAT_FRAME = re.compile(r"frame_\d{6}")


def first_frame_of_video(least: int, tracks: Path, reading: Reading) -> int:
    """The number that the tracks give the first frame. `least` is the least that they have."""
    first = reading.options.first_frame
    if first is None:
        first = 0 if least == 0 else 1
        reading.guess(f"The tracks count frames from {first}. If not, give --first-frame.")
    if least < first:
        raise ReidError(f"{tracks} has frame {least}, which is before the first frame, {first}.")
    return first


def frames_in_folder(folder: Path, used: Collection[int], tracks: Path, reading: Reading) -> dict[int, Path]:
    """By the last number in each name, so that a missing file shifts no other."""
    files: dict[int, Path] = {}
    for path in image_files(folder):
        digits = re.findall(r"[0-9]+", path.stem)
        if not digits or files.setdefault(int(digits[-1]), path) != path:
            raise ReidError(f"{path} has no frame number of its own. Name frames like 000001.jpg.")
    if not files:
        raise ReidError(f"{folder} holds no frames for {tracks}.")
    first = reading.options.first_frame
    if first is None:
        first = _first_frame(files, used, tracks)
        if not first == min(files) == 1:
            reading.guess(f"Frame {first} of the tracks is {files[min(files)].name}. If not, give --first-frame.")
    return _counted_from(first, files, used)


def _first_frame(files: dict[int, Path], used: Collection[int], tracks: Path) -> int:
    start = min(files)
    if min(used) == 0:
        return 0
    by_name, from_one = set(used) <= files.keys(), set(used) <= _counted_from(1, files, used).keys()
    is_cvat = bool(_CVAT_FRAME.fullmatch(files[start].stem))
    if not (by_name and from_one):
        return 1 if from_one or (start == 0 and not by_name) or files.keys().isdisjoint(used) else start
    if start == 1 or (is_cvat and (start == 0 or tracks.with_name("labels.txt").is_file())):
        return 1
    if start > 1 and files[start].stem.isdecimal():
        return start
    raise ReidError(
        f"The frames begin at {files[start].name}, and {tracks} could count them from {start} or from 1. "
        f"Give --first-frame {start} if its numbers are those in the names, and otherwise --first-frame 1."
    )


def _counted_from(first: int, files: dict[int, Path], used: Collection[int]) -> dict[int, Path]:
    numbers = sorted(files)
    # Every fifth frame, or frames that are named by their time, are counted one by one.
    is_spaced = len(numbers) > 1 and all(later - earlier > 1 for earlier, later in pairwise(numbers))
    fits_names = first == numbers[0] and (set(used) <= files.keys() or max(used) >= first + len(numbers))
    if is_spaced and not fits_names:
        return {place: files[number] for place, number in enumerate(numbers, first)}
    return {number - numbers[0] + first: path for number, path in files.items()}
