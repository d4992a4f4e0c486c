"""Which crops form a track, and which tracks share a frame."""

import hashlib
from collections.abc import Iterable

import numpy as np

from ml_backend.core.identities.tracks import Tracks
from ml_backend.workspace.database import Database


class TrackStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def number_for(self, root: str, track: str) -> int:
        insert = "INSERT INTO tracks (origin) VALUES (?) ON CONFLICT DO UPDATE SET origin = origin RETURNING id"
        # Hashed, so that no folder's name outlives the crops that were forgotten from it.
        return int(
            self._database.value(insert, hashlib.sha256(f"{root}\0{track}".encode(errors="replace")).hexdigest())
        )

    def note_together(self, root: str, pairs: Iterable[tuple[str, str]]) -> None:
        pairs = list(pairs)
        with self._database.transaction():
            numbers = {track: self.number_for(root, track) for track in sorted({t for pair in pairs for t in pair})}
            rows = [(numbers[first], numbers[second]) for first, second in pairs]
            self._database.many("INSERT OR IGNORE INTO together VALUES (?, ?)", rows)

    def load(self, crops: int) -> Tracks:
        """Of the first `crops` crops."""
        lead = np.arange(crops)
        leads: dict[int, int] = {}
        for crop, track in self._database.rows("SELECT id, track FROM crops WHERE track AND id < ? ORDER BY id", crops):
            lead[crop] = leads.setdefault(track, crop)
        pairs = self._database.rows("SELECT * FROM together")
        return Tracks(lead, [(leads[one], leads[other]) for one, other in pairs if one in leads and other in leads])
