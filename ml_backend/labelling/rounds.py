"""Planning rounds of questions, with reviews mixed in."""

import logging

import numpy as np

from ml_backend.core.arrays import Mask
from ml_backend.core.loop import Loop
from ml_backend.core.questions.reviews import Subject, is_moot, mix
from ml_backend.labelling.retraining import Retraining
from ml_backend.labelling.session import Session
from ml_backend.workspace.questions import PUSHED_AT_ONCE, Kind, Question, State

_log = logging.getLogger(__name__)


class Rounds:
    def __init__(self, session: Session, training: Retraining) -> None:
        self._session, self._training = session, training
        self._workspace, self._questions = session.workspace, session.workspace.questions

    def are_over(self) -> bool:
        """There is nothing to push, and nothing to plan until more is answered."""
        stopped = bool(self._workspace.database.get("stopped"))
        return stopped and not self._questions.count(State.PLANNED) and not self._last_reviews_are_due()

    def plan(self, at_least: int) -> None:
        """Have this many questions planned, unless there is a reason to stop."""
        self._drop_needless_plans()
        while len(self._planned()) < at_least:
            if not self._plan_round():
                break
        if self._workspace.database.get("stopped") and self._last_reviews_are_due():
            changes = self._workspace.log.changes()
            self._training.refit()
            self._questions.plan((subject, Kind.REVIEW) for subject in self._reviews())
            self._workspace.database.put("reviewed_up_to", changes)

    def _planned(self) -> list[Question]:
        return [each for each in self._questions.in_state(State.PLANNED) if each.kind not in PUSHED_AT_ONCE]

    def _last_reviews_are_due(self) -> bool:
        """After the last round, reviews go on alone, each batch chosen once the one before is answered."""
        if not self._session.plan.review_share or self._questions.count(State.OPEN) or self._planned():
            return False
        return bool(self._workspace.database.get("reviewed_up_to") != self._workspace.log.changes())

    def _drop_needless_plans(self) -> None:
        """Since a round was chosen, an import may have labelled it, or the budget or target been met."""
        with self._session.current() as loop:
            assert loop is not None
            planned = self._planned()
            crops = [question for question in planned if question.kind is Kind.FIRST]
            needed = [
                question
                for question in crops
                if not loop.labels.answered[list(loop.labels.tracks.crops(question.crop or 0))].all()
            ]
            overspent = max(0, -loop.budget_left(*self._asked_and_waiting(loop)))
            kept = [] if needed and loop.target_reached() else needed[: max(0, len(needed) - overspent)]
            moot = {question for question in planned if is_moot(loop.labels, question.subject)}
        self._questions.unplan(question.id for question in moot | (set(crops) - set(kept)))

    def _asked_and_waiting(self, loop: Loop) -> tuple[Mask, Mask]:
        asked, waiting = np.zeros((2, len(loop.cameras)), dtype=bool)
        for question in self._questions.of_kind(Kind.FIRST):
            asked[question.crop] = True
            waiting[question.crop] |= question.state in (State.PLANNED, State.OPEN)
        return asked, waiting

    def _reviews(self) -> list[Subject]:
        earlier = [question.subject for question in self._questions.of_kind(Kind.REVIEW, Kind.CLASH)]
        with self._session.current() as loop:
            assert loop is not None
            return loop.reviews(earlier, self._questions.answered(Kind.FIRST))

    def _plan_round(self) -> bool:
        workspace = self._workspace
        with self._session.current() as loop:
            assert loop is not None
            asked, waiting = self._asked_and_waiting(loop)
            stopped = loop.stop_reason(asked, waiting)
        workspace.database.put("stopped", stopped)
        if stopped:
            return False
        self._training.refit()
        number = self._questions.last_round() + 1
        with self._session.current() as loop:
            assert loop is not None
            assert self._session.published is not None
            heads = workspace.paths.version(self._session.published.model).heads()
            crops = loop.next_round(number, asked, waiting, heads).tolist()
        reviews = self._reviews()
        mixed = ((subject, Kind.REVIEW if is_review else Kind.FIRST) for subject, is_review in mix(crops, reviews))
        self._questions.plan(mixed, number)
        _log.info("Round %d asks about %d crops, and has %d reviews.", number, len(crops), len(reviews))
        return bool(crops)
