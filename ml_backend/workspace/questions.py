"""The questions chosen for people, and how far each has got."""

import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum

from ml_backend.core.identities.answers import ANSWERED, Verdict
from ml_backend.core.questions.reviews import Lineup, Subject
from ml_backend.workspace.database import Database
from ml_backend.workspace.log import AnswerLog


class State(StrEnum):
    PLANNED = "planned"  # selected, and not in Label Studio yet
    OPEN = "open"
    SKIPPED = "skipped"  # still offered to other annotators
    ANSWERED = "answered"
    RETURNED = "returned"  # ended without an answer, so its crop is back in the pool


PENDING = (State.PLANNED, State.OPEN, State.SKIPPED)


class Kind(StrEnum):
    FIRST = "first"  # a crop of a round
    REVIEW = "review"  # a doubted crop or a likely duplicate
    CLASH = "clash"  # a merge question that the answers themselves raise
    TWICE = "twice"  # a second opinion, to measure agreement
    SETTLE = "settle"  # after a disagreement or "not sure"


FOR_SOMEONE_ELSE = (Kind.TWICE, Kind.SETTLE)
# These do not wait for the queue to run low.
PUSHED_AT_ONCE = (Kind.CLASH, *FOR_SOMEONE_ELSE)


@dataclass(frozen=True)
class Question:
    id: int
    kind: Kind
    subject: Subject
    round: int
    state: str
    task: int | None
    served_at: float | None  # when Label Studio last asked for its pre-fill, unless it was skipped since

    @property
    def crop(self) -> int | None:
        return self.subject if isinstance(self.subject, int) else None


class QuestionStore:
    def __init__(self, database: Database, log: AnswerLog) -> None:
        self._database, self._log = database, log

    def plan(self, subjects: Iterable[tuple[Subject, Kind]], round_number: int | None = None) -> None:
        """Without a number, they join the last round."""
        round_number = round_number or self.last_round()
        rows = [(kind, *_stored(subject), round_number, State.PLANNED) for subject, kind in subjects]
        if rows:
            self._database.many("INSERT INTO questions (kind, crop, lineup, round, state) VALUES (?, ?, ?, ?, ?)", rows)

    def enter(self, question: Question) -> None:
        """Under its own number."""
        values = question.id, question.kind, *_stored(question.subject), question.round, question.state
        self._database.rows("INSERT INTO questions VALUES (?, ?, ?, ?, ?, ?, NULL, NULL)", *values)

    def get(self, question: int) -> Question | None:
        return next(iter(self._select("id = ?", question)), None)

    def in_state(self, *states: State) -> list[Question]:
        """In the order that Label Studio serves them."""
        return self._select(f"state IN ({', '.join('?' * len(states))})", *states)

    def of_kind(self, *kinds: Kind) -> list[Question]:
        """Those that were asked or will be."""
        return self._select(f"kind IN ({', '.join('?' * len(kinds))}) AND state != ?", *kinds, State.RETURNED)

    def about(self, subject: Subject) -> list[Question]:
        return self._select("crop IS ? AND lineup IS ? AND state != ?", *_stored(subject), State.RETURNED)

    def due_a_second_opinion(self, share: float) -> list[int]:
        """Crops that were asked once. Multiples of the golden ratio pick an even sample, the same each time."""
        rows = self._database.rows(
            "SELECT crop FROM questions AS once WHERE kind = ? AND state = ? AND id * 618034 % 1000000 < ? "
            "AND NOT EXISTS (SELECT 1 FROM questions WHERE crop = once.crop AND id != once.id AND state != ?)",
            Kind.FIRST,
            State.ANSWERED,
            share * 1_000_000,
            State.RETURNED,
        )
        return [crop for (crop,) in rows]

    def with_tasks(self, after: int = 0, up_to: int = 2**63 - 1) -> list[Question]:
        return self._select("task > ? AND task <= ?", after, up_to)

    def count_with_tasks(self) -> int:
        return int(self._database.value("SELECT count(task) FROM questions"))

    def doubt(self, questions: Iterable[int], seconds: float) -> None:
        """These are being sent to Label Studio. If no reply comes, they may yet appear there."""
        self._put_doubts(self._doubts() | dict.fromkeys(questions, time.time() + seconds))

    def end_doubt(self, questions: Collection[int]) -> None:
        self._put_doubts({question: until for question, until in self._doubts().items() if question not in questions})

    def in_doubt(self) -> set[int]:
        return set(self._doubts())

    def _doubts(self) -> dict[int, float]:
        return {question: until for question, until in self._database.get("in_doubt") or [] if until > time.time()}

    def _put_doubts(self, doubts: dict[int, float]) -> None:
        self._database.put("in_doubt", list(doubts.items()))

    def answered(self, *kinds: Kind) -> int:
        answered = "SELECT count(*) FROM questions WHERE kind = ? AND state = ?"
        return sum(self._database.value(answered, kind, State.ANSWERED) for kind in kinds)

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

    def mark_put_down(self, question: int) -> None:
        self._database.rows("UPDATE questions SET served_at = NULL WHERE id = ?", question)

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
        return [Question(id_, Kind(kind), _subject(crop, lineup), *rest) for id_, kind, crop, lineup, *rest in rows]


def _stored(subject: Subject) -> tuple[int | None, str | None]:
    if isinstance(subject, Lineup):
        return None, " ".join(map(str, (subject.identity, *subject.candidates)))
    return subject, None


def _subject(crop: int, lineup: str | None) -> Subject:
    if lineup is None:
        return crop
    identity, *candidates = map(int, lineup.split())
    return Lineup(identity, tuple(candidates))
