"""A video or a folder of frames, and which of its frames are looked at."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ml_backend.datasets.frames import Frames, folder_frames, frame_files, video_frames, video_length

_SAMPLED_BYTES = 1 << 20


@dataclass(frozen=True)
class Footage:
    path: Path
    length: int  # in frames; 0 if a video does not say
    rate: float  # frames a second
    stride: int  # one frame in this many is looked at

    @classmethod
    def at(cls, path: Path, looks_a_second: float, rate: float | None = None) -> Self:
        """Of frames whose rate is unknown, each is looked at."""
        length, stated = (len(frame_files(path)), looks_a_second) if path.is_dir() else video_length(path)
        rate = rate or stated
        return cls(path, length, rate, max(1, round(rate / looks_a_second)))

    def frames(self, numbers: Iterable[int], skip: Callable[[Path, str], None] = lambda _what, _why: None) -> Frames:
        return folder_frames(self.path, numbers, skip) if self.path.is_dir() else video_frames(self.path, numbers)

    def step(self, doing: str, frame: int | None = None) -> tuple[str, int, int]:
        """For a progress report. Without a frame, the end."""
        total = max(self.length, (frame or 0) + 1)
        return f"{doing} in {self.path.name}", total if frame is None else frame, total

    def fingerprint(self) -> str:
        """The same after a move or a copy. It reads only the ends, since footage is large."""
        files = frame_files(self.path) if self.path.is_dir() else [self.path]
        digest = hashlib.sha256(str([file.stat().st_size for file in files]).encode())
        for file in (files[0], files[-1]):
            with file.open("rb") as opened:
                digest.update(opened.read(_SAMPLED_BYTES))
                opened.seek(max(0, file.stat().st_size - _SAMPLED_BYTES))
                digest.update(opened.read())
        return digest.hexdigest()
