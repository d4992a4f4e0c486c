import pytest

from ml_backend.curation import statistics
from ml_backend.curation.statistics import Share
from ml_backend.labelling.recording import record_deletion
from ml_backend.web.dashboard.worth_labelling import learning_curve, outlook
from ml_backend.workspace.curve import Point
from tests.support.api import choice
from tests.support.desk import Desk, annotation


def points(*gains, learnt=True):
    return [Point("v1", 100 * n, 50, 0.8, 0.6, gain, learnt) for n, gain in enumerate(gains, 1)]


@pytest.mark.parametrize(
    ("curve", "new_people", "unasked", "verdict"),
    [
        ([], Share(1, 3), 9, "too early"),
        (points(0.2, 0.1), Share(0, 100), 9, "too early"),
        ([], Share(30, 100), 9, "still pays"),
        (points(0.2, 0.006, 0.006), Share(0, 100), 9, "still pays"),
        (points(0.2, 0.2, 0.004, 0.004), Share(4, 100), 9, "gains little"),
        (points(0.2, 0.2, 0.004, 0.004), Share(5, 100), 9, "still pays"),
        (points(0, 0.2, 0.2, learnt=False), Share(0, 100), 9, "gains little"),
        (points(0.2, 0.2, 0.2), Share(50, 100), 0, "nothing left"),
    ],
)
def test_whether_more_labelling_pays(curve, new_people, unasked, verdict):
    assert verdict in outlook(curve, new_people, 100, unasked)[0]


def test_the_curve_ends_at_the_last_score_and_steps_by_the_gains():
    answers, scores = zip(*learning_curve(points(0.5, 0.1, -0.05)), strict=True)
    assert (answers, scores) == ((100, 200, 300), pytest.approx((0.55, 0.65, 0.6)))


def test_a_withdrawn_answer_is_in_no_chart(tmp_path):
    desk = Desk(tmp_path)
    *_, withdrawn = desk.label((0, "new"), (1, "id:1"), (4, "new"))
    record_deletion(desk.workspace, withdrawn, 100 * withdrawn + 1)
    [figures] = statistics.round_figures(desk.workspace)
    assert figures.new_people == statistics.recent_new_people(desk.workspace, 9) == Share(0, 1)


def test_hit_rates_and_the_annotator_table(tmp_path):
    desk = Desk(tmp_path)
    desk.label((0, "new"), (4, "new"), (1, "id:1"), (5, "id:1"))
    for number, (crop, origin, seconds) in enumerate([(2, "prediction", 1), (3, "manual", 9), (6, "prediction", 2)]):
        result = choice("id:1" if crop < 4 else "unsure") | {"origin": origin if crop < 4 else "manual"}
        desk.record(desk.ask(crop), annotation(result, number=number, completed_by=2, lead_time=seconds))
    desk.record(desk.ask(7), annotation(number=9, completed_by=2, was_cancelled=True, lead_time=99))
    assert statistics.round_figures(desk.workspace) == [
        statistics.RoundFigures(1, Share(3, 4), Share(4, 4), Share(1, 5))
    ]
    second = statistics.annotator_figures(desk.workspace, {})[1]
    assert second == statistics.AnnotatorFigures("annotator 2", 3, 2, Share(1, 3), Share(1, 3), Share(0, 0))
