"""`ahsm-groups`, through the same rounds and recording as a live project."""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ml_backend.core.plan import Plan
from ml_backend.core.questions.groups import Groups
from ml_backend.core.questions.question import Odds, Question, Subject
from ml_backend.core.retrieval.scoring import pairwise_accuracy
from ml_backend.core.strategies import ahsm_groups
from ml_backend.labelling import recording
from ml_backend.labelling.follow_ups import FollowUps
from ml_backend.labelling.retraining import Retraining
from ml_backend.labelling.rounds import Rounds
from ml_backend.labelstudio.tasks import value_of
from ml_backend.settings import Settings
from ml_backend.workspace.questions import Kind, State
from tests.support.desk import Desk


def next_questions(desk, at_least=1):
    Rounds(desk.session, Retraining(desk.session, Settings())).plan(at_least)
    return desk.push()


def true_ticks(desk, question, pages):
    shown = desk.shown(question)
    return [
        value_of(card.subject) for card in shown.cards[: 10 * pages] if card.views[0] // 4 == shown.anchor.views[0] // 4
    ]


def label_to_the_stop(desk, miss=lambda ticks: ticks, page=2):
    tasks = 0
    while questions := next_questions(desk):
        for asked in questions:
            desk.rewrite(asked.id)
            desk.say(asked.id, miss(true_ticks(desk, asked.id, page)) or "new", page=page)
        tasks += len(questions)
    return tasks


def groups_desk(folder, crops, **options):
    return Desk(folder, crops, **{"strategy": Plan().strategy, "review_share": 0, "round_share": 0.3, **options})


@pytest.mark.parametrize("pages_read", [1, 2])
def test_a_pool_is_labelled_whole_in_far_fewer_tasks_than_it_has_crops(tmp_path, pages_read):
    desk = groups_desk(tmp_path, 200)
    assert label_to_the_stop(desk, page=pages_read) < 100
    assert pairwise_accuracy(np.array(desk.identities()), np.arange(200) // 4) == (1, 1)
    assert "too little to pay" in desk.workspace.state.stopped


def test_tracks_are_joined_whole_and_in_fewer_tasks_than_their_crops_would_take(tmp_path):
    tracks, crops = (groups_desk(tmp_path / str(length), 200, track_length=length) for length in (2, 1))
    assert label_to_the_stop(tracks) < label_to_the_stop(crops)
    assert pairwise_accuracy(np.array(tracks.identities()), np.arange(200) // 4) == (1, 1)


@settings(max_examples=8)
@given(st.integers(1, 14), st.booleans())
def test_any_small_pool_comes_to_a_stop_with_every_crop_answered(crops, ticks_nothing):
    with tempfile.TemporaryDirectory() as folder:
        desk = groups_desk(Path(folder), crops, together=[(0, 1)][: crops - 1])
        label_to_the_stop(desk, lambda ticks: [] if ticks_nothing else ticks)
        assert desk.workspace.labels().answered.all()
        assert crops == 1 or desk.identities()[0] != desk.identities()[1] or desk.identities()[0] == -1


def test_a_pool_of_unusable_crops_comes_to_a_stop(tmp_path):
    desk = groups_desk(tmp_path, 3)
    desk.label(*((crop, "unusable") for crop in range(3)))
    assert (next_questions(desk), desk.workspace.state.quality.recall.value) == ([], 1)


def test_questions_in_the_queue_share_no_crop(tmp_path):
    desk = groups_desk(tmp_path, 200)
    next_questions(desk, at_least=60)
    queue = [asked.question for asked in desk.workspace.questions.in_state(State.OPEN)]
    assert len(queue) > 15
    assert max(Counter(subject for question in queue for subject in (question.anchor, *question.cards)).values()) == 1


def test_an_emptied_project_is_filled_again_though_nothing_was_left_to_propose(tmp_path):
    desk = groups_desk(tmp_path, 24)
    queue = next_questions(desk, at_least=60)
    assert next_questions(desk) == []
    for asked in queue:
        desk.workspace.questions.set_task(asked.id, None)
    assert next_questions(desk)


def test_a_budget_limits_the_crops_that_get_a_label(tmp_path):
    desk = groups_desk(tmp_path, 200, budget=0.3)
    label_to_the_stop(desk)
    assert (desk.workspace.labels().answered.sum(), desk.workspace.state.stopped) == (60, "the budget is spent")


def test_a_match_that_was_missed_is_asked_again(tmp_path):
    desk, missed = groups_desk(tmp_path, 120), []

    def miss_once(ticks):
        if len(ticks) > 1 and not missed:
            missed.append(ticks.pop())
        return ticks

    label_to_the_stop(desk, miss_once)
    assert missed
    assert pairwise_accuracy(np.array(desk.identities()), np.arange(120) // 4) == (1, 1)


@pytest.mark.parametrize(("second_answer", "identities"), [("id:1", {1}), ("new", {1, 2})])
def test_one_unlikely_tick_does_not_join_two_large_identities(tmp_path, second_answer, identities):
    desk = groups_desk(tmp_path, 8)
    desk.label((0, "new"), (4, "new"), *((crop, f"id:{crop // 4 + 1}") for crop in (1, 2, 3, 5, 6, 7)))
    desk.say(
        desk.ask(Question(Subject.identity(2), (Subject.identity(1),), (Odds(0.05, False, False, (0,) * 17),))), "id:1"
    )
    assert set(desk.identities()) == {1, 2}
    [again] = next_questions(desk)
    assert again.kind is Kind.FIRST
    desk.say(again.id, "new" if second_answer == "new" else value_of(again.question.cards[0]))
    assert (set(desk.identities()), next_questions(desk)) == (identities, [])


@pytest.mark.parametrize(("strategy", "identities"), [("ahsm-groups", 2), ("ahsm-plus", 1)])
def test_a_stray_tick_in_a_review_waits_for_a_second_if_the_strategy_will_ask_for_one(tmp_path, strategy, identities):
    desk = groups_desk(tmp_path, 8, strategy=strategy)
    desk.label((0, "new"), *((crop, "id:1") for crop in (1, 2, 3)))
    desk.say(desk.ask(Question(Subject.crop(4), tuple(map(Subject.crop, (5, 6, 7))))), ["crop:5", "crop:6", "crop:7"])
    desk.say(desk.ask(0, Kind.REVIEW), ["id:1", "id:2"])
    assert len(set(desk.identities())) == identities
    assert len(next_questions(desk)) == identities - 1


def test_a_pair_that_other_answers_keep_apart_is_not_asked_for_ever(tmp_path, monkeypatch):
    desk = groups_desk(tmp_path, 8)
    desk.label((0, "new"), (4, "new"), *((crop, f"id:{crop // 4 + 1}") for crop in (1, 2, 3, 5, 6, 7)))
    monkeypatch.setattr(recording, "risky_ticks", lambda _, ticks: list(ticks))
    monkeypatch.setattr(ahsm_groups, "_LEAST_YIELDS", (0, 0))
    desk.say(
        desk.ask(Question(Subject.identity(2), (Subject.identity(1),), (Odds(0.05, False, False, (0,) * 17),))), "id:1"
    )
    repeats = 0
    while repeats < 9 and (again := next_questions(desk)):
        desk.say(again[0].id, value_of(again[0].question.cards[0]))
        repeats += 1
    assert 1 < repeats < 4


def test_the_estimates_follow_the_truth_and_a_target_recall_stops_the_rounds(tmp_path):
    whole, enough = (groups_desk(tmp_path / str(n), 200, review_share=0.15, target_recall=n) for n in (None, 0.3))
    assert label_to_the_stop(enough) < label_to_the_stop(whole)
    assert enough.workspace.state.stopped == "the target recall is reached"
    for desk in (whole, enough):
        quality = desk.workspace.state.quality
        precision, recall = pairwise_accuracy(np.array(desk.identities()), np.arange(200) // 4)
        assert quality.precision.low <= precision <= quality.precision.high
        assert quality.recall.value == pytest.approx(recall, abs=0.15)
    assert (whole.workspace.state.quality.least_tasks_left, enough.workspace.state.quality.least_tasks_left > 0) == (
        0,
        True,
    )


@pytest.mark.parametrize(("second_look", "is_lowered"), [("id:1", False), ("new", True)])
def test_a_spot_check_fails_only_if_a_second_look_agrees(tmp_path, second_look, is_lowered):
    desk = groups_desk(tmp_path, 8)
    desk.label((0, "new"), (1, "id:1"), (2, "id:1"))
    desk.say(desk.ask(2, Kind.SPOT_CHECK), "new")
    rounds = Rounds(desk.session, Retraining(desk.session, Settings()))
    rounds.estimate()
    assert desk.workspace.state.quality.precision is None
    FollowUps(desk.session).plan()
    [again] = [asked for asked in desk.push() if asked.kind is Kind.SPOT_CHECK]
    desk.say(again.id, second_look)
    rounds.estimate()
    assert (desk.workspace.state.quality.precision.value < 0.95) == is_lowered


def test_people_who_are_known_from_one_camera_alone_are_not_taken_for_whole(tmp_path):
    """Nothing in these features links the two cameras."""
    desk = groups_desk(tmp_path, 200)
    desk.workspace.database.rows("UPDATE crops SET camera = id / 4 % 2")
    label_to_the_stop(desk)
    assert desk.workspace.state.quality.recall.value < 0.55


def test_only_a_very_likely_crop_is_pre_ticked(tmp_path):
    desk = groups_desk(tmp_path, 8)
    desk.label((7, "new"))
    cards = Subject.crop(1), Subject.identity(1), Subject.crop(2)
    odds = tuple(Odds(chance, False, False, ()) for chance in (0.99, 0.99, 0.9))
    assert desk.shown(desk.ask(Question(Subject.crop(0), cards, odds))).ticked == cards[:1]


def two_pages_of_crops(chance):
    return Question(Subject.crop(0), tuple(map(Subject.crop, range(4, 24))), (Odds(chance, False, False, ()),) * 20)


def test_nothing_is_pre_ticked_on_the_second_page(tmp_path):
    desk = groups_desk(tmp_path, 24)
    assert desk.shown(desk.ask(two_pages_of_crops(0.99))).ticked == tuple(map(Subject.crop, range(4, 14)))


@pytest.mark.parametrize(("page", "cards_read"), [(1, 10), (2, 20)])
def test_a_second_page_counts_as_asked_only_if_it_was_opened(tmp_path, page, cards_read):
    desk, question = groups_desk(tmp_path, 24), two_pages_of_crops(0.5)
    desk.say(desk.ask(question), "new", page=page)
    with desk.session.current() as loop:
        [read] = Groups(loop.labels, loop.index, loop.cameras).as_read([question])
    assert read.cards == question.cards[:cards_read]
