"""Where crops were cut from footage, and every box of their tracks."""

from collections.abc import Collection

import numpy as np

from ml_backend.datasets.dataset import Place, Trail
from ml_backend.workspace.database import Database

_NUMBER = np.dtype("<i4")


class PlaceStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def note(self, crop: int, source: str, place: Place) -> None:
        insert = "INSERT OR REPLACE INTO places VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        self._database.rows(insert, source, crop, place.footage, place.frame, *place.box)

    def note_trail(self, crop: int, track: int, trail: Trail) -> None:
        """Unless the crop came with another track before, which keeps it. Erasure finds a trail through its crops."""
        insert = "INSERT OR IGNORE INTO trails SELECT track, ?, ?, ? FROM crops WHERE id = ? AND track = ?"
        self._database.rows(insert, trail.sequence, trail.boxes.astype(_NUMBER).tobytes(), trail.stride, crop, track)

    def all(self) -> dict[tuple[int, str], Place]:
        """By crop and source."""
        rows = self._database.rows("SELECT * FROM places ORDER BY crop, source")
        return {
            (crop, source): Place(footage, frame, (x, y, w, h)) for source, crop, footage, frame, x, y, w, h in rows
        }

    def trails(self) -> dict[int, Trail]:
        """By crop."""
        trails = {
            track: Trail(sequence, np.frombuffer(boxes, _NUMBER).reshape(-1, 5), stride)
            for track, sequence, boxes, stride in self._database.rows("SELECT * FROM trails")
        }
        rows = self._database.rows("SELECT id, track FROM crops JOIN trails USING (track)")
        return {crop: trails[track] for crop, track in rows if track in trails}

    def erase(self, crops: Collection[int]) -> None:
        rows = [(crop,) for crop in crops]
        self._database.many("DELETE FROM places WHERE crop = ?", rows)
        self._database.many("DELETE FROM trails WHERE track = (SELECT track FROM crops WHERE id = ?)", rows)
