"""Videos and folders of frames: telling them from crops, and reading chosen frames, which count from 1."""

import math
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from PIL import Image

from ml_backend.datasets.files import CONTACT_SHEET, in_natural_order
from ml_backend.datasets.images import MOST_PIXELS, UnreadableImageError, decode_file, is_image, size_of
from ml_backend.errors import ReidError

if TYPE_CHECKING:
    from cv2 import VideoCapture

VIDEO_SUFFIXES = {
    *(".mp4", ".avi", ".mkv", ".mov", ".webm", ".m4v", ".mpg", ".mpeg", ".wmv", ".asf", ".flv", ".3gp"),
    *(".ts", ".mts", ".m2ts", ".dav", ".ogv", ".mxf", ".h264", ".h265"),
}
_USUAL_RATE = 25.0
_LEAST_SCENE_WIDTH, _LEAST_UPRIGHT_WIDTH = 320, 700
Frames = Iterator[tuple[int, Image.Image]]


class UnreadableVideoError(ReidError):
    pass


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def frame_files(folder: Path) -> list[Path]:
    return in_natural_order([path for path in folder.glob("[!.]*") if is_image(path) and path.name != CONTACT_SHEET])


def video_length(path: Path) -> tuple[int, float]:
    """Its frames, and its frames a second, as the file states them. A recorder's stream may state neither."""
    cv2 = _opencv()
    with _opened(path) as video:
        count, rate = video.get(cv2.CAP_PROP_FRAME_COUNT), video.get(cv2.CAP_PROP_FPS)
    return int(count) if 0 < count < 2**31 else 0, rate if math.isfinite(rate) and 0 < rate <= 500 else _USUAL_RATE


def video_frames(path: Path, numbers: Iterable[int]) -> Frames:
    """`numbers` rise. It stops where the video ends."""
    cv2 = _opencv()
    position = 0
    with _opened(path) as video:
        for number in numbers:
            # Seeking lands on key frames, and would cut boxes from the wrong picture.
            while position < number and video.grab():
                position += 1
            found, pixels = video.retrieve() if position == number else (False, None)
            if not found or pixels is None:
                return
            yield number, Image.fromarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB))


def folder_frames(folder: Path, numbers: Iterable[int], skip: Callable[[Path, str], None]) -> Frames:
    files = frame_files(folder)
    for number in numbers:
        if number > len(files):
            return
        try:
            yield number, decode_file(files[number - 1])
        except UnreadableImageError as error:
            skip(files[number - 1], str(error))


def _opencv() -> ModuleType:
    # Or FFmpeg prints a line for each damaged block.
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    try:
        import cv2
    except ImportError as error:
        # The video extra's tracker brings OpenCV's desktop build, which needs libraries that a server may lack.
        raise ReidError(
            f"OpenCV does not load ({error}). Run `pip install --force-reinstall --no-deps opencv-python-headless`."
        ) from None
    return cv2


@contextmanager
def _opened(path: Path) -> Iterator["VideoCapture"]:
    cv2 = _opencv()
    if not path.is_file():
        raise UnreadableVideoError(f"{path} is not a file.")
    video = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG)
    try:
        if not video.isOpened():
            raise UnreadableVideoError(f"Could not open {path} as a video.")
        if video.get(cv2.CAP_PROP_FRAME_WIDTH) * video.get(cv2.CAP_PROP_FRAME_HEIGHT) > MOST_PIXELS:
            raise UnreadableVideoError(f"The frames of {path} have over {MOST_PIXELS:,} pixels.")
        yield video
    finally:
        video.release()


def are_scenes(paths: list[Path]) -> bool:
    """Whether images have the shape of whole pictures. A crop of a person is upright or small."""
    sizes = _some_sizes(paths)
    wide = sum(width >= _LEAST_SCENE_WIDTH and width > 1.2 * height for width, height in sizes)
    return wide > 0.8 * len(sizes) or (len(sizes) > 1 and len(set(sizes)) == 1 and sizes[0][0] >= _LEAST_UPRIGHT_WIDTH)


def are_frames(paths: list[Path]) -> bool:
    """Whether the images of one folder are scenes of one size, with numbers in their names."""
    numbered = len(paths) > 1 and all(re.search("[0-9]", path.stem) for path in paths)
    return numbered and are_scenes(paths) and len(set(_some_sizes(paths))) == 1


def frame_size(footage: Path) -> tuple[int, int] | None:
    """Of a video or an image."""
    if is_image(footage):
        return size_of(footage)
    return next((frame.size for _, frame in video_frames(footage, [1])), None)


def _some_sizes(paths: list[Path]) -> list[tuple[int, int]]:
    return list(filter(None, map(size_of, paths[:: len(paths) // 12 + 1])))
