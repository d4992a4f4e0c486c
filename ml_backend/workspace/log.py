"""The append-only log of answers, and the identity numbers that it hands out."""

import time
from dataclasses import astuple, dataclass

import numpy as np

from ml_backend.core.answers import ANSWERED, Answer, Verdict
from ml_backend.core.arrays import NOBODY
from ml_backend.core.calibration import MEMORY, Outcome
from ml_backend.workspace.database import Database


@dataclass(frozen=True)
class Entry:
    """An answer with its provenance. One without a question came with an import."""

    crop: int
    verdict: Verdict
    identity: int = NOBODY
    question: int | None = None
    annotation: int | None = None
    annotator: int | None = None
    given_at: float = 0  # by Label Studio's clock
    seconds: float | None = None
    untouched: bool = False  # the pre-fill was accepted as it stood

    def answer(self) -> Answer:
        return Answer(f"{self.question}:{self.annotation}", self.crop, self.verdict, self.identity)


_COLUMNS = ", ".join(Entry.__dataclass_fields__)
_STANDING = "seq IN (SELECT max(seq) FROM answers WHERE question IS NOT NULL GROUP BY question, annotation)"


class AnswerLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def append(self, entry: Entry, outcome: Outcome | None = None) -> None:
        with self._database.transaction():
            seq = self._database.value(
                f"INSERT INTO answers (recorded_at, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING seq",
                time.time(),
                *astuple(entry),
            )
            if outcome:
                similarities = outcome.similarities.astype("<f4").tobytes()
                self._database.rows("INSERT INTO outcomes VALUES (?, ?, ?)", seq, similarities, outcome.chosen)

    def last_seq(self) -> int:
        return int(self._database.value("SELECT coalesce(max(seq), 0) FROM answers"))

    def last_answered_at(self) -> float:
        latest = "SELECT recorded_at FROM answers WHERE question IS NOT NULL ORDER BY seq DESC LIMIT 1"
        return float(self._database.value(latest) or 0)

    def since(self, seq: int) -> list[tuple[int, Entry]]:
        return self._select("seq > ?", seq)

    def latest_by_annotation(self, question: int) -> dict[int, tuple[int, Entry]]:
        entries = self._select("question = ?", question)
        return {entry.annotation: (seq, entry) for seq, entry in entries if entry.annotation is not None}

    def questions_of(self, annotation: int) -> set[int]:
        rows = self._database.rows("SELECT question FROM answers WHERE annotation = ?", annotation)
        return {question for (question,) in rows}

    def outcomes(self, after: int, up_to: int) -> list[Outcome]:
        rows = self._database.rows(
            "SELECT similarities, chosen FROM outcomes WHERE seq > ? AND seq <= ? ORDER BY seq DESC LIMIT ?",
            after,
            up_to,
            MEMORY,
        )
        return [Outcome(np.frombuffer(blob, "<f4"), chosen) for blob, chosen in reversed(rows)]

    def changes(self) -> int:
        """Entries that could have changed a label. Retraining is paced by this count."""
        return int(
            self._database.value(
                "SELECT count(*) FROM answers WHERE verdict NOT IN (?, ?)", Verdict.SKIPPED, Verdict.VOID
            )
        )

    def standing_answers(self) -> int:
        """People's answers as they stand now, without skips and deleted ones."""
        return int(
            self._database.value(f"SELECT count(*) FROM answers WHERE verdict IN (?, ?, ?) AND {_STANDING}", *ANSWERED)
        )

    def annotators_since(self, moment: float) -> int:
        recent = "SELECT annotator, recorded_at FROM answers ORDER BY seq DESC LIMIT 200"
        return int(
            self._database.value(f"SELECT count(DISTINCT annotator) FROM ({recent}) WHERE recorded_at > ?", moment)
        )

    def identity_for(self, origin: str) -> int:
        """The number of the identity that began at `origin`. Numbers are never used twice."""
        with self._database.transaction():
            number = self._database.value("SELECT number FROM identities WHERE origin = ?", origin)
            insert = "INSERT INTO identities (origin) VALUES (?) RETURNING number"
            return int(number or self._database.value(insert, origin))

    def new_identity(self, question: int) -> int:
        """For the answer "new person". Saving it again keeps the number; after any other answer, it is someone else."""
        origin = f"question:{question}:"
        with self._database.transaction():
            latest = self._database.value(
                "SELECT identity FROM answers WHERE question = ? AND verdict != ? ORDER BY seq DESC LIMIT 1",
                question,
                Verdict.SKIPPED,
            )
            began = self._database.value("SELECT origin FROM identities WHERE number = ?", latest) or ""
            return int(latest) if began.startswith(origin) else self.identity_for(f"{origin}{self.last_seq()}")

    def has_identity(self, number: int) -> bool:
        return bool(self._database.value("SELECT 1 FROM identities WHERE number = ?", number))

    def _select(self, condition: str, value: object) -> list[tuple[int, Entry]]:
        rows = self._database.rows(f"SELECT seq, {_COLUMNS} FROM answers WHERE {condition} ORDER BY seq", value)
        return [(seq, Entry(crop, Verdict(verdict), *rest)) for seq, crop, verdict, *rest in rows]
