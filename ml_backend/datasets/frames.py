"""Chosen frames of a video or of a folder of images. They count from 1."""

import re
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from ml_backend.datasets.dataset import Reading
from ml_backend.datasets.images import MOST_PIXELS, UnreadableImageError, decode, image_files
from ml_backend.errors import ReidError

VIDEO_SUFFIXES = {".mp4", ".avi", ".mkv", ".mov", ".webm", ".m4v", ".mpg", ".mpeg"}


def read_frames(source: Path, numbers: list[int], reading: Reading) -> Iterator[tuple[int, Image.Image]]:
    """`numbers` rise."""
    return _from_folder(source, numbers, reading) if source.is_dir() else _from_video(source, numbers, reading)


def _from_folder(folder: Path, numbers: list[int], reading: Reading) -> Iterator[tuple[int, Image.Image]]:
    """By the last number in each name, so that a missing file shifts no other. CVAT's start at 0."""
    files: dict[int, Path] = {}
    for path in image_files(folder):
        digits = re.findall(r"[0-9]+", path.stem)
        if not digits or files.setdefault(int(digits[-1]), path) != path:
            raise ReidError(f"{path} has no frame number of its own. Name frames like 000001.jpg.")
    first = 0 if 0 in files else 1
    for number in numbers:
        if (file := files.get(number - 1 + first)) is None:
            reading.skip(f"frame {number} of {folder}", "there is no such file")
            continue
        try:
            yield number, decode(file)
        except UnreadableImageError as error:
            reading.skip(file, str(error))


def _from_video(path: Path, numbers: list[int], reading: Reading) -> Iterator[tuple[int, Image.Image]]:
    import cv2

    video, position = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG), 0
    try:
        if not video.isOpened():
            raise ReidError(f"Could not open {path} as a video.")
        if video.get(cv2.CAP_PROP_FRAME_WIDTH) * video.get(cv2.CAP_PROP_FRAME_HEIGHT) > MOST_PIXELS:
            raise ReidError(f"The frames of {path} have over {MOST_PIXELS:,} pixels.")
        for number in numbers:
            # Seeking lands on key frames, and would cut boxes from the wrong picture.
            while position < number and video.grab():
                position += 1
            found, pixels = video.retrieve() if position == number else (False, None)
            if not found or pixels is None:
                reading.skip(f"frames {number} to {numbers[-1]} of {path}", f"the video ends at frame {position}")
                return
            yield number, Image.fromarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB))
    finally:
        video.release()
