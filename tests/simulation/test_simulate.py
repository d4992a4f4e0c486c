import json
import re
import shutil
from unittest import mock

import pytest
import torch

from ml_backend.core.strategies import STRATEGIES
from ml_backend.simulation.run import Run
from ml_backend.workspace.workspace import Workspace
from tests.support.command import Reid


@pytest.fixture
def reid(tmp_path):
    return Reid(tmp_path / "unused")


def runs(out):
    found = json.loads((out / "results.json").read_text())["runs"]
    for run in found:
        for row in run["rounds"]:
            del row["seconds"]
    return found


def test_every_strategy_gives_results_and_one_self_contained_report(reid, drawn, tmp_path):
    reid("simulate", drawn, "--strategy", "all", "all-labels", "--seeds", 2, "--out", tmp_path)
    found = runs(tmp_path)
    assert [(run["strategy"], run["seed"]) for run in found] == [
        (name, seed) for name in (*STRATEGIES, "all-labels") for seed in (0, 1)
    ]
    for run in found[2:-2]:
        assert [(row["labelled"], row["tasks"]) for row in run["rounds"]] == [(8, 8), (16, 16), (24, 24), (29, 29)]
        for row in run["rounds"]:
            assert 0 < row["rank1"] <= row["rank5"] <= row["rank10"] <= 1
            assert 0 < row["map"] <= 1
            assert row["comparisons_matched"] < row["comparisons"]
    assert all(0 < run["rounds"][-1]["tasks"] < run["rounds"][-1]["labelled"] == 29 for run in found[:2])
    assert (found[-1]["rounds"][0]["labelled"], found[-1]["rounds"][0]["tasks"]) == (144, 0)
    page = (tmp_path / "report.html").read_text()
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * 4
    assert "whose budget was 0.2, not 0.3" in reid.refusal("simulate", drawn, "--budget", 0.3, "--out", tmp_path)


@pytest.mark.parametrize("learner", ["light", "siamese"])
def test_an_interrupted_run_resumes_to_the_same_results(reid, drawn, tmp_path, monkeypatch, learner):
    options = "simulate", drawn, "--strategy", "ahsm", "--seeds", 1, "--learner", learner, "--train-steps", 2
    options += "--round-share", 0.15, "--budget", 0.3, "--patience", 3, "--error-rate", 0.1
    reid(*options, "--out", tmp_path / "whole")
    score = Run._model_figures

    def interrupt_round_two(run, workspace, number):
        if number == 2:
            raise KeyboardInterrupt
        return score(run, workspace, number)

    with monkeypatch.context() as patch:
        patch.setattr(Run, "_model_figures", interrupt_round_two)
        reid.refusal(*options, "--out", tmp_path / "broken")
    assert len(runs(tmp_path / "broken")[0]["rounds"]) == 1
    reid(*options, "--out", tmp_path / "broken")
    assert runs(tmp_path / "broken") == runs(tmp_path / "whole")
    assert runs(tmp_path / "whole")[0]["rounds"][-1]["model_version"] == {"light": "v0", "siamese": "v2"}[learner]


def test_the_labels_of_crops_that_nobody_was_asked_about_change_nothing(reid, drawn, tmp_path):
    options = "--strategy", "ahsm-plus", "--seeds", 1
    reid("simulate", drawn, *options, "--out", tmp_path / "true")
    with Workspace.open(tmp_path / "true/runs/ahsm-plus/0/round-4") as workspace:
        asked = {crop for entry in workspace.log.since(0) for crop in entry.crops}
    train = shutil.copytree(drawn, tmp_path / "lying") / "bounding_box_train"
    for crop, path in enumerate(sorted(train.iterdir())):
        # A folder for each keeps the crops in their order.
        (train / f"{crop:03}").mkdir()
        path.rename(train / f"{crop:03}" / (path.name if crop in asked else f"0999{path.name[4:]}"))
    reid("simulate", train.parent, *options, "--out", tmp_path / "false")
    scored_on_the_pool = {"pool_pair_recall": None}
    true, false = (
        [row | scored_on_the_pool for row in runs(tmp_path / name)[0]["rounds"]] for name in ("true", "false")
    )
    assert true == false


def test_reviews_merge_what_an_impatient_annotator_made_twice(reid, drawn, tmp_path):
    options = "--strategy", "random", "--seeds", 1, "--budget", 1, "--round-share", 0.2, "--patience", 1
    reid("simulate", drawn, *options, "--out", tmp_path / "on")
    reid("simulate", drawn, *options, "--no-review", "--out", tmp_path / "off")
    on, off = (runs(tmp_path / name)[0]["rounds"][-1] for name in ("on", "off"))
    assert (off["tasks"], off["review_tasks"], off["true_identities"]) == (144, 0, 24)
    assert 144 < on["tasks"] == 144 + on["review_tasks"]
    assert on["identities"] < off["identities"]
    assert on["pair_recall"] > off["pair_recall"]


def test_a_budget_of_nothing_trains_until_the_clusters_settle_and_is_scored_once(reid, drawn, tmp_path):
    options = "simulate", drawn, "--strategy", "random", "--seeds", 1, "--budget", 0, "--learner", "siamese"
    # When the clusters settle depends on the processor's rounding, so the allowance is far above it.
    options += "--train-steps", 1, "--more-training", 100, "--out", tmp_path
    reid(*options, REID_KEEP_TRAINING="true")
    [row] = runs(tmp_path)[0]["rounds"]
    assert (row["tasks"], row["labelled"], row["pool_pair_recall"]) == (0, 0, 0)
    assert 4 <= row["train_steps"] < 100
    assert row["map"] > 0.5
    with Workspace.open(tmp_path / "runs" / "random" / "0" / "round-1") as workspace:
        assert workspace.state.gains.misses == 3
    with mock.patch("ml_backend.simulation.experiment.pick_device", return_value=torch.device("mps")):
        assert "whose device was cpu" in reid.refusal(*options, REID_KEEP_TRAINING="true")


def test_the_reference_gets_all_the_training_that_was_asked_for(reid, drawn, tmp_path):
    options = "--strategy", "all-labels", "--seeds", 1, "--budget", 0, "--learner", "siamese", "--train-steps", 1
    reid("simulate", drawn, *options, "--more-training", 11, "--out", tmp_path, REID_KEEP_TRAINING="true")
    [row] = runs(tmp_path)[0]["rounds"]
    # One round, two short trainings, and refinings of four, four and five.
    assert row["train_steps"] == 16


def test_a_set_without_a_test_split_is_scored_on_held_out_people(reid, drawn, tmp_path):
    out = reid("simulate", drawn / "bounding_box_train", "--seeds", 1, "--budget", 0.05, "--out", tmp_path)
    assert "from 108 crops, and scoring on a quarter" in out


def test_mistakes_get_a_message_that_names_the_cause(reid, drawn, tmp_path):
    assert "no strategy called best" in reid.refusal("simulate", drawn, "--strategy", "best", "--out", tmp_path)
    assert "--budget is not valid" in reid.refusal("simulate", drawn, "--budget", 20, "--out", tmp_path)
    shutil.copy(next((drawn / "query").iterdir()), tmp_path / "someone.jpg")
    assert "holds other files" in reid.refusal("simulate", drawn, "--out", tmp_path)
    assert "has no labels" in reid.refusal("simulate", tmp_path, "--out", tmp_path / "out")


def test_a_final_training_adds_steps_and_no_labels(reid, drawn, tmp_path):
    options = "--learner", "siamese", "--budget", 0.05, "--train-steps", 1, "--final-steps", 2, "--final-height", 128
    reid("simulate", drawn, "--strategy", "random", "--seeds", 1, *options, "--out", tmp_path)
    assert [(row["labelled"], row["train_steps"]) for row in runs(tmp_path)[0]["rounds"]] == [(7, 1), (7, 3)]
    card = json.loads((tmp_path / "runs/random/0/round-2/models/v2/card.json").read_text())
    assert (card["architecture"]["image_height"], card["rounds"]) == (128, 2)
