"""Keeping the tasks that annotators will see next up to date with the answers just given."""

import logging
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice

from ml_backend.core.questions.showing import show, still_serves
from ml_backend.errors import ReidError
from ml_backend.labelling.session import Session
from ml_backend.labelstudio.link import Link
from ml_backend.labelstudio.project import IN_TURN
from ml_backend.labelstudio.server import Json, server_at
from ml_backend.labelstudio.task_contents import question_in, whole_data
from ml_backend.labelstudio.tasks import prediction
from ml_backend.workspace.questions import Asked, Kind, State

_log = logging.getLogger(__name__)
_RECENT_SECONDS = 120
_IDLE_MOST = 10


class Refresher:
    def __init__(self, session: Session) -> None:
        self._session, self._workspace = session, session.workspace
        self._threads = ThreadPoolExecutor(4)
        self._locks = [threading.Lock() for _ in range(16)]
        self._last_served = 0

    def note_served(self, link: Link, asked: Asked, version: str | None) -> None:
        """Label Studio is showing this task to someone, so the stream will go on from here."""
        self._workspace.questions.mark_served(asked.id, version)
        if asked.kind is not Kind.REQUESTED:
            self._last_served = asked.task or 0
        elif asked.task and not asked.served_at:
            # Or a colleague would be served it too. A listing makes up for this call if it fails.
            self._threads.submit(server_at(link.url, link.token).update, link.project, asked.task, overlap=IN_TURN)

    def after_answer(self, link: Link, answered: Asked, annotator: int | None) -> list[Future[None]]:
        """Start rewriting each task that could be this annotator's next. Returns the rewrites to wait for."""
        offered = self._workspace.questions.in_state(State.OPEN, State.SKIPPED)
        waiting = [q for q in offered if q.state == State.OPEN or not self._was_skipped_by(q, annotator)]

        def following(task: int) -> list[Asked]:
            return [question for question in waiting if (question.task or 0) > task]

        place = 0 if answered.kind is Kind.REQUESTED else answered.task or 0
        head = following(max(self._last_served, place))
        if self._workspace.log.annotators_since(time.time() - _RECENT_SECONDS) > 1:
            # A colleague may submit at the same moment and take the first.
            due = head[:2]
        else:
            # The last task served may only have been looked at from the task list.
            due = head[:1] + following(place)[:1]
        due += _next_unserved(waiting)
        # What a colleague left behind comes before all those.
        behind = (q for q in waiting if q.state == State.SKIPPED and (q.task or 0) <= self._last_served)
        due += islice(behind, 1)
        # Old cards of a question about groups lack nobody, so they cannot lead to a duplicate.
        awaited = dict.fromkeys(q.id for q in due if not q.question.odds)
        rewrites = [self._threads.submit(self._rewrite, link, id_) for id_ in awaited]
        # The one ahead mostly spares the next Submit its wait.
        ahead = list(islice((question for question in head if question not in due), 1))
        for id_ in dict.fromkeys(q.id for q in due + ahead if q.id not in awaited):
            self._threads.submit(self._rewrite, link, id_)
        return rewrites

    def after_deletion(self, link: Link, reopened: list[int]) -> list[Future[None]]:
        """A task whose answer was deleted goes back to the head of the queue, with the cards that it had back then."""
        head = [asked.id for asked in self._workspace.questions.in_state(State.OPEN)[:2]]
        due = dict.fromkeys(head + sorted(reopened)[:_IDLE_MOST])
        return [self._threads.submit(self._rewrite, link, number, verify=True) for number in due]

    def while_idle(self, link: Link) -> None:
        """For whoever starts or comes back: the head of the queue, but no task in someone's hands."""
        waiting = self._workspace.questions.in_state(State.OPEN)
        left = [q for q in waiting if q.served_at and q.served_at < time.time() - _RECENT_SECONDS]
        for question in (
            _next_unserved(waiting) + self._workspace.questions.in_state(State.SKIPPED)[:1] + left[:_IDLE_MOST]
        ):
            self._rewrite(link, question.id, verify=True)

    def _was_skipped_by(self, asked: Asked, annotator: int | None) -> bool:
        return any(
            entry.annotator == annotator for entry in self._workspace.log.latest_by_annotation(asked.id).values()
        )

    def _rewrite(self, link: Link, number: int, *, verify: bool = False) -> None:
        """Unless an answer has just come, the project may have been emptied, and its ids given to other tasks."""
        workspace = self._workspace
        # Ranked inside the lock, so that older candidates never land on top of newer ones.
        with self._locks[number % len(self._locks)]:
            with self._session.current() as loop:
                asked, published = workspace.questions.get(number), self._session.published
                if not (loop and published and asked and asked.task) or asked.state == State.ANSWERED:
                    return
                earlier, fresh = workspace.shown.get(number, asked.version), show(loop, asked.question)
                if not fresh.anchor.views or (earlier and still_serves(earlier, fresh, loop.labels)):
                    return
                data = whole_data(asked, fresh, self._session.files, link)
                workspace.shown.add(number, fresh)
            try:
                if not verify or self._is_ours(link, asked.task, number):
                    _send(link, asked.task, data, prediction(fresh, published.model))
                    workspace.questions.set_version(number, fresh.version)
            except ReidError as error:
                _log.warning("%s", error)

    def _is_ours(self, link: Link, task: int, question: int) -> bool:
        found = server_at(link.url, link.token).task(link.project, task)
        return found is not None and question_in(found, self._workspace.paths.id) == question


def _next_unserved(waiting: list[Asked]) -> list[Asked]:
    """The first in the queue, and the first of the lead's questions."""
    unserved = [asked for asked in waiting if asked.served_at is None]
    return [asked for asked in unserved if asked.kind is Kind.REQUESTED][:1] + unserved[:1]


def _send(link: Link, task: int, data: Json, prefill: Json | None) -> None:
    server = server_at(link.url, link.token)
    # Label Studio shows a stored prediction without asking again, so it must follow the cards.
    # It is not deleted: a Submit that refers to it would then fail.
    for stored in server.update(link.project, task, data=data)["predictions"]:
        if prefill and stored["model_version"] == prefill["model_version"] and stored["result"] != prefill["result"]:
            server.update_prediction(stored["id"], task, prefill)
