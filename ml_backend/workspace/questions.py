"""The questions chosen for people, and how far each has got."""

import json
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

from ml_backend.core.questions.question import ANSWERED, Odds, Question, Subject, Verdict
from ml_backend.workspace.database import Database
from ml_backend.workspace.log import Log
from ml_backend.workspace.state import WorkspaceState


class State(StrEnum):
    PLANNED = "planned"  # selected, and not in Label Studio yet
    OPEN = "open"
    SKIPPED = "skipped"  # still offered to other annotators
    ANSWERED = "answered"
    RETURNED = "returned"  # ended without an answer, so its crop is back in the pool


PENDING = (State.PLANNED, State.OPEN, State.SKIPPED)

_ABANDONED_SECONDS = 600


class Kind(StrEnum):
    FIRST = "first"  # a strategy chose it for a round
    REVIEW = "review"  # a doubted crop or a likely duplicate
    REQUESTED = "requested"  # a review that the lead asked for, which comes before all others
    CLASH = "clash"  # a likely duplicate that the answers themselves point to
    TWICE = "twice"  # a second opinion, to measure agreement
    SPOT_CHECK = "spot-check"  # a labelled crop that was drawn at random, to measure precision
    SETTLE = "settle"  # about an unsettled crop, or a merge that someone was not sure about
    CONTRADICTION = "contradiction"  # about a merge that the facts disagree on


REVIEWS = (Kind.REVIEW, Kind.REQUESTED, Kind.CLASH)
FOR_SOMEONE_ELSE = (Kind.TWICE, Kind.SETTLE, Kind.CONTRADICTION)
# These do not wait for the queue to run low.
PUSHED_AT_ONCE = (Kind.REQUESTED, Kind.CLASH, Kind.SPOT_CHECK, *FOR_SOMEONE_ELSE)
_COLUMNS = "id, kind, crop, identity, cards, odds, round, state, task, version, served_at, served_version"


@dataclass(frozen=True)
class Asked:
    """A question in the queue."""

    id: int
    kind: Kind
    question: Question
    round: int
    state: str
    task: int | None = None
    version: str | None = None  # the one that its task holds
    served_at: float | None = None  # when Label Studio last asked for its pre-fill, unless it was put down since
    served_version: str | None = None

    @property
    def crop(self) -> int | None:
        return self.question.crop


class QuestionStore:
    def __init__(self, database: Database, state: WorkspaceState, log: Log) -> None:
        self._database, self._state, self._log = database, state, log

    def plan(self, questions: Iterable[tuple[Question, Kind]], round_number: int | None = None) -> None:
        """Without a number, they join the last round."""
        round_number = round_number or self.last_round()
        self.enter(Asked(0, kind, question, round_number, State.PLANNED) for question, kind in questions)

    def enter(self, questions: Iterable[Asked]) -> None:
        """Under their own numbers, where they have one."""
        rows = [
            (
                each.id or None,
                each.kind,
                *_stored(each.question),
                json.dumps(each.question.odds),
                each.round,
                each.state,
            )
            for each in questions
        ]
        if rows:
            columns = "id, kind, crop, identity, cards, odds, round, state"
            insert = f"INSERT INTO questions ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
            self._database.many(insert, rows)

    def get(self, question: int) -> Asked | None:
        return next(iter(self._select("id = ?", question)), None)

    def in_state(self, *states: State) -> list[Asked]:
        """In the order that Label Studio serves them."""
        return self._select(f"state IN ({', '.join('?' * len(states))})", *states)

    def of_kind(self, *kinds: Kind) -> list[Asked]:
        """Those that were asked or will be."""
        return self._select(f"kind IN ({', '.join('?' * len(kinds))}) AND state != ?", *kinds, State.RETURNED)

    def asking(self, question: Question) -> list[Asked]:
        same = "crop IS ? AND identity IS ? AND cards = ? AND state != ?"
        return self._select(same, *_stored(question), State.RETURNED)

    def about_crops(self, crops: Iterable[int]) -> list[int]:
        rows = (self._database.rows("SELECT id FROM questions WHERE crop = ?", crop) for crop in crops)
        return [question for own in rows for (question,) in own]

    def due_a_second_opinion(self, share: float) -> list[int]:
        """Crops that were asked once. Multiples of the golden ratio pick an even sample, the same each time."""
        rows = self._database.rows(
            "SELECT crop FROM questions AS once WHERE kind = ? AND state = ? AND crop IS NOT NULL "
            "AND id * 618034 % 1000000 < ? "
            "AND NOT EXISTS (SELECT 1 FROM questions WHERE crop = once.crop AND id != once.id AND state != ?)",
            Kind.FIRST,
            State.ANSWERED,
            share * 1_000_000,
            State.RETURNED,
        )
        return [crop for (crop,) in rows]

    def with_tasks(self, after: int = 0, up_to: int = 2**63 - 1) -> list[Asked]:
        return self._select("task > ? AND task <= ?", after, up_to)

    def count_on_offer(self) -> int:
        """The open tasks, but for those that were served a while ago. A closed tab may keep one locked for a day."""
        on_offer = "SELECT count(*) FROM questions WHERE state = ? AND coalesce(served_at > ?, 1)"
        return int(self._database.value(on_offer, State.OPEN, time.time() - _ABANDONED_SECONDS))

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
        return {question: until for question, until in self._state.in_doubt if until > time.time()}

    def _put_doubts(self, doubts: dict[int, float]) -> None:
        self._state.in_doubt = tuple(doubts.items())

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

    def set_version(self, question: int, version: str) -> None:
        self._database.rows("UPDATE questions SET version = ? WHERE id = ?", version, question)

    def mark_served(self, question: int, version: str | None) -> None:
        served = "UPDATE questions SET served_at = ?, served_version = ? WHERE id = ?"
        self._database.rows(served, time.time(), version, question)

    def mark_put_down(self, question: int) -> None:
        self._database.rows("UPDATE questions SET served_at = NULL, served_version = NULL WHERE id = ?", question)

    def restate(self, question: int) -> None:
        """Work out a question's state again, after its task or its answers changed."""
        verdicts = {entry.verdict for entry in self._log.latest_by_annotation(question).values()}
        has_task = self._database.value("SELECT task IS NOT NULL FROM questions WHERE id = ?", question)
        if verdicts.intersection(ANSWERED):
            state = State.ANSWERED
        elif Verdict.VOID in verdicts or not has_task:
            state = State.RETURNED
        else:
            state = State.SKIPPED if Verdict.SKIPPED in verdicts else State.OPEN
        self._database.rows("UPDATE questions SET state = ? WHERE id = ?", state, question)

    def _select(self, condition: str, *values: object) -> list[Asked]:
        rows = self._database.rows(f"SELECT {_COLUMNS} FROM questions WHERE {condition} ORDER BY task, id", *values)
        return [
            Asked(number, Kind(kind), _question(crop, identity, cards, odds), *rest)
            for number, kind, crop, identity, cards, odds, *rest in rows
        ]


def _stored(question: Question) -> tuple[int | None, int | None, str]:
    return question.crop, question.anchor.number if question.crop is None else None, json.dumps(question.cards)


# The whole queue is read for each answer.
@lru_cache(maxsize=2048)
def _question(crop: int, identity: int | None, cards: str, odds: str) -> Question:
    anchor = Subject.crop(crop) if identity is None else Subject.identity(identity)
    reasons = tuple(Odds._make([*first, tuple(terms)]) for *first, terms in json.loads(odds))
    return Question(anchor, tuple(map(Subject._make, json.loads(cards))), reasons)
