"""The learning curve: each published index, scored on the held-out identities."""

from dataclasses import astuple, dataclass

from ml_backend.workspace.database import Database


@dataclass(frozen=True)
class Point:
    model: str
    answers: int
    queries: int
    rank1: float
    map: float
    # The queries and the gallery grow, so points cannot be compared. This is against the last index, on the same ones.
    gain: float
    learnt: bool  # or else a roll-back or an erasure made the step


class Curve:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, point: Point) -> None:
        self._database.rows("INSERT INTO curve VALUES (?, ?, ?, ?, ?, ?, ?)", *astuple(point))

    def points(self) -> list[Point]:
        return [Point(*row) for row in self._database.rows("SELECT * FROM curve ORDER BY rowid")]
