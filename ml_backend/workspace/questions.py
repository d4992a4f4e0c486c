"""The crops chosen for people, and how far each has got."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from ml_backend.core.answers import ANSWERED, Verdict
from ml_backend.workspace.database import Database
from ml_backend.workspace.log import AnswerLog


class State(StrEnum):
    PLANNED = "planned"  # selected, and not in Label Studio yet
    OPEN = "open"
    SKIPPED = "skipped"  # still offered to other annotators
    ANSWERED = "answered"
    RETURNED = "returned"  # ended without an answer, so its crop is back in the pool


@dataclass(frozen=True)
class Question:
    id: int
    crop: int
    round: int
    state: str
    task: int | None
    served_at: float | None  # when Label Studio last asked for its pre-fill


class QuestionStore:
    def __init__(self, database: Database, log: AnswerLog) -> None:
        self._database, self._log = database, log

    def plan(self, crops: Iterable[int], round_number: int) -> None:
        rows = [(crop, round_number, State.PLANNED) for crop in crops]
        self._database.many("INSERT INTO questions (crop, round, state) VALUES (?, ?, ?)", rows)

    def get(self, question: int) -> Question | None:
        return next(iter(self._select("id = ?", question)), None)

    def in_state(self, *states: State) -> list[Question]:
        """In the order that Label Studio serves them."""
        return self._select(f"state IN ({', '.join('?' * len(states))})", *states)

    def with_tasks(self) -> list[Question]:
        return self._select("task IS NOT NULL")

    def count(self, state: State) -> int:
        return int(self._database.value("SELECT count(*) FROM questions WHERE state = ?", state))

    def last_round(self) -> int:
        return int(self._database.value("SELECT round FROM questions ORDER BY id DESC LIMIT 1") or 0)

    def set_task(self, question: int, task: int | None) -> None:
        with self._database.transaction():
            self._database.rows("UPDATE questions SET task = ? WHERE id = ?", task, question)
            self.restate(question)

    def unplan(self, questions: Iterable[int]) -> None:
        rows = [(State.RETURNED, question, State.PLANNED) for question in questions]
        self._database.many("UPDATE questions SET state = ? WHERE id = ? AND state = ?", rows)

    def mark_served(self, question: int) -> None:
        self._database.rows("UPDATE questions SET served_at = ? WHERE id = ?", time.time(), question)

    def restate(self, question: int) -> None:
        """Work out a question's state again, after its task or its answers changed."""
        verdicts = {entry.verdict for _, entry in self._log.latest_by_annotation(question).values()}
        has_task = self._database.value("SELECT task IS NOT NULL FROM questions WHERE id = ?", question)
        if verdicts.intersection(ANSWERED):
            state = State.ANSWERED
        elif Verdict.VOID in verdicts or not has_task:
            state = State.RETURNED
        else:
            state = State.SKIPPED if Verdict.SKIPPED in verdicts else State.OPEN
        self._database.rows("UPDATE questions SET state = ? WHERE id = ?", state, question)

    def _select(self, condition: str, *values: object) -> list[Question]:
        rows = self._database.rows(f"SELECT * FROM questions WHERE {condition} ORDER BY task, id", *values)
        return [Question(*row) for row in rows]
