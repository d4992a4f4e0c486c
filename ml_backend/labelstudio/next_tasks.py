"""Keeping the tasks that annotators will see next up to date with the answers just given."""

import logging
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice

from ml_backend.core.identities.labels import Labels
from ml_backend.core.loop import Loop
from ml_backend.core.questions.idrm import PAGE
from ml_backend.errors import ReidError
from ml_backend.labelling.session import Session
from ml_backend.labelstudio.link import Link
from ml_backend.labelstudio.server import Json, server_at
from ml_backend.labelstudio.tasks import cards_in, prediction, question_in, suggestion_in, task_data
from ml_backend.workspace.questions import Question, State

_log = logging.getLogger(__name__)
_RECENT_SECONDS = 120
_IDLE_MOST = 10


@dataclass(frozen=True)
class _Written:
    data: Json
    newest_identity: int
    names: dict[int, str]
    cards: dict[int, frozenset[int]]  # each one's crops, in the cards' order

    @classmethod
    def of(cls, data: Json, labels: Labels) -> "_Written":
        cards = {identity: frozenset(labels.members[identity]) for identity in cards_in({"data": data})}
        return cls(data, max(labels.members, default=0), labels.names, cards)

    def still_serves(self, fresh: "_Written", loop: Loop, question: Question) -> bool:
        """A rewrite costs Label Studio about as much as a Submit, so shifted scores and lower ranks do not get one."""
        if question.crop is None or fresh.names != self.names:
            return fresh.data == self.data
        shown, due = list(self.cards), list(fresh.cards)
        possible = set(loop.gallery.rank(question.crop).identities.tolist())
        return (
            all(fresh.data[key] == self.data[key] for key in ("query", "suggested"))
            and set(due[: PAGE // 2]) <= set(shown[:PAGE])
            and set(due[:PAGE]) <= set(shown[: 2 * PAGE])
            and max(due, default=0) <= self.newest_identity
            and all(card in possible and crops <= loop.labels.members[card] for card, crops in self.cards.items())
        )


class Refresher:
    def __init__(self, session: Session) -> None:
        self._session, self._workspace = session, session.workspace
        self._threads = ThreadPoolExecutor(4)
        self._locks = [threading.Lock() for _ in range(16)]
        self._sent: dict[int, _Written] = {}
        self._last_served = 0

    def note_served(self, question: Question) -> None:
        """Label Studio is showing this task to someone, so the stream will go on from here."""
        self._workspace.questions.mark_served(question.id)
        self._last_served = question.task or 0
        self._sent.pop(question.id, None)

    def after_answer(self, link: Link, answered: Question, annotator: int | None) -> list[Future[None]]:
        """Start rewriting each task that could be this annotator's next."""
        offered = self._workspace.questions.in_state(State.OPEN, State.SKIPPED)
        waiting = [q for q in offered if q.state == State.OPEN or not self._was_skipped_by(q, annotator)]

        def following(task: int) -> list[Question]:
            return [question for question in waiting if (question.task or 0) > task]

        head = following(max(self._last_served, answered.task or 0))
        if self._workspace.log.annotators_since(time.time() - _RECENT_SECONDS) > 1:
            # A colleague may submit at the same moment and take the first.
            due = head[:2]
        else:
            # The last task served may only have been looked at from the task list.
            due = head[:1] + following(answered.task or 0)[:1]
        due += [question for question in waiting if question.served_at is None][:1]
        # What a colleague left behind comes before all those.
        behind = (q for q in waiting if q.state == State.SKIPPED and (q.task or 0) <= self._last_served)
        due += islice(behind, 1)
        rewrites = [self._threads.submit(self._rewrite, link, id_) for id_ in dict.fromkeys(q.id for q in due)]
        # Nobody waits for this one, and it mostly spares the next Submit its wait.
        for ahead in islice((question for question in head if question not in due), 1):
            self._threads.submit(self._rewrite, link, ahead.id)
        return rewrites

    def after_deletion(self, link: Link) -> list[Future[None]]:
        """A task whose answer was deleted goes back to the head of the queue, as it was back then."""
        head = self._workspace.questions.in_state(State.OPEN)[:2]
        return [self._threads.submit(self._rewrite, link, question.id, verify=True) for question in head]

    def while_idle(self, link: Link) -> None:
        """For whoever starts or comes back: the head of the queue, but no task in someone's hands."""
        waiting = self._workspace.questions.in_state(State.OPEN)
        left = [q for q in waiting if q.served_at and q.served_at < time.time() - _RECENT_SECONDS]
        unserved = [question for question in waiting if question.served_at is None]
        for question in unserved[:1] + self._workspace.questions.in_state(State.SKIPPED)[:1] + left[:_IDLE_MOST]:
            self._rewrite(link, question.id, verify=True)
        for number in self._sent.keys() - {question.id for question in waiting}:
            self._sent.pop(number, None)

    def _was_skipped_by(self, question: Question, annotator: int | None) -> bool:
        entries = self._workspace.log.latest_by_annotation(question.id).values()
        return any(entry.annotator == annotator for _, entry in entries)

    def _rewrite(self, link: Link, number: int, *, verify: bool = False) -> None:
        """Unless an answer has just come, the project may have been emptied, and its ids given to other tasks."""
        # Ranked inside the lock, so that older candidates never land on top of newer ones.
        with self._locks[number % len(self._locks)]:
            with self._session.current() as loop:
                question = self._workspace.questions.get(number)
                if not (loop and question and question.task) or question.state == State.ANSWERED:
                    return
                if question.crop is not None and loop.labels.erased[question.crop]:
                    return
                data, prefill = task_data(loop, question, self._session.files, link), None
                written = _Written.of(data, loop.labels)
                if (earlier := self._sent.get(number)) and earlier.still_serves(written, loop, question):
                    return
                if question.crop is not None and (suggested := suggestion_in({"data": data})) is not None:
                    assert self._session.published is not None
                    score = loop.recommend(question.crop).chance_of(suggested)
                    prefill = prediction(suggested, score, self._session.published.model)
            try:
                if not verify or self._is_ours(link, question.task, number):
                    _send(link, question.task, data, prefill)
                    self._sent[number] = written
            except ReidError as error:
                _log.warning("%s", error)

    def _is_ours(self, link: Link, task: int, question: int) -> bool:
        found = server_at(link.url, link.token).task(link.project, task)
        return found is not None and question_in(found, self._workspace.paths.id) == question


def _send(link: Link, task: int, data: Json, prefill: Json | None) -> None:
    server = server_at(link.url, link.token)
    updated = server.rewrite(link.project, task, data)
    with server.doing("update a pre-fill"):
        # Label Studio shows a stored prediction without asking again, so it must follow the cards.
        # It is not deleted: a Submit that refers to it would then fail.
        for stored in updated["predictions"]:
            if (
                prefill
                and stored["model_version"] == prefill["model_version"]
                and stored["result"] != prefill["result"]
            ):
                server.sdk.predictions.update(stored["id"], task=task, **prefill)
