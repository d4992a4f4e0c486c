"""Questions that answers call for, and questions that answers have made needless. All follow from the log."""

import time

from ml_backend.core.identities.facts import Relation
from ml_backend.core.identities.labels import Labels
from ml_backend.core.questions.cards import is_moot
from ml_backend.core.questions.doubts import merge_question, stranded_pairs, unsettled_crops, unsettled_merges
from ml_backend.core.questions.question import Question
from ml_backend.core.questions.reviews import asked_pairs
from ml_backend.labelling.quality import second_looks
from ml_backend.labelling.session import Session
from ml_backend.workspace.questions import FOR_SOMEONE_ELSE, PENDING, PUSHED_AT_ONCE, REVIEWS, Asked, Kind, State

# What this many questions have not settled is left to the lead.
_MOST_ASKS = 4
# Label Studio keeps a task for the annotator who was served it this long.
_LOCK_SECONDS = 24 * 3600


class FollowUps:
    def __init__(self, session: Session) -> None:
        self._session, self._log, self._questions = session, session.workspace.log, session.workspace.questions

    def need_the_project(self) -> bool:
        return bool(self._wanted() or self.due() or self.moot_tasks())

    def plan(self) -> None:
        self._questions.plan(self._wanted())

    def due(self) -> list[Asked]:
        """Planned follow-ups. Those that are no longer needed are dropped."""
        planned = [asked for asked in self._questions.in_state(State.PLANNED) if asked.kind in PUSHED_AT_ONCE]
        with self._session.current():
            needless = [asked for asked in planned if is_needless(self._session.labels, asked)]
        if needless:
            self._questions.unplan(asked.id for asked in needless)
        return [asked for asked in planned if asked not in needless]

    def moot_tasks(self) -> list[Asked]:
        """But none that may be in someone's hands."""
        offered = self._questions.in_state(State.OPEN, State.SKIPPED)
        free = [asked for asked in offered if (asked.served_at or 0) < time.time() - _LOCK_SECONDS]
        with self._session.current():
            return [asked for asked in free if is_needless(self._session.labels, asked)]

    def not_for(self, asked: Asked) -> set[int]:
        """Those who have had their say. Someone who works alone is asked again, unless they were not sure."""
        if asked.kind not in FOR_SOMEONE_ELSE:
            return set()
        is_team = len(self._log.annotators()) > 1
        with self._session.current():
            labels = self._session.labels
            if asked.crop is None:
                claims = [
                    c for doubt in unsettled_merges(labels) if doubt.question == asked.question for c in doubt.claims
                ]
            else:
                claims = labels.said_of(asked.crop)
        return {claim.voter for claim in claims if claim.voter and (is_team or claim.fact.relation is Relation.UNSURE)}

    def _wanted(self) -> list[tuple[Question, Kind]]:
        with self._session.current() as loop:
            if loop is None:
                return []
            labels = loop.labels
            wanted = [each for each in self._doubts(labels, len(loop.index.embeddings)) if self._may_ask(each[0])]
            wanted += [(question, Kind.CLASH) for question in self._stranded(labels)]
            wanted += [(question, Kind.SPOT_CHECK) for question in second_looks(self._session.workspace, labels)]
            # One person alone cannot give a second opinion.
            if len(self._log.annotators()) > 1:
                crops = self._questions.due_a_second_opinion(loop.plan.twice_share)
                again = (Question.about_crop(crop) for crop in crops if crop not in labels.unsettled)
                wanted += [(question, Kind.TWICE) for question in again if not is_moot(labels, question)]
        return wanted

    def _doubts(self, labels: Labels, embedded: int) -> list[tuple[Question, Kind]]:
        """A crop that is held back by a merge waits for the answer about that merge, which may settle it too."""
        merges = [doubt for doubt in unsettled_merges(labels) if not is_moot(labels, doubt.question)]
        awaited = {
            claim.statement.key for doubt in merges if not self._is_given_up(doubt.question) for claim in doubt.claims
        }
        crops = [
            doubt
            for doubt in unsettled_crops(labels)
            if doubt.question.anchor.number < embedded and awaited.isdisjoint(c.statement.key for c in doubt.claims)
        ]
        return [
            (each.question, Kind.CONTRADICTION if each.is_contradiction else Kind.SETTLE) for each in merges + crops
        ]

    def _may_ask(self, question: Question) -> bool:
        earlier = self._questions.asking(question)
        return len(earlier) < _MOST_ASKS and not any(asked.state in PENDING for asked in earlier)

    def _is_given_up(self, question: Question) -> bool:
        return sum(asked.state == State.ANSWERED for asked in self._questions.asking(question)) >= _MOST_ASKS

    def _stranded(self, labels: Labels) -> list[Question]:
        if pairs := stranded_pairs(labels):
            pairs -= asked_pairs(labels, (asked.question for asked in self._questions.of_kind(*REVIEWS)))
        return list(map(merge_question, sorted(pairs)))


def is_needless(labels: Labels, asked: Asked) -> bool:
    if asked.kind is Kind.SETTLE and asked.crop is not None:
        return labels.unsettled.isdisjoint(labels.tracks.crops(asked.crop))
    return is_moot(labels, asked.question)
