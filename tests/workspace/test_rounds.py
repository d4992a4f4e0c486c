"""Rounds are chosen while people go on working."""

import pytest

from ml_backend.labelling.recording import record_deletion
from ml_backend.labelling.retraining import Retraining
from ml_backend.labelling.rounds import Rounds
from ml_backend.settings import Settings
from ml_backend.workspace.questions import PENDING, State
from tests.support.desk import Desk


@pytest.mark.parametrize("strategy", ["ahsm-groups", "ahsm-plus", "ahsm", "random"])
def test_a_crop_whose_answer_is_deleted_meanwhile_is_not_queued_again(tmp_path, monkeypatch, strategy):
    desk = Desk(tmp_path, strategy=strategy, round_share=1, review_share=0)
    asked = desk.label(*((crop, "new") for crop in range(20)))
    training, questions = Retraining(desk.session, Settings()), desk.workspace.questions

    def refit():
        for question in asked:
            [annotation] = desk.workspace.log.latest_by_annotation(question)
            record_deletion(desk.workspace, question, annotation)

    monkeypatch.setattr(training, "refit", refit)
    Rounds(desk.session, training).plan(at_least=1)
    about = [
        subject for each in questions.in_state(*PENDING) for subject in (each.question.anchor, *each.question.cards)
    ]
    assert [about.count(questions.get(question).question.anchor) for question in asked] == [1] * 20
    assert questions.count(State.PLANNED)
    assert desk.workspace.state.stopped is None
