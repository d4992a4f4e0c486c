"""Merge, split, move, name and undo, by command and in any order."""

import json
import tempfile
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml_backend.core.arrays import NOBODY
from ml_backend.core.questions.question import Question, Subject
from ml_backend.curation.corrections import Corrector
from ml_backend.errors import ReidError
from ml_backend.labelling.recording import record_deletion
from ml_backend.labelling.session import Session
from ml_backend.labelstudio.tasks import value_of
from ml_backend.workspace.questions import Kind
from ml_backend.workspace.workspace import Workspace
from tests.support.command import Reid
from tests.support.desk import Desk
from tests.support.rules import broken_rules


@pytest.fixture
def desk(tmp_path):
    desk = Desk(tmp_path, crops=6)
    desk.label((0, "new"), (1, "id:1"), (2, "new"), (3, "id:2"), (4, "new"))
    return desk


@pytest.fixture
def reid(desk):
    return Reid(desk.workspace.paths.root)


def test_each_correction_takes_effect_is_logged_and_can_be_undone(desk, reid):
    steps = [
        (("merge", 2, 1), [1, 1, 1, 1, 3, NOBODY]),
        (("split", 2, 1, reid.workspace / "2"), [1, 4, 4, 1, 3, NOBODY]),
        (("move", 0, 5, "--to", 3), [3, 4, 4, 1, 3, 3]),
        (("move", 4, "--to", "unusable"), [3, 4, 4, 1, NOBODY, 3]),
        (("move", 5, "--to", "new"), [3, 4, 4, 1, NOBODY, 5]),
        (("name", 2, " Red  coat "), [3, 4, 4, 1, NOBODY, 5]),
    ]
    states = [desk.identities()]
    for command, identities in steps:
        reid(*command, "--by", "lead")
        assert desk.identities() == identities
        states.append(identities)
    assert desk.workspace.labels().names == {1: "Red coat"}
    for identities in reversed(states[:-1]):
        reid("undo", "--by", "deputy")
        assert desk.identities() == identities
    assert desk.workspace.labels().names == {}
    assert "no correction to undo" in reid.refusal("undo")

    changes = json.loads(reid("history", "--json"))["changes"][::-1]
    assert [change["summary"] for change in changes] == [
        "Merged #2 into #1",
        "Split 2 crops off #1 as #4",
        "Moved 2 crops to #3",
        "Marked crop 4 as unusable",
        "Moved crop 5 to #5",
        "Named #1 “Red coat”",
    ]
    assert {(change["author"], change["undone_by"]) for change in changes} == {("lead", "deputy")}
    assert datetime.now(UTC) - datetime.fromisoformat(changes[0]["at"]) < timedelta(hours=1)


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (("merge", 1, 1), "one identity already"),
        (("merge", 1, 10**30), "no identity #1000"),
        (("split", 1, 2), "Crop 2 is not in #1"),
        (("split", 1, 0, 1), "Leave at least one"),
        (("move", 99, "--to", 1), "no crop 99"),
        (("move", "elsewhere.jpg", "--to", 1), "No crop came from elsewhere.jpg"),
        (("move", 0, 1, "--to", "someone"), "an identity's number"),
        (("name", 1, "x" * 81), "up to 80 characters"),
        (("name", 1, "a\x1b[2J"), "control characters"),
        (("undo", 1), "no change 1"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(desk, reid, command, reason):
    assert reason in reid.refusal(*command)
    assert desk.workspace.log.last_seq() == 5


def test_an_answer_that_names_a_merged_number_lands_in_the_merged_identity_and_leaves_with_it(desk, reid):
    reid("merge", 1, 2)
    desk.label((5, "id:2"))
    assert desk.identities() == [1, 1, 1, 1, 3, 1]
    reid("undo")
    assert desk.identities() == [1, 1, 2, 2, 3, 2]


def test_an_annotators_merge_can_be_edited_or_overruled(desk, reid):
    question = desk.ask(Question.about_identities(3, 1, 2), Kind.REVIEW)
    desk.say(question, "id:2")
    assert desk.identities()[4] == 2
    desk.say(question, "new")
    assert (desk.identities()[4], desk.workspace.labels().merges.apart()) == (3, {(1, 3), (2, 3)})
    desk.say(question, "id:1")
    assert (desk.identities()[4], desk.workspace.labels().merges.apart()) == (1, {(1, 2)})
    [change] = [change for change in desk.history() if change.can_be_undone]
    reid("undo", change.number)
    desk.say(question, "id:1")
    assert desk.identities()[4] == 3
    assert "undone already" in reid.refusal("undo", change.number)


def test_an_answer_that_the_screen_cannot_give_counts_for_nothing(desk):
    for value in ("id:9", "crop:5", "unusable"):
        desk.say(desk.ask(Question.about_identities(3, 1), Kind.REVIEW), value)
    for value in ("id:9", "crop:0", ["id:1", "unsure"]):
        desk.say(desk.ask(5), value)
    assert (desk.identities(), desk.workspace.log.standing_answers()) == ([1, 1, 2, 2, 3, NOBODY], 5)


@pytest.mark.parametrize("by_the_lead", [True, False])
def test_a_merge_keeps_both_names_until_it_is_named_again_or_undone(desk, reid, by_the_lead):
    reid("name", 1, "Ann")
    reid("name", 2, "Red coat")
    reid("merge", 1, 2) if by_the_lead else desk.say(desk.ask(Question.about_identities(2, 1)), "id:1")
    merge = desk.workspace.log.last_seq()
    assert desk.workspace.labels().names == {1: "Ann / Red coat"}
    reid("name", 2, "Ann Lee")
    assert desk.workspace.labels().names == {1: "Ann Lee"}
    reid("undo", merge)
    assert desk.workspace.labels().names == {1: "Ann Lee", 2: "Red coat"}


def test_a_merge_keeps_the_names_that_an_import_gave(drawn, tmp_path):
    reid = Reid(tmp_path)
    reid("import", drawn)
    names = {row["identity"]: row["name"] for row in reid.exported()}
    reid("merge", 1, 2)
    assert {row["name"] for row in reid.exported() if row["identity"] == "1"} == {f"{names['1']} / {names['2']}"}


def test_the_lead_can_keep_two_identities_apart(desk, reid):
    question = desk.ask(Question.about_identities(2, 1), Kind.CONTRADICTION)
    assert "Kept #2 apart from #1" in reid("keep-apart", 1, 2)
    desk.say(question, "id:1")
    assert desk.identities()[:4] == [1, 1, 2, 2]
    reid("undo")
    assert desk.identities()[:4] == [1, 1, 1, 1]


def test_the_leads_word_holds_against_a_late_same_under_another_number(desk, reid):
    late = desk.ask(Question.about_identities(3, 1), Kind.REVIEW)
    desk.say(desk.ask(Question.about_identities(3, 2), Kind.REVIEW), "id:2")
    reid("undo", desk.workspace.log.last_seq())
    reid("merge", 1, 2)
    desk.say(late, "id:1")
    assert desk.identities()[:5] == [1, 1, 1, 1, 3]


def test_undoing_a_merge_parts_them_though_an_annotator_said_the_same(desk, reid):
    question = desk.ask(Question.about_identities(2, 1), Kind.REVIEW)
    reid("merge", 1, 2)
    desk.say(question, "id:1")
    reid("undo")
    assert (desk.identities()[:4], len(desk.history())) == ([1, 1, 2, 2], 1)


def test_the_lead_can_side_with_a_new_person_who_has_no_other_crop(desk, reid):
    desk.say(desk.ask(4, Kind.TWICE), "id:1", by=2)
    reid("move", 4, "--to", 3)
    assert desk.identities()[4] == 3


def test_saving_an_unchanged_answer_again_changes_nothing(desk):
    twice = desk.ask(4, Kind.TWICE)
    desk.say(twice, "new", by=2)
    desk.label((5, "id:3"))
    desk.say(desk.ask(1, Kind.REVIEW), "id:2")
    desk.say(twice, "new", by=2)
    desk.say(2, "id:1")
    assert desk.identities() == [1, 2, 2, 2, 3, 3]


def test_different_says_nothing_of_a_candidate_who_had_no_card(desk):
    desk.say(desk.ask(4, Kind.TWICE), "unusable", by=2)
    desk.say(desk.ask(Question.about_identities(1, 2, 3), Kind.REVIEW), "new")
    assert desk.workspace.labels().merges.apart() == {(1, 2)}


CROP, NUMBER, EARLIER, BY = st.integers(0, 7), st.integers(1, 5), st.integers(0, 99), st.integers(1, 3)
CARD = NUMBER.map(Subject.identity) | CROP.map(Subject.crop)
VALUE = st.sampled_from(["new", "new", "unsure", "unusable"]) | st.lists(CARD.map(value_of), min_size=1, max_size=2)
KIND = st.sampled_from([Kind.FIRST, Kind.FIRST, Kind.REVIEW, Kind.SETTLE, Kind.CONTRADICTION])
TOGETHER = [(0, 1), (4, 5)]
STEP = st.one_of(
    st.tuples(st.just("answer"), CROP, KIND, VALUE, BY),
    st.tuples(st.just("compare"), st.lists(CARD, min_size=2, max_size=4, unique=True), KIND, st.integers(0, 2), BY),
    st.tuples(st.just("edit"), EARLIER, VALUE),
    st.tuples(st.sampled_from(["repeat", "delete", "undo"]), EARLIER),
    st.tuples(st.just("merge"), NUMBER, NUMBER),
    st.tuples(st.just("split"), CROP),
    st.tuples(st.just("move"), CROP, st.sampled_from(["new", "unusable", "1", "2", "3"])),
)


def take(step, desk, lead, given):
    match step:
        case "answer", crop, kind, value, by:
            question = desk.ask(crop, kind)
            given.append((question, desk.say(question, value, by)))
        case "compare", (anchor, *cards), kind, ticks, by:
            question = desk.ask(Question(anchor, tuple(cards)), kind)
            ticked = [value_of(card.subject) for card in desk.shown(question).cards[:ticks]]
            given.append((question, desk.say(question, ticked or "new", by)))
        case "edit", earlier, value:
            question, annotation = given[earlier % len(given)]
            given.append((question, desk.say(question, value, annotation.completed_by)))
        case "repeat", earlier:
            assert not desk.record(*given[earlier % len(given)])
        case "delete", earlier:
            question, annotation = given[earlier % len(given)]
            record_deletion(desk.workspace, question, annotation.id)
        case "merge", first, second:
            lead.merge(first, second)
        case "split", crop:
            lead.split(desk.identities()[crop], [crop])
        case "move", crop, target:
            lead.move([crop], target)
        case "undo", earlier if history := desk.history():
            lead.undo(history[earlier % len(history)].number)


@given(st.lists(STEP, min_size=10, max_size=40))
def test_any_sequence_gives_the_same_identities_live_as_replayed_and_none_holds_a_different(steps):
    with tempfile.TemporaryDirectory() as folder:
        desk, given = Desk(Path(folder), crops=8, together=TOGETHER), []
        # The lead works through a connection of their own, as a command does.
        with desk.workspace, Workspace.open(Path(folder)) as other:
            lead = Corrector(Session(other, desk.session.plan), "lead")
            for step in [*(("answer", crop, Kind.FIRST, "new", 1) for crop in range(4)), *steps]:
                with suppress(ReidError):
                    take(step, desk, lead, given)
                log = [entry.statement() for entry in other.log.since(0)]
                with desk.session.current() as loop:
                    assert loop.labels.identity.tolist() == desk.identities()
                    assert broken_rules(log, loop.labels, TOGETHER) == []
            with desk.session.current() as loop, Session(other, loop.plan).current() as replayed:
                for crop in range(8):
                    live, fresh = (
                        dict(zip(*vars(e.gallery.rank(crop)).values(), strict=True)) for e in (loop, replayed)
                    )
                    assert live == pytest.approx(fresh, abs=1e-5)
