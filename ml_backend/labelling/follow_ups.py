"""Questions that answers call for, and questions that answers have made needless. All follow from the log."""

import time

from ml_backend.core.identities.answers import Verdict
from ml_backend.core.identities.labels import Labels
from ml_backend.core.questions.reviews import Lineup, Subject, asked_pairs, is_moot, stranded_pairs
from ml_backend.labelling.session import Session
from ml_backend.workspace.questions import PENDING, PUSHED_AT_ONCE, Kind, Question, State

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

    def due(self) -> list[Question]:
        """Planned follow-ups. Those that are no longer needed are dropped."""
        planned = [question for question in self._questions.in_state(State.PLANNED) if question.kind in PUSHED_AT_ONCE]
        with self._session.current():
            moot = [question for question in planned if _is_moot(self._session.labels, question)]
        if moot:
            self._questions.unplan(question.id for question in moot)
        return [question for question in planned if question not in moot]

    def moot_tasks(self) -> list[Question]:
        """But none that may be in someone's hands."""
        offered = self._questions.in_state(State.OPEN, State.SKIPPED)
        free = [question for question in offered if (question.served_at or 0) < time.time() - _LOCK_SECONDS]
        with self._session.current():
            return [question for question in free if _is_moot(self._session.labels, question)]

    def _wanted(self) -> list[tuple[Subject, Kind]]:
        with self._session.current() as loop:
            if loop is None:
                return []
            labels, embedded = loop.labels, len(loop.index.embeddings)
            unsettled: list[Subject] = [crop for crop in sorted(labels.unsettled_tracks()) if crop < embedded]
            lineups = [*self._unsure_lineups(), *(Lineup(younger, (older,)) for older, younger in labels.merges.ties())]
            unsettled += [lineup for lineup in dict.fromkeys(lineups) if not is_moot(labels, lineup)]
            wanted = [(subject, Kind.SETTLE) for subject in unsettled if self._may_ask_again(subject)]
            wanted += [(lineup, Kind.CLASH) for lineup in self._stranded(labels)]
            # One person alone cannot give a second opinion.
            if len(self._log.annotators()) > 1:
                crops = self._questions.due_a_second_opinion(loop.plan.twice_share)
                wanted += [(c, Kind.TWICE) for c in crops if c not in labels.unsettled and not is_moot(labels, c)]
        return wanted

    def _unsure_lineups(self) -> list[Subject]:
        questions = (self._questions.get(entry.question or 0) for entry in self._log.about_lineups(Verdict.UNSURE))
        lineups = dict.fromkeys(question.subject for question in questions if question)
        return [lineup for lineup in lineups if not self._was_decided(lineup)]

    def _was_decided(self, lineup: Subject) -> bool:
        return any(
            entry.verdict in (Verdict.SAME, Verdict.DIFFERENT)
            for question in self._questions.about(lineup)
            for _, entry in self._log.latest_by_annotation(question.id).values()
        )

    def _may_ask_again(self, subject: Subject) -> bool:
        earlier = self._questions.about(subject)
        return len(earlier) < _MOST_ASKS and not any(question.state in PENDING for question in earlier)

    def _stranded(self, labels: Labels) -> list[Lineup]:
        pairs = stranded_pairs(labels)
        if pairs:
            reviews = (question.subject for question in self._questions.of_kind(Kind.REVIEW, Kind.CLASH))
            pairs -= asked_pairs(labels, (subject for subject in reviews if isinstance(subject, Lineup)))
        return [Lineup(younger, (older,)) for older, younger in sorted(pairs)]


def _is_moot(labels: Labels, question: Question) -> bool:
    if question.kind is Kind.SETTLE and question.crop is not None:
        return labels.unsettled.isdisjoint(labels.tracks.crops(question.crop))
    return is_moot(labels, question.subject)
