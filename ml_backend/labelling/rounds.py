"""Planning rounds of questions, with reviews mixed in."""

import logging

from ml_backend.core.loop import Asking
from ml_backend.core.questions.cards import is_moot
from ml_backend.core.questions.question import Question
from ml_backend.core.questions.reviews import mix
from ml_backend.labelling.quality import estimate_quality, spot_checks
from ml_backend.labelling.retraining import Retraining
from ml_backend.labelling.session import Session
from ml_backend.workspace.questions import PUSHED_AT_ONCE, REVIEWS, Asked, Kind, State
from ml_backend.workspace.state import Exhaustion

_log = logging.getLogger(__name__)
_NO_LONGER_PAYS = "more tasks would join too little to pay, though some people may still have two numbers"
_FEW_ANSWERS = 10


class Rounds:
    def __init__(self, session: Session, training: Retraining) -> None:
        self._session, self._training = session, training
        self._workspace, self._questions = session.workspace, session.workspace.questions

    def are_over(self) -> bool:
        """There is nothing to push, and nothing to plan until more is answered."""
        stopped = bool(self._workspace.state.stopped)
        return stopped and not self._questions.count(State.PLANNED) and not self._last_reviews_are_due()

    def must_stop(self) -> bool:
        with self._session.current() as loop:
            return bool(self._workspace.state.stopped or (loop and loop.stop_reason(self._asking())))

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

    def estimate(self) -> None:
        """Only a strategy about groups gathers the answers that the estimates need."""
        workspace, earlier = self._workspace, self._workspace.state.quality
        with self._session.current() as loop:
            if not (loop and loop.is_about_groups):
                workspace.state.quality = None
            elif earlier is None or earlier.as_of != (workspace.log.last_seq(), len(loop.index.embeddings)):
                workspace.state.quality = estimate_quality(workspace, loop, list(self._asking().answered))

    def _is_whole_enough(self) -> bool:
        quality, target = self._workspace.state.quality, self._session.plan.target_recall
        return quality is not None and target is not None and quality.recall.low >= target

    def _checks(self, questions_in_round: int) -> list[Question]:
        with self._session.current() as loop:
            if not (loop and loop.is_about_groups and loop.plan.review_share):
                return []
            return spot_checks(self._workspace, loop, questions_in_round)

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
            overspent = max(0, -loop.budget_left(self._asking()))
            kept = [] if needed and loop.target_reached() else needed[: max(0, len(needed) - overspent)]
            moot = {asked for asked in planned if is_moot(loop.labels, asked.question)}
        self._questions.unplan(asked.id for asked in moot | (set(firsts) - set(kept)))

    def _asking(self) -> Asking:
        firsts = sorted(self._questions.of_kind(Kind.FIRST), key=lambda asked: asked.id)
        answered, waiting, skipped = (
            [asked.question for asked in firsts if asked.state in states]
            for states in ([State.ANSWERED], [State.PLANNED, State.OPEN], [State.SKIPPED])
        )
        return Asking(answered, waiting, skipped)

    def _reviews(self) -> list[Question]:
        earlier = [asked.question for asked in self._questions.of_kind(*REVIEWS)]
        with self._session.current() as loop:
            assert loop is not None
            return loop.reviews(earlier, self._questions.answered(Kind.FIRST))

    def _plan_round(self) -> bool:
        workspace = self._workspace
        asked_at, asked = workspace.log.last_seq(), self._asking()
        with self._session.current() as loop:
            assert loop is not None
            stopped = loop.stop_reason(asked)
        if stopped or self._is_exhausted():
            self.estimate()
            workspace.state.stopped = stopped or (None if asked.waiting else _NO_LONGER_PAYS)
            return False
        self._training.refit()
        self.estimate()
        if self._is_whole_enough():
            workspace.state.stopped = "the target recall is reached"
            return False
        number = self._questions.last_round() + 1
        with self._session.current() as loop:
            assert loop is not None
            assert self._session.published is not None
            heads = workspace.paths.version(self._session.published.model).heads()
            quality = workspace.state.quality
            firsts = loop.next_round(number, asked, heads, quality.recall.value if quality else 0)
        workspace.state.stopped = None if firsts or asked.waiting else _NO_LONGER_PAYS
        workspace.state.exhaustion = None if firsts else self._as_things_stand()
        if not firsts:
            return False
        firsts, reviews = self._undisturbed(firsts, asked_at), self._reviews()
        mixed = [(question, Kind.REVIEW if is_review else Kind.FIRST) for question, is_review in mix(firsts, reviews)]
        self._questions.plan(mixed + [(question, Kind.SPOT_CHECK) for question in self._checks(len(firsts))], number)
        _log.info("Round %d has %d questions and %d reviews.", number, len(firsts), len(reviews))
        return True

    def _undisturbed(self, chosen: list[Question], since: int) -> list[Question]:
        """An answer that is deleted while a round is chosen makes its crops look free, though their task is back."""
        changed = (self._questions.get(entry.question) for entry in self._workspace.log.since(since) if entry.question)
        crops = {crop for asked in changed if asked for crop in asked.question.crops}
        return [question for question in chosen if crops.isdisjoint(question.crops)]

    def _is_exhausted(self) -> bool:
        """The strategy proposed nothing, and nothing has changed since, or only a little while tasks are open."""
        now, tolerated = self._as_things_stand(), _FEW_ANSWERS if self._questions.count(State.OPEN) else 0
        unlearnt = self._workspace.log.changes() - (now.published.changes if now.published else 0)
        return now == self._workspace.state.exhaustion and unlearnt <= tolerated

    def _as_things_stand(self) -> Exhaustion:
        published, returned = self._workspace.state.published, self._questions.count(State.RETURNED)
        return Exhaustion(published=published, strategy=self._session.plan.strategy, returned=returned)
