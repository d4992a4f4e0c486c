"""Building and publishing models, with `reid train` doing the jobs itself."""

import json
import shutil
import time

import numpy as np
import pytest

from ml_backend.core.identities.facts import Fact, Relation
from ml_backend.core.questions.question import Question, Verdict
from ml_backend.datasets.drawn import draw_dataset
from ml_backend.errors import ReidError
from ml_backend.jobs.coordinator import Coordinator
from ml_backend.labelling.building import run_build
from ml_backend.settings import Settings
from ml_backend.workspace.log import Entry
from ml_backend.workspace.questions import Kind
from ml_backend.workspace.workspace import Workspace
from tests.support.command import Reid


@pytest.fixture
def reid(tmp_path):
    return Reid(tmp_path / "workspace")


def models(reid):
    return [(model["kind"], model["state"]) for model in reid.status()["models"]]


def test_imported_labels_train_a_model_that_can_be_evaluated(reid, drawn):
    reid("import", drawn)
    assert "no model yet" in reid.refusal("evaluate", drawn)
    assert "v1 is trained and published" in reid("train")
    scores = json.loads(reid("evaluate", drawn, "--json"))
    assert scores["model_version"] == "v1"
    assert 0.5 < scores["rank1"] <= scores["rank5"] <= scores["rank10"] <= 1
    assert "would flatter" in reid.refusal("evaluate", drawn, "--validate")


def test_crops_imported_later_are_embedded(reid, drawn):
    reid("import", drawn, "--hide-labels")
    assert "No network was trained" in reid("train")
    reid("import", drawn / "query")
    reid("train")
    assert models(reid) == [("embed", "published"), ("embed", "published"), ("train", "published")]
    with Workspace.open(reid.workspace) as workspace:
        assert len(workspace.load_index(workspace.state.published).embeddings) == 144 + 24


def test_old_models_are_pruned_but_never_the_one_in_use(reid, drawn):
    def on_disk():
        return sorted(folder.name for folder in (reid.workspace / "models").iterdir())

    reid("import", drawn)
    for _ in range(3):
        reid("train", REID_KEEP_MODELS="3")
    assert on_disk() == ["v1", "v2", "v3"]
    with Workspace.open(reid.workspace) as workspace:
        workspace.state.roll_back_to = "v1"
        Coordinator(workspace, Settings(keep_models=1), None).advance_models()
    assert (on_disk(), reid.status()["model_version"]) == (["v1"], "v1")
    assert not any((reid.workspace / "jobs").iterdir())


def test_a_failed_job_is_reported_and_can_be_tried_again(reid, drawn, tmp_path):
    reid("import", drawn, "--hide-labels")
    assert "gone.safetensors" in reid.refusal("train", REID_WEIGHTS=str(tmp_path / "gone.safetensors"))
    status = reid.status()
    assert status["model_version"] is None
    assert "gone.safetensors" in status["jobs"]["failed"][0]["error"]
    reid("train")
    assert reid.status()["jobs"] == {"queued": [], "running": [], "failed": []}


def test_a_clearly_worse_model_is_not_published(reid, tmp_path):
    draw_dataset(tmp_path / "crops", people=50, test_people=0, cameras=3, views=2)
    reid("import", tmp_path / "crops")
    settings = Settings(image_height=64, device="cpu")
    with Workspace.open(reid.workspace) as workspace:
        coordinator = Coordinator(workspace, settings, None)
        first = coordinator.advance_models()
        run_build(first, settings)
        second = coordinator.advance_models()
        shutil.copytree(first.version.folder, second.version.folder)
        np.save(second.version.folder / "features.npy", np.random.default_rng(0).permutation(first.version.features()))
        assert coordinator.advance_models() is None
    assert models(reid) == [("embed", "published"), ("train", "rejected")]
    assert reid.status()["model_version"] == "v0"


@pytest.mark.parametrize("fault", ["killed again and again", "not a number"])
def test_a_job_that_cannot_end_well_is_given_up(reid, drawn, fault):
    reid("import", drawn)
    settings = Settings(image_height=64, device="cpu")
    with Workspace.open(reid.workspace) as workspace:
        coordinator = Coordinator(workspace, settings, None)
        job = coordinator.advance_models()
        if fault == "killed again and again":
            assert [job.count_attempt() for _ in range(3)] == [1, 2, 3]
            # Getting further starts the count anew.
            job.work.mkdir()
            (job.work / "sample-0.npz").touch()
            assert [job.count_attempt() for _ in range(4)] == [1, 2, 3, 4]
            with pytest.raises(ReidError, match="killed 4 times"):
                run_build(job, settings)
        else:
            run_build(job, settings)
            np.save(job.version.folder / "features.npy", job.version.features() * np.nan)
        assert coordinator.advance_models() is None
    assert models(reid) == [("embed", "failed")]


def test_a_burst_of_answers_and_of_requests_causes_one_training(reid, drawn, monkeypatch):
    reid("import", drawn, "--hide-labels")
    reid("train")
    settings, now = Settings(image_height=64, train_steps=1, device="cpu"), time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    with Workspace.open(reid.workspace) as workspace:
        coordinator = Coordinator(workspace, settings, None)
        workspace.questions.plan([(Question.about_crop(crop), Kind.FIRST) for crop in range(30)], 1)
        for crop in range(30):
            fact = Fact(Relation.SAME, crop % 5 + 1, (crop,))
            workspace.log.append(Entry((fact,), Verdict.TICKED, question=crop + 1, annotation=crop))
            now += 0.5
            assert coordinator.advance_models() is None
        now += 2
        job = coordinator.advance_models()
        for _ in range(3):
            workspace.models.request_training()
            assert coordinator.advance_models() == job
        run_build(job, settings)
        assert coordinator.advance_models() is None
    assert models(reid) == [("embed", "published"), ("train", "published")]
