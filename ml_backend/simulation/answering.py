"""A simulated annotator at a workspace's queue."""

import time
from collections.abc import Iterator

import numpy as np

from ml_backend.core.questions.question import Answer
from ml_backend.core.questions.showing import show
from ml_backend.labelling.follow_ups import FollowUps, is_needless
from ml_backend.labelling.recording import record
from ml_backend.labelling.rounds import Rounds
from ml_backend.labelling.session import Session
from ml_backend.simulation.annotator import SimulatedAnnotator
from ml_backend.simulation.effort import Effort
from ml_backend.workspace.questions import Asked, Kind, State

_ANNOTATOR = 1


def answer_a_round(
    session: Session, rounds: Rounds, annotator: SimulatedAnnotator, rng: np.random.Generator
) -> list[tuple[Kind, Effort]]:
    """With its follow-ups. The last round goes on until the loop has nothing more to ask."""
    efforts = ((asked.kind, _answer(session, asked, annotator, rng)) for asked in _queue(session, rounds))
    return [(kind, effort) for kind, effort in efforts if effort]


def _queue(session: Session, rounds: Rounds) -> Iterator[Asked]:
    questions = session.workspace.questions
    rounds.plan(at_least=1)
    while planned := questions.in_state(State.PLANNED):
        yield from planned
        FollowUps(session).plan()
        if not questions.count(State.PLANNED) and rounds.must_stop():
            rounds.plan(at_least=1)


def _answer(session: Session, asked: Asked, annotator: SimulatedAnnotator, rng: np.random.Generator) -> Effort | None:
    workspace = session.workspace
    with session.current() as loop:
        assert loop is not None
        # A live queue withdraws these too.
        if is_needless(loop.labels, asked):
            workspace.questions.unplan([asked.id])
            return None
        shown = show(loop, asked.question)
        reply, effort = annotator.answer(shown, loop, rng)
    workspace.shown.add(asked.id, shown)
    record(session, asked.id, Answer(asked.id, reply, _ANNOTATOR, time.time()))
    return effort
