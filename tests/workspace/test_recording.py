"""From annotations to the log. tests/live shows that Label Studio really sends these shapes."""

import itertools

import pytest

from ml_backend.core.arrays import NOBODY
from ml_backend.core.questions.question import Question, Subject
from ml_backend.curation import statistics
from ml_backend.labelling.recording import record_deletion
from ml_backend.workspace.questions import Kind
from tests.support.api import choice, typed
from tests.support.desk import Desk, annotation


@pytest.fixture
def desk(tmp_path):
    desk = Desk(tmp_path, crops=3)
    for crop in range(3):
        desk.ask(crop)
    return desk


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_the_last_edit_holds_in_whatever_order_and_however_often_it_arrives(desk, order):
    edits = [annotation(choice(value), at=at) for at, value in enumerate(["unsure", "unusable", "new"], 1)]
    for number in order * 2:
        desk.record(1, edits[number])
    assert desk.identities() == [1, NOBODY, NOBODY]
    assert desk.workspace.log.standing_answers() == 1


def test_saving_a_new_person_again_makes_no_second_identity(desk):
    desk.record(1, annotation(choice("new")))
    desk.record(2, annotation(choice("id:1"), number=2))
    desk.record(1, annotation(choice("new"), at=2))
    assert desk.identities() == [1, 1, NOBODY]


def test_a_deleted_identitys_number_is_never_given_to_someone_else(desk):
    desk.record(1, annotation(choice("new")))
    record_deletion(desk.workspace, 1, 1)
    desk.record(2, annotation(choice("new"), number=2))
    assert desk.identities() == [NOBODY, 2, NOBODY]
    assert desk.workspace.questions.get(1).state == "open"


def test_a_number_that_nobody_has_sends_the_crop_back_to_the_pool(desk):
    desk.record(1, annotation(choice("other"), typed(1)))
    desk.record(2, annotation(choice("new"), number=2))
    assert desk.identities() == [NOBODY, 1, NOBODY]
    assert desk.workspace.questions.get(1).state == "returned"


def test_after_a_restore_a_match_holds_although_its_founder_was_edited_away(tmp_path):
    desk = Desk(tmp_path)
    [founder] = desk.label((0, "new"))
    desk.say(founder, "unusable")
    desk.workspace.paths.private("restored").write_text("0")
    desk.label((1, "id:1"))
    assert desk.identities()[:2] == [-1, 1]


def test_a_number_whose_crops_are_all_gone_counts_only_where_it_had_a_card(desk):
    desk.record(1, annotation(choice("new")))
    desk.rewrite(3)
    record_deletion(desk.workspace, 1, 1)
    for question in (2, 3):
        desk.say(question, "id:1")
    assert desk.identities() == [NOBODY, NOBODY, 1]


@pytest.fixture
def crowd(tmp_path):
    """Identities 1 to 30 are known."""
    desk = Desk(tmp_path, crops=124)
    desk.label(*((crop, "new") for crop in range(0, 120, 4)))
    return desk


def rejected(desk):
    facts = desk.workspace.log.since(0)[-1].facts
    return [other for fact in facts if fact.relation == "different" for other in fact.others]


def on_page(shown, *pages):
    return [card.subject.number for page in pages for card in shown.page(page)]


@pytest.mark.parametrize(("page", "opened"), [(1, [1]), (3, [1, 3])])
def test_only_cards_on_pages_that_were_opened_are_logged_as_rejected(crowd, page, opened):
    question = crowd.ask(120)
    crowd.say(question, "new", page=page)
    assert rejected(crowd) == on_page(crowd.shown(question), *opened)


def test_a_person_given_by_number_rejects_no_page_before_theirs(crowd):
    question = crowd.ask(120)
    crowd.record(question, annotation(choice("other"), typed(on_page(crowd.shown(question), 3)[0])))
    assert rejected(crowd) == on_page(crowd.shown(question), 1)


@pytest.mark.parametrize("is_named", [True, False])
def test_an_answer_is_about_the_version_that_was_seen_and_not_the_latest(crowd, is_named):
    question = crowd.ask(120)
    seen = crowd.shown(question)
    crowd.workspace.questions.mark_served(question, seen.version)
    crowd.label((121, "new"))
    latest = on_page(crowd.rewrite(question), 1)
    assert latest[0] == 31
    crowd.say(question, "new", version=seen.version) if is_named else crowd.record(question, annotation(choice("new")))
    assert rejected(crowd) == [number for number in on_page(seen, 1) if is_named or number in latest]


def test_ticking_several_cards_says_that_they_are_all_one_person(crowd):
    crowd.say(crowd.ask(1), ["id:7", "id:1"])
    question = Question(Subject.crop(120), tuple(map(Subject.crop, (121, 122, 2))))
    crowd.say(crowd.ask(question), ["crop:121", "crop:122"])
    identities = crowd.identities()
    assert [identities[crop] for crop in (0, 1, 24, 120, 121, 122, 2)] == [1, 1, 1, 31, 31, 31, NOBODY]


@pytest.mark.parametrize("kind", [Kind.REVIEW, Kind.REQUESTED, Kind.TWICE])
@pytest.mark.parametrize("by", [1, 2])
def test_not_sure_about_a_labelled_crop_leaves_its_label(crowd, kind, by):
    crowd.say(crowd.ask(4, kind), "unsure", by)
    assert (crowd.identities()[4], crowd.workspace.labels().unsettled) == (2, set())


def test_an_edit_is_credited_to_the_colleague_who_made_it(desk):
    desk.record(1, annotation(choice("new"), completed_by=1, updated_by=1))
    desk.record(1, annotation(choice("unusable"), at=2, completed_by=1, updated_by=2))
    assert [(each.name, each.answers) for each in statistics.annotator_figures(desk.workspace, {})] == [
        ("annotator 2", 1)
    ]
    assert [claim.voter for claim in desk.workspace.labels().said_of(0)] == [2]


def test_a_listing_overrides_only_what_is_older_than_itself(desk):
    desk.record(1, annotation(choice("new")))
    assert not record_deletion(desk.workspace, 1, 1, listed_at=0)
    assert record_deletion(desk.workspace, 1, 1, listed_at=1)
    assert not desk.record(1, annotation(choice("new"), at=2))
    assert not desk.record(1, annotation(choice("new")), listed_at=1)
    assert desk.record(1, annotation(choice("new")), listed_at=2)


def test_new_person_after_a_deletion_is_not_the_person_that_the_crop_once_was(desk):
    desk.record(1, annotation(choice("new")))
    desk.record(2, annotation(choice("id:1"), number=2))
    record_deletion(desk.workspace, 1, 1)
    desk.record(1, annotation(choice("new"), number=3))
    assert desk.identities() == [2, 1, NOBODY]
