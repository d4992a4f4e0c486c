"""Planning rounds of questions, with reviews mixed in."""

import logging

import numpy as np

from ml_backend.core.arrays import Mask
from ml_backend.core.loop import Loop
from ml_backend.core.questions.cards import is_moot
from ml_backend.core.questions.question import Question
from ml_backend.core.questions.reviews import mix
from ml_backend.labelling.retraining import Retraining
from ml_backend.labelling.session import Session
from ml_backend.workspace.questions import PUSHED_AT_ONCE, REVIEWS, Asked, Kind, State

_log = logging.getLogger(__name__)


class Rounds:
    def __init__(self, session: Session, training: Retraining) -> None:
        self._session, self._training = session, training
        self._workspace, self._questions = session.workspace, session.workspace.questions

    def are_over(self) -> bool:
        """There is nothing to push, and nothing to plan until more is answered."""
        stopped = bool(self._workspace.state.stopped)
        return stopped and not self._questions.count(State.PLANNED) and not self._last_reviews_are_due()

    def plan(self, at_least: int) -> None:
        """Have this many questions planned, unless there is a reason to stop."""
        self._drop_needless_plans()
        while len(self._planned()) < at_least:
            if not self._plan_round():
                break
        if self._workspace.state.stopped and self._last_reviews_are_due():
            changes = self._workspace.log.changes()
            self._training.refit()
            self._questions.plan((question, Kind.REVIEW) for question in self._reviews())
            self._workspace.state.reviewed_up_to = changes

    def _planned(self) -> list[Asked]:
        return [each for each in self._questions.in_state(State.PLANNED) if each.kind not in PUSHED_AT_ONCE]

    def _last_reviews_are_due(self) -> bool:
        """When the rounds are over, another batch of reviews is chosen each time that the queue is empty."""
        if not self._session.plan.review_share or self._questions.count(State.OPEN) or self._planned():
            return False
        return bool(self._workspace.state.reviewed_up_to != self._workspace.log.changes())

    def _drop_needless_plans(self) -> None:
        """Since a round was chosen, an import may have labelled it, or the budget or target been met."""
        with self._session.current() as loop:
            assert loop is not None
            planned = self._planned()
            firsts = [asked for asked in planned if asked.kind is Kind.FIRST]
            needed = [
                asked
                for asked in firsts
                if asked.crop is None or not loop.labels.answered[list(loop.labels.tracks.crops(asked.crop))].all()
            ]
            overspent = max(0, -loop.budget_left(*self._asked_and_waiting(loop)))
            kept = [] if needed and loop.target_reached() else needed[: max(0, len(needed) - overspent)]
            moot = {asked for asked in planned if is_moot(loop.labels, asked.question)}
        self._questions.unplan(asked.id for asked in moot | (set(firsts) - set(kept)))

    def _asked_and_waiting(self, loop: Loop) -> tuple[Mask, Mask]:
        asked, waiting = np.zeros((2, len(loop.cameras)), dtype=bool)
        for each in self._questions.of_kind(Kind.FIRST):
            crops = [
                subject.number for subject in (each.question.anchor, *each.question.cards) if not subject.is_identity
            ]
            asked[crops] = True
            waiting[crops] |= each.state in (State.PLANNED, State.OPEN)
        return asked, waiting

    def _reviews(self) -> list[Question]:
        earlier = [asked.question for asked in self._questions.of_kind(*REVIEWS)]
        with self._session.current() as loop:
            assert loop is not None
            return loop.reviews(earlier, self._questions.answered(Kind.FIRST))

    def _plan_round(self) -> bool:
        workspace = self._workspace
        with self._session.current() as loop:
            assert loop is not None
            asked, waiting = self._asked_and_waiting(loop)
            stopped = loop.stop_reason(asked, waiting)
        workspace.state.stopped = stopped
        if stopped:
            return False
        self._training.refit()
        number = self._questions.last_round() + 1
        with self._session.current() as loop:
            assert loop is not None
            assert self._session.published is not None
            heads = workspace.paths.version(self._session.published.model).heads()
            firsts = loop.next_round(number, asked, waiting, heads)
        reviews = self._reviews()
        mixed = ((question, Kind.REVIEW if is_review else Kind.FIRST) for question, is_review in mix(firsts, reviews))
        self._questions.plan(mixed, number)
        _log.info("Round %d has %d questions and %d reviews.", number, len(firsts), len(reviews))
        return bool(firsts)
