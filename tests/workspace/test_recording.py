"""From annotations to the log. tests/live shows that Label Studio really sends these shapes."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml_backend.core.arrays import NOBODY
from ml_backend.labelling.recording import record_deletion
from tests.support.api import choice, typed
from tests.support.desk import Desk, annotation


@pytest.fixture
def desk(tmp_path):
    desk = Desk(tmp_path, crops=3)
    for crop in range(3):
        desk.ask(crop)
    return desk


@pytest.mark.parametrize(
    ("given", "reading"),
    [
        (annotation(choice("p2", "page"), typed(9), choice("id:4"), choice("new", "suggested")), ("person", 4)),
        (annotation(choice("id:4", "suggested")), ("person", 4)),
        (annotation(choice("new")), ("person", NOBODY)),
        (annotation(choice("other"), typed(9)), ("person", 9)),
        (annotation(choice("same:7")), ("same", 7)),
        (annotation(choice("different")), ("different", NOBODY)),
        (annotation(choice("unusable")), ("unusable", NOBODY)),
        (annotation(choice("unsure")), ("unsure", NOBODY)),
        (annotation(choice("id:4"), was_cancelled=True), ("skipped", NOBODY)),
        (annotation(choice("id:4"), parent_prediction=3), ("void", NOBODY)),
        (annotation(choice("id:4"), parent_prediction=3, updated_by=1), ("person", 4)),
        (annotation(choice("other"), choice("id:4", "suggested")), ("void", NOBODY)),
        (annotation(choice("other"), typed(-1)), ("void", NOBODY)),
        (annotation(choice("other"), typed(1.5)), ("void", NOBODY)),
        (annotation(choice("id:" + "9" * 30)), ("void", NOBODY)),
        (annotation(), ("void", NOBODY)),
    ],
)
def test_what_an_annotation_says(given, reading):
    assert given.reading() == reading


JSON = st.recursive(
    st.none() | st.floats() | st.integers() | st.sampled_from(["answer", "number", "other", "suggested"]),
    lambda inner: (
        st.lists(inner) | st.dictionaries(st.sampled_from(["from_name", "value", "choices", "number"]), inner)
    ),
)


@given(JSON)
def test_nonsense_is_no_answer(result):
    assert annotation(result=result).reading() == ("void", NOBODY)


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
