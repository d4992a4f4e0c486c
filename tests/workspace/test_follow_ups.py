"""Which questions the answers call for. tests/live shows that they reach the right people."""

import pytest

from ml_backend.core.arrays import NOBODY
from ml_backend.core.questions.question import Question
from ml_backend.curation import statistics
from ml_backend.curation.corrections import Corrector
from ml_backend.labelling.follow_ups import FollowUps
from ml_backend.labelling.recording import record_deletion
from ml_backend.workspace.questions import Kind
from tests.support.desk import Desk


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path, twice_share=0)


def follow_up(desk):
    FollowUps(desk.session).plan()
    return desk.push()


def test_not_sure_is_asked_again_up_to_a_limit(desk):
    desk.label((0, "unsure"))
    for annotator in (2, 3, 4):
        [again] = follow_up(desk)
        assert (again.crop, again.kind, follow_up(desk)) == (0, Kind.SETTLE, [])
        desk.say(again.id, "unsure", annotator)
    assert (follow_up(desk), desk.workspace.labels().unsettled) == ([], {0})


def test_a_disagreement_stays_out_of_training_until_a_third_answer(tmp_path):
    desk = Desk(tmp_path, twice_share=1)
    desk.label((0, "new"), (1, "id:1"), (4, "new"))
    assert follow_up(desk) == []
    desk.say(desk.ask(5), "id:2", by=2)
    twice = {question.crop: question.id for question in follow_up(desk)}
    assert sorted(twice) == [0, 1, 4, 5]
    desk.say(twice[0], "id:1", by=2)
    desk.say(twice[1], "id:2", by=2)
    with desk.session.current() as loop:
        # Its neighbours would spread their label to it.
        assert loop.training_labels()[:3].tolist() == [1, NOBODY, 1]
        agreement = statistics.agreement(loop.labels, statistics.sampled_crops(desk.workspace))
    assert agreement == {1: statistics.Share(1, 2), 2: statistics.Share(1, 2)}
    [third] = follow_up(desk)
    desk.say(third.id, "id:1", by=3)
    assert (desk.identities()[:2], follow_up(desk)) == ([1, 1], [])


def test_the_share_that_is_asked_twice_is_the_one_set(tmp_path):
    desk = Desk(tmp_path, crops=200, twice_share=0.1)
    for crop in range(200):
        desk.say(desk.ask(crop), "unusable", by=crop % 2 + 1)
    assert len(follow_up(desk)) in (19, 20, 21)


def test_a_crop_that_is_asked_again_is_not_on_its_own_card_and_new_person_agrees(desk):
    desk.label((0, "new"), (1, "id:1"), (4, "new"))
    with desk.session.current() as loop:
        assert loop.gallery.thumbnails(1, 0) == [1]
        assert loop.recommend(4).ranking.identities.tolist() == [1]
    desk.say(desk.ask(4, Kind.TWICE), "new", by=2)
    assert desk.identities()[4] == 2


def test_two_who_create_one_person_at_the_same_moment_get_a_merge_question(desk):
    desk.label((4, "new"))
    first, second = desk.ask(0), desk.ask(1)
    desk.say(first, "new", by=2)
    desk.push()
    desk.say(second, "new", by=3)
    [clash] = follow_up(desk)
    assert (clash.kind, clash.question) == (Kind.CLASH, Question.about_identities(3, 2))
    desk.say(clash.id, "id:2")
    assert desk.identities()[:2] == [2, 2]


def test_a_colleagues_person_who_had_a_card_raises_no_question(desk):
    desk.label((0, "new"))
    desk.say(desk.ask(1), "new", by=2)
    assert follow_up(desk) == []


def test_later_answers_stay_together_when_the_first_is_edited_or_deleted(desk):
    _, founding, _, _ = desk.label((0, "new"), (1, "new"), (2, "id:2"), (3, "id:2"))
    edit = desk.say(founding, "id:1")
    assert desk.identities()[:4] == [1, 1, 2, 2]
    [question] = follow_up(desk)
    assert (question.question, follow_up(desk)) == (Question.about_identities(2, 1), [])
    desk.say(question.id, "unsure")
    [again] = follow_up(desk)
    desk.say(again.id, "id:1", by=2)
    record_deletion(desk.workspace, founding, edit.id)
    assert (desk.identities()[:4], follow_up(desk)) == ([1, NOBODY, 1, 1], [])


def test_a_contradiction_about_a_merge_goes_to_a_third(desk):
    desk.label((0, "new"), (1, "new"), (4, "new"))
    first, second = (
        desk.ask(Question.about_identities(2, 1, 3), Kind.REVIEW),
        desk.ask(Question.about_identities(2, 1), Kind.CLASH),
    )
    desk.say(first, "new")
    desk.say(second, "id:1", by=2)
    [third] = follow_up(desk)
    assert (desk.identities()[:2], desk.history()) == ([1, 2], [])
    assert (third.kind, FollowUps(desk.session).not_for(third)) == (Kind.CONTRADICTION, {2})
    desk.say(third.id, "id:1", by=3)
    assert (desk.identities()[:2], follow_up(desk)) == ([1, 1], [])


@pytest.mark.parametrize(("decided", "identities"), [("id:1", [1, 1, 1]), ("new", [1, 2, NOBODY])])
def test_ticking_two_people_who_were_told_apart_asks_about_them_and_then_about_the_crop(desk, decided, identities):
    for crop in (0, 1):
        desk.say(desk.ask(crop), "new")
    desk.say(desk.ask(2), ["id:1", "id:2"])
    [again] = follow_up(desk)
    assert (desk.identities()[:3], again.question) == ([1, 2, NOBODY], Question.about_identities(2, 1))
    # Someone who works alone must be able to answer it.
    assert FollowUps(desk.session).not_for(again) == set()
    desk.say(again.id, decided)
    assert desk.identities()[:3] == identities
    for asked in follow_up(desk):
        desk.say(asked.id, "id:2")
    assert (desk.identities()[2], follow_up(desk)) == (identities[1], [])


def test_two_tracks_in_one_frame_stay_two_people_whatever_is_answered(tmp_path):
    desk = Desk(tmp_path, together=[(0, 1)])
    desk.label((0, "new"), (2, "new"), (3, "new"))
    merge = desk.ask(Question.about_identities(2, 1), Kind.REVIEW)
    desk.label((1, "id:2"))
    desk.say(merge, "id:1")
    desk.say(desk.ask(1, Kind.REVIEW), "id:1", version="unseen")
    assert desk.identities()[0] == 1 != desk.identities()[1]


def test_what_the_lead_settles_is_withdrawn_unless_it_is_on_someones_screen(desk):
    desk.label((0, "new"), (1, "new"), (2, "unsure"), (3, "unsure"))
    settling, held = follow_up(desk)
    desk.workspace.questions.mark_served(held.id, None)
    merging = desk.ask(Question.about_identities(2, 1), Kind.REVIEW)
    assert FollowUps(desk.session).moot_tasks() == []
    Corrector(desk.session, "lead").merge(1, 2)
    Corrector(desk.session, "lead").move([2, 3], "1")
    assert [question.id for question in FollowUps(desk.session).moot_tasks()] == [settling.id, merging]
    desk.say(held.id, "new", by=2, was_cancelled=True)
    assert len(FollowUps(desk.session).moot_tasks()) == 3
