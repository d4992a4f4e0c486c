"""What stored annotations say."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml_backend.core.questions.question import Answer, Reply, Subject, Verdict
from ml_backend.labelstudio.annotations import Annotation

THREE, FIVE, CROP = Subject.identity(3), Subject.identity(5), Subject.crop(0)


def item(control, value, origin="manual"):
    return {"from_name": control, "to_name": "query", "value": value, "origin": origin}


def chosen(control, *values, origin="manual"):
    return item(control, {"choices": list(values)}, origin)


def typed(number):
    return item("number", {"number": number})


def receipt(*texts):
    return item("receipt", {"text": list(texts) or ["abc|id:3 id:5 crop:0"]})


def read(*items, **fields):
    stored = {"id": 7, "updated_at": "2026-01-01T00:00:00Z", "was_cancelled": False, "result": list(items)}
    return Annotation.model_validate(stored | fields).answer()


@pytest.mark.parametrize(
    ("items", "verdict", "ticks"),
    [
        ([chosen("answer", "id:3", "id:5", "crop:0")], Verdict.TICKED, (THREE, FIVE, CROP)),
        ([], Verdict.NONE, ()),
        ([chosen("answer", "new")], Verdict.NONE, ()),
        ([chosen("answer", "id:3"), chosen("instead", "ticks")], Verdict.TICKED, (THREE,)),
        ([chosen("answer", "id:3"), chosen("instead", "new")], Verdict.NONE, ()),
        ([chosen("answer", "id:3"), chosen("instead", "unsure")], Verdict.UNSURE, ()),
        ([chosen("answer", "id:3"), chosen("instead", "unusable")], Verdict.UNUSABLE, ()),
        ([chosen("answer", "id:3"), chosen("instead", "new"), typed(99)], Verdict.TICKED, (Subject.identity(99),)),
        ([chosen("answer", "id:3"), typed(0)], Verdict.TICKED, (THREE,)),
        # Left over from a draft, a pre-fill or an answer of an earlier version.
        ([chosen("answer", "id:3", "id:99")], Verdict.TICKED, (THREE,)),
        ([chosen("answer", "id:99"), chosen("suggested", "id:3")], Verdict.NONE, ()),
        ([chosen("answer", "unsure")], Verdict.UNSURE, ()),
        ([chosen("answer", "id:3", "unsure")], Verdict.TICKED, (THREE,)),
    ],
)
def test_an_answer_is_what_the_screen_said_that_submit_would_send(items, verdict, ticks):
    assert read(*items, receipt()).reply == Reply(verdict, ticks, "abc")


@pytest.mark.parametrize(
    ("items", "verdict", "ticks"),
    [
        ([chosen("answer", "id:3")], Verdict.TICKED, (THREE,)),
        ([chosen("answer", "same:3")], Verdict.TICKED, (THREE,)),
        ([chosen("answer", "new")], Verdict.NONE, ()),
        ([chosen("answer", "different")], Verdict.NONE, ()),
        ([chosen("answer", "unusable")], Verdict.UNUSABLE, ()),
        ([chosen("answer", "other"), typed(5.0)], Verdict.TICKED, (FIVE,)),
        ([chosen("answer", "id:3"), typed(5), chosen("suggested", "new")], Verdict.TICKED, (THREE,)),
        ([chosen("suggested", "id:5")], Verdict.TICKED, (FIVE,)),
        ([chosen("answer"), chosen("suggested", "unsure")], Verdict.UNSURE, ()),
    ],
)
def test_scripts_and_the_screen_of_format_1_keep_their_meaning(items, verdict, ticks):
    assert read(*items).reply == Reply(verdict, ticks)


@pytest.mark.parametrize(
    "items",
    [
        [],
        [chosen("page", "p2")],
        [chosen("answer", "id:3", "new")],
        [chosen("answer", "unsure", "unusable")],
        [chosen("answer", "id:3"), chosen("answer", "id:5")],
        [chosen("answer", "id:0")],
        [chosen("answer", "id:" + "9" * 30)],
        [chosen("answer", "other")],
        [item("answer", {"choices": "id:3"}), chosen("suggested", "id:5")],
        [chosen("instead", "new", "unsure"), receipt()],
        [chosen("answer", "id:3"), receipt("\ud800|id:3")],
        *([typed(number), receipt()] for number in (-3, 1.5, 1e300, math.inf, math.nan, True, "3")),
    ],
)
def test_an_unreadable_or_contradictory_result_is_void(items):
    assert read(*items).reply.verdict is Verdict.VOID


def test_the_last_update_names_the_version():
    reply = read(chosen("answer", "id:5"), receipt("first|id:3", "second|id:5")).reply
    assert reply == Reply(Verdict.TICKED, (FIVE,), "second")


def test_only_pages_that_were_on_screen_are_claimed():
    assert read(chosen("page", "p3"), receipt()).reply.pages == {1, 3}
    assert read(chosen("page", "p3"), typed(4), receipt()).reply.pages == {1}


def test_an_edit_is_credited_to_its_editor_and_a_skip_to_whoever_skipped():
    people = {"completed_by": {"id": 1}, "updated_by": 2, "lead_time": 1.5}
    assert read(chosen("answer", "id:3"), **people) == Answer(7, Reply(Verdict.TICKED, (THREE,)), 2, 1767225600, 1.5)
    assert read(chosen("answer", "id:3"), completed_by=1).annotator == 1
    skip = read(chosen("answer", "id:3", origin="prediction"), was_cancelled=True, **people)
    assert skip == Answer(7, Reply(Verdict.SKIPPED), 1, 1767225600, 1.5)


def test_a_copied_prediction_is_void_until_a_person_saves_it():
    prefill = chosen("answer", "id:3", origin="prediction")
    assert read(prefill, parent_prediction=4).reply.verdict is Verdict.VOID
    assert read(prefill, parent_prediction=4, lead_time=2).reply.verdict is Verdict.TICKED


def test_a_prefill_is_untouched_only_if_it_is_the_answer():
    prefill = chosen("answer", "id:3", origin="prediction")
    assert read(prefill, chosen("page", "p2"), receipt()).untouched
    assert read(chosen("answer", "new", origin="prediction"), receipt()).untouched
    assert not read(chosen("answer", "id:3", origin="prediction-changed"), receipt()).untouched
    assert not read(prefill, chosen("instead", "unsure"), receipt()).untouched
    assert not read(prefill, typed(5), receipt()).untouched
    assert not read(prefill, receipt("abc|id:5")).untouched


@pytest.mark.parametrize("lead_time", [-1, math.inf, math.nan])
def test_an_impossible_time_is_left_out(lead_time):
    assert read(chosen("answer", "new"), lead_time=lead_time).seconds is None


LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "id:3", "other", "p2", "a|"])
FIELDS = st.sampled_from(["choices", "text", "number"])
JUNK = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner), max_leaves=4)
CONTROLS = st.sampled_from(["answer", "instead", "number", "page", "receipt", "suggested"])


@given(JUNK | st.lists(st.builds(item, CONTROLS, JUNK) | JUNK))
def test_any_stored_result_gives_an_answer_with_ticks_only_if_it_is_ticked(result):
    reply = read(result=result).reply
    assert bool(reply.ticks) == (reply.verdict is Verdict.TICKED)
