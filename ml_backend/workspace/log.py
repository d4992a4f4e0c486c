"""The log of answers and corrections. Only an erasure changes an entry."""

import time
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ml_backend.core.arrays import NOBODY
from ml_backend.core.identities.answers import ANSWERED, Answer, Verdict, Weight
from ml_backend.core.identities.merges import Merges
from ml_backend.core.questions.calibration import MEMORY, Outcome
from ml_backend.workspace.database import Database


@dataclass(frozen=True)
class Entry:
    """An answer with its provenance: a question, a correction, or with neither an import."""

    crop: int | None
    verdict: Verdict
    identity: int = NOBODY
    others: tuple[int, ...] = ()
    weight: Weight = Weight.VOTE
    name: str = ""
    question: int | None = None
    annotation: int | None = None
    annotator: int | None = None
    given_at: float = 0  # for an annotation, by Label Studio's clock
    seconds: float | None = None
    untouched: bool = False  # the pre-fill was accepted as it stood
    said_new: bool = False
    correction: int | None = None
    action: str | None = None
    author: str | None = None

    def answer(self) -> Answer:
        key = f"{self.question}:{self.annotation}:{self.correction}"
        said = self.verdict, self.identity, self.others, self.weight, self.annotator, self.name
        return Answer(key, self.crop, *said, was_asked=self.question is not None)


_COLUMNS = ", ".join(Entry.__dataclass_fields__)
_PLACES = ", ".join("?" * len(Entry.__dataclass_fields__))
# The last entry of its annotation.
STANDING = """answers.question IS NOT NULL AND NOT EXISTS (
    SELECT 1 FROM answers AS later
    WHERE later.question = answers.question AND later.annotation = answers.annotation AND later.seq > answers.seq
)"""
IS_ANSWER = f"verdict IN ({', '.join(repr(str(verdict)) for verdict in ANSWERED)})"


class AnswerLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def append(self, entry: Entry, outcome: Outcome | None = None) -> None:
        with self._database.transaction():
            seq = self._database.value(
                f"INSERT INTO answers (recorded_at, {_COLUMNS}) VALUES (?, {_PLACES}) RETURNING seq",
                time.time(),
                *(vars(entry) | {"others": " ".join(map(str, entry.others))}).values(),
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

    def corrections_and_merges(self) -> list[tuple[int, Entry]]:
        return self._select("correction IS NOT NULL OR verdict = ?", Verdict.SAME)

    def merges(self) -> Merges:
        merges = Merges()
        for _, entry in self._select("crop IS ?", None):
            merges.apply(entry.answer())
        return merges

    def about_lineups(self, verdict: Verdict) -> list[Entry]:
        """The standing answers to merge questions that gave this verdict."""
        return [entry for _, entry in self._select(f"crop IS NULL AND verdict = ? AND {STANDING}", verdict)]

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
                "SELECT count(*) FROM answers WHERE verdict NOT IN (?, ?, ?)",
                Verdict.SKIPPED,
                Verdict.VOID,
                Verdict.NAMED,
            )
        )

    def standing_answers(self) -> int:
        """People's answers as they stand now, without skips and deleted ones."""
        return int(self._database.value(f"SELECT count(*) FROM answers WHERE {IS_ANSWER} AND {STANDING}"))

    def annotators(self) -> set[int]:
        return {
            n for (n,) in self._database.rows(f"SELECT DISTINCT annotator FROM answers WHERE annotator AND {IS_ANSWER}")
        }

    def annotators_since(self, moment: float) -> int:
        recent = "SELECT annotator, recorded_at FROM answers ORDER BY seq DESC LIMIT 200"
        return int(
            self._database.value(f"SELECT count(DISTINCT annotator) FROM ({recent}) WHERE recorded_at > ?", moment)
        )

    def blank(self, crops: Collection[int], identities: Collection[int]) -> None:
        """Take out what was said about these crops, and each name or label with these numbers."""
        about_crops = [(crop,) for crop in crops]
        self._database.many("DELETE FROM outcomes WHERE seq IN (SELECT seq FROM answers WHERE crop = ?)", about_crops)
        blanked = f"UPDATE answers SET verdict = '{Verdict.DELETED}', identity = {NOBODY}, others = '', name = ''"
        self._database.many(f"{blanked} WHERE crop = ?", about_crops)
        self._database.many(
            f"{blanked} WHERE verdict IN (?, ?) AND identity = ?",
            [(Verdict.NAMED, Verdict.PERSON, n) for n in identities],
        )

    def _select(self, condition: str, value: object) -> list[tuple[int, Entry]]:
        rows = self._database.rows(f"SELECT seq, {_COLUMNS} FROM answers WHERE {condition} ORDER BY seq", value)
        return [
            (seq, Entry(crop, Verdict(verdict), identity, tuple(map(int, others.split())), Weight(weight), *rest))
            for seq, crop, verdict, identity, others, weight, *rest in rows
        ]
