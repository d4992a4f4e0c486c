"""The log: each answer, import and correction, with the facts that it states. Only an erasure changes an entry."""

import json
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from ml_backend.core.identities.facts import Fact, Relation, Statement, Weight
from ml_backend.core.questions.calibration import MEMORY, Outcome
from ml_backend.core.questions.question import ANSWERED, Verdict
from ml_backend.workspace.database import Database


class Action(StrEnum):
    MERGE = "merge"
    APART = "apart"
    SPLIT = "split"
    MOVE = "move"
    NAME = "name"
    FORGET = "forget"
    UNDO = "undo"
    ROLL_BACK = "roll-back"


@dataclass(frozen=True)
class Entry:
    """An answer has a question, and a correction has an action. An import has neither."""

    facts: tuple[Fact, ...]
    verdict: Verdict | None = None
    action: Action | None = None
    question: int | None = None
    annotation: int | None = None
    annotator: int | None = None
    version: str | None = None  # of the question, as the annotator saw it, or the model of a roll-back
    given_at: float = 0  # for an annotation, by Label Studio's clock
    seconds: float | None = None
    untouched: bool = False  # the pre-fill was accepted as it stood
    author: str | None = None
    undoes: int | None = None
    seq: int = 0  # its place in the log, once it is there

    def statement(self) -> Statement:
        key = f"{self.question}:{self.annotation}" if self.question else str(self.undoes or self.seq)
        return Statement(key, self.seq, self.facts, self.annotator, was_asked=self.question is not None)

    @property
    def crops(self) -> list[int]:
        return [crop for fact in self.facts for crop in fact.crops]

    @property
    def person(self) -> int | None:
        """The number that it gave to a crop."""
        return next((fact.identity for fact in self.facts if fact.relation is Relation.SAME and fact.crops), None)

    @property
    def changes(self) -> int:
        """How many answers it is worth, for the pace of retraining."""
        if self.verdict in (Verdict.SKIPPED, Verdict.VOID) or self.action in (Action.NAME, Action.ROLL_BACK):
            return 0
        return 1 if self.question else max(1, len(self.crops))


_COLUMNS = ", ".join(Entry.__dataclass_fields__)
_PLACES = ", ".join("?" * len(Entry.__dataclass_fields__))
# The last entry of its annotation.
STANDING = """log.question IS NOT NULL AND NOT EXISTS (
    SELECT 1 FROM log AS later
    WHERE later.question = log.question AND later.annotation = log.annotation AND later.seq > log.seq
)"""
IS_ANSWER = f"verdict IN ({', '.join(repr(str(verdict)) for verdict in ANSWERED)})"


class Log:
    def __init__(self, database: Database) -> None:
        self._database = database

    def append(self, entry: Entry, outcome: Outcome | None = None) -> int:
        """Returns its place."""
        with self._database.transaction():
            seq: int = self._database.value(
                f"INSERT INTO log (recorded_at, changes, {_COLUMNS}) VALUES (?, ?, {_PLACES}) RETURNING seq",
                time.time(),
                entry.changes,
                *(vars(entry) | {"facts": json.dumps(entry.facts), "seq": None}).values(),
            )
            if outcome:
                similarities = outcome.similarities.astype("<f4").tobytes()
                self._database.rows("INSERT INTO outcomes VALUES (?, ?, ?)", seq, similarities, outcome.chosen)
        return seq

    def last_seq(self) -> int:
        return int(self._database.value("SELECT coalesce(max(seq), 0) FROM log"))

    def last_answered_at(self) -> float:
        latest = "SELECT recorded_at FROM log WHERE question IS NOT NULL ORDER BY seq DESC LIMIT 1"
        return float(self._database.value(latest) or 0)

    def since(self, seq: int) -> list[Entry]:
        return self._select("seq > ?", seq)

    def at(self, places: Collection[int]) -> list[Entry]:
        return self._select("seq IN (SELECT value FROM json_each(?))", json.dumps(list(places)))

    def about(self, question: int) -> list[Entry]:
        return self._select("question = ?", question)

    def latest_by_annotation(self, question: int) -> dict[int, Entry]:
        return {entry.annotation: entry for entry in self.about(question) if entry.annotation is not None}

    def corrections(self) -> list[Entry]:
        return self._select("action IS NOT NULL")

    def replaced_answers(self) -> dict[int, int]:
        """The place of each answer that was edited or deleted, and that of the entry which did so."""
        return dict(
            self._database.rows(
                f"""SELECT earlier.seq, min(later.seq) FROM (SELECT * FROM log WHERE {IS_ANSWER}) AS earlier
                JOIN log AS later USING (question, annotation) WHERE later.seq > earlier.seq GROUP BY earlier.seq"""
            )
        )

    def questions_of(self, annotation: int) -> set[int]:
        rows = self._database.rows("SELECT question FROM log WHERE annotation = ?", annotation)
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
        return int(self._database.value("SELECT total(changes) FROM log"))

    def standing_answers(self) -> int:
        """People's answers as they stand now, without skips and deleted ones."""
        return int(self._database.value(f"SELECT count(*) FROM log WHERE {IS_ANSWER} AND {STANDING}"))

    def annotators(self) -> set[int]:
        rows = self._database.rows(f"SELECT DISTINCT annotator FROM log WHERE annotator AND {IS_ANSWER}")
        return {annotator for (annotator,) in rows}

    def annotators_since(self, moment: float) -> int:
        recent = "SELECT annotator, recorded_at FROM log ORDER BY seq DESC LIMIT 200"
        return int(
            self._database.value(f"SELECT count(DISTINCT annotator) FROM ({recent}) WHERE recorded_at > ?", moment)
        )

    def blank(self, questions: Collection[int], what_stays: Callable[[Fact], Fact | None]) -> None:
        """Withdraw the answers to these questions, and keep only what stays of every fact."""
        rows = [(question,) for question in questions]
        self._database.many("DELETE FROM outcomes WHERE seq IN (SELECT seq FROM log WHERE question = ?)", rows)
        self._database.many(f"UPDATE log SET verdict = '{Verdict.DELETED}' WHERE question = ?", rows)
        for entry in self.since(0):
            if (facts := tuple(filter(None, map(what_stays, entry.facts)))) != entry.facts:
                self._database.rows("UPDATE log SET facts = ? WHERE seq = ?", json.dumps(facts), entry.seq)

    def _select(self, condition: str, *values: object) -> list[Entry]:
        rows = self._database.rows(f"SELECT {_COLUMNS} FROM log WHERE {condition} ORDER BY seq", *values)
        return [
            Entry(_facts_in(facts), verdict and Verdict(verdict), action and Action(action), *rest)
            for facts, verdict, action, *rest in rows
        ]


def _facts_in(text: str) -> tuple[Fact, ...]:
    return tuple(
        Fact(Relation(relation), identity, tuple(crops), tuple(others), Weight(weight), name)
        for relation, identity, crops, others, weight, name in json.loads(text)
    )
