"""Building and publishing models, with `reid train` doing the jobs itself."""

import json
import shutil
import time

import numpy as np
import pytest
import torchvision
from PIL import Image, ImageOps
from safetensors.torch import load_file, save_file

from ml_backend import api
from ml_backend.core.identities.facts import Fact, Relation
from ml_backend.core.plan import Plan
from ml_backend.core.questions.question import Question, Verdict
from ml_backend.core.retrieval.index import fit_index
from ml_backend.datasets.drawn import draw_dataset
from ml_backend.errors import ReidError
from ml_backend.jobs.coordinator import Coordinator
from ml_backend.labelling.building import run_build
from ml_backend.labelling.retraining import Retraining
from ml_backend.labelling.session import Session
from ml_backend.progress import unwatched
from ml_backend.settings import Settings
from ml_backend.simulation.workspaces import retrain
from ml_backend.workspace.log import Entry
from ml_backend.workspace.questions import Kind
from ml_backend.workspace.versions import load_index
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
    assert "No network was trained" in reid("train", REID_CLUSTER="false")
    reid("import", drawn / "query")
    reid("train")
    assert models(reid) == [("embed", "published"), ("embed", "published"), ("train", "published")]
    with Workspace.open(reid.workspace) as workspace:
        assert len(load_index(workspace.paths.index(workspace.state.published.index)).embeddings) == 144 + 24


def test_a_pool_without_labels_trains_on_its_clusters_which_are_no_identities(reid, drawn):
    reid("import", drawn, "--hide-labels")
    assert "v1 is trained and published" in reid("train")
    assert (reid.status()["identities"], {row["identity"] for row in reid.exported()}) == (0, {""})


@pytest.mark.parametrize("learner", ["light", "siamese"])
def test_other_weights_start_the_model_again_once_and_say_so(reid, drawn, tmp_path, learner):
    state = torchvision.models.resnet18().state_dict()
    save_file(state, tmp_path / "own.safetensors")
    reid.environment["REID_LEARNER"] = learner
    reid("import", drawn / "query")
    reid("train")
    assert "started again" not in reid("train", REID_WEIGHTS="timm/resnet18.tv_in1k")
    assert "started again" in reid("train", REID_WEIGHTS=str(tmp_path / "own.safetensors"))
    assert "started again" not in reid("train", REID_WEIGHTS=str(tmp_path / "own.safetensors")) + reid("train")
    weights = load_file(reid.workspace / "models" / reid.status()["model_version"] / "weights.safetensors")
    assert weights["trunk.conv1.weight"].equal(state["conv1.weight"])


def test_training_goes_on_while_held_out_people_gain_and_again_after_new_answers(reid, tmp_path):
    draw_dataset(tmp_path / "crops", people=50, test_people=0, cameras=3, views=2)
    reid("import", tmp_path / "crops")
    reid("train", REID_LEARNER="light")
    with Workspace.open(reid.workspace) as workspace:
        retraining = Retraining(Session(workspace, Plan()), Settings(keep_models=20))
        first, truth = workspace.paths.version("v0"), workspace.labels().identity
        people, noise = (np.random.default_rng(n).normal(size=(n, 64)) for n in (51, 300))

        def train_to(blur):
            """It stands in for the job, so that the test decides how good each model is."""
            if job := retraining.schedule(may_train=True, may_go_on=True):
                shutil.copytree(first.folder, job.version.folder)
                np.save(job.version.folder / "features.npy", people[truth] + blur * noise)
                retraining.collect()
            return job and workspace.models.all()[-1].state

        np.save(first.folder / "features.npy", people[truth] + 3 * noise)
        workspace.publish("v0", fit_index(first.features(), truth * 0 - 1, workspace.crops.cameras()), 0)
        states = [train_to(blur) for blur in (2, 1.5, 1.6, 0.1, 0.1, 0.1, 0.1, 0.1)]
        assert states == ["published", "published", "rejected", *["published"] * 4, None]
        assert "paused until" in reid("status")
        reid("move", *range(15), "--to", 1)
        assert train_to(0.1)
        assert train_to(0.1)


def test_a_model_that_has_had_eight_rounds_is_refined_on_larger_pictures_and_their_mirror_images(reid, drawn):
    reid("import", drawn / "query")
    reid("train")
    settings, crop = Settings(train_steps=1, device="cpu"), Image.open(min((drawn / "query").iterdir()))

    def likeness_to_its_mirror_image():
        first, second = api.Reid(reid.workspace).embed([crop, ImageOps.mirror(crop)])
        return first @ second

    assert likeness_to_its_mirror_image() < 0.999
    with Workspace.open(reid.workspace) as workspace:
        parent = workspace.paths.version("v1")
        parent.write_card(parent.card().model_copy(update={"rounds": 8}))
        retrain(Session(workspace, Plan()), settings, unwatched, may_go_on=True)
        card = workspace.paths.version(workspace.state.published.model).card()
    assert (card.architecture.image_height, card.rounds, card.steps) == (192, 12, 4)
    assert likeness_to_its_mirror_image() > 0.9999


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
    assert (on_disk(), reid.status()["model_version"], reid.status()["training_is_paused"]) == (["v1"], "v1", True)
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
    reid("train", REID_CLUSTER="false")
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
