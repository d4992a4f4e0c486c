"""The boxes that a detector found in one footage. They are kept as they come, so that a search resumes."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Self

import numpy as np
from filelock import FileLock, Timeout
from PIL import Image
from pydantic import BaseModel

from ml_backend.core.arrays import Floats
from ml_backend.datasets.video.footage import Footage
from ml_backend.progress import Progress

# From a frame to rows of left, top, right, bottom and confidence.
Detector = Callable[[Image.Image], Floats]
# Out of 255, in the most changed cell of a coarse grid. Sensor noise and compression stay below it.
_LEAST_MOTION, _MOTION_GRID = 8, (96, 54)


class Search(BaseModel):
    """What to look for, and where."""

    footage: Footage
    model: str
    label: str
    size: int  # a frame's shorter side, as the detector sees it


@dataclass(frozen=True)
class Detections:
    folder: Path

    @staticmethod
    def name_for(search: Search) -> str:
        same = search.footage.fingerprint(), search.footage.stride, search.model, search.label.casefold(), search.size
        return hashlib.sha256(repr(same).encode()).hexdigest()[:16]

    @classmethod
    def of(cls, search: Search, store: Path) -> Self:
        detections = cls(store / cls.name_for(search))
        detections.folder.mkdir(parents=True, exist_ok=True)
        partial = detections.folder / "search.partial"
        partial.write_text(search.model_dump_json(), encoding="utf-8")
        partial.replace(partial.with_suffix(".json"))
        return detections

    @property
    def search(self) -> Search:
        return Search.model_validate_json((self.folder / "search.json").read_bytes())

    def lock(self) -> FileLock:
        """Held by whoever searches."""
        return FileLock(self.folder / "lock")

    def is_being_searched(self) -> bool:
        try:
            with self.lock().acquire(timeout=0):
                return False
        except Timeout:
            return True

    @property
    def handed_back(self) -> Path:
        """It exists once a worker has given the search up."""
        return self.folder / "handed-back"

    def is_complete(self) -> bool:
        return (self.folder / "complete").exists()

    def __iter__(self) -> Iterator[tuple[int, Floats]]:
        for line in self._whole_lines():
            frame, boxes = json.loads(line)
            yield frame, np.array(boxes, dtype=np.float32).reshape(-1, 5)

    def last_frame(self) -> int:
        return max((int(line[1 : line.index(b",")]) for line in self._whole_lines()), default=0)

    def complete(self, load: Callable[[Search], Detector], progress: Progress) -> None:
        """Search the frames that are left."""
        with self.lock():
            if self.is_complete():
                return
            search, last = self.search, self.last_frame()
            detect, footage = load(search), search.footage
            boxes, searched = [], None
            with (self.folder / "boxes.jsonl").open("ab", buffering=0) as file:
                # A process that was killed may have left half a line.
                file.truncate(sum(map(len, self._whole_lines())))
                for number, frame in footage.frames(count(last + footage.stride if last else 1, footage.stride)):
                    coarse = np.asarray(frame.resize(_MOTION_GRID, Image.Resampling.BOX), dtype=np.int16)
                    # Most of a fixed camera's day shows nothing new.
                    if searched is None or np.abs(coarse - searched).max() >= _LEAST_MOTION:
                        boxes, searched = detect(frame).astype(float).round(2).tolist(), coarse
                    file.write(f"{json.dumps([number, boxes])}\n".encode())
                    progress(*footage.step("Detecting", number))
            (self.folder / "complete").touch()

    def _whole_lines(self) -> Iterator[bytes]:
        if (path := self.folder / "boxes.jsonl").exists():
            with path.open("rb") as file:
                yield from (line for line in file if line.endswith(b"\n"))
