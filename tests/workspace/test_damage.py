"""Each kind of file in a workspace, damaged or removed: every command works, or names a way back that works."""

import random
import re
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from ml_backend import api
from ml_backend.jobs.coordinator import Coordinator
from ml_backend.settings import Settings
from ml_backend.workspace.workspace import Workspace
from tests.support.command import Reid

SMALL = {"REID_TRAIN_STEPS": "1", "REID_IMAGE_HEIGHT": "64"}
KINDS = [
    "reid-workspace.json",
    "reid.sqlite",
    "images/crops/*/*.png",
    "cache/*.rgb",
    "indexes/*.npz",
    *(f"models/v2/{name}" for name in ("weights*", "card*", "features*", "projection*", "heads*")),
    "models/v*/weights*",
    "jobs/v3/snapshot.json",
    "jobs/v3/progress.json",
    "private/backend-secret",
]
HARMS = {
    "removed": lambda path, rng: path.unlink(),
    "emptied": lambda path, rng: path.write_bytes(b""),
    "cut short": lambda path, rng: path.write_bytes(path.read_bytes()[: path.stat().st_size // rng.randint(2, 5)]),
    "overwritten": lambda path, rng: path.write_bytes(rng.randbytes(path.stat().st_size)),
}


@pytest.fixture(scope="module")
def sound(drawn, tmp_path_factory):
    """Three models, one more that waits for a worker, and a backup."""
    folder = tmp_path_factory.mktemp("sound")
    (folder / "crops").mkdir()
    for path in sorted((drawn / "bounding_box_train").iterdir())[:24]:
        shutil.copy(path, folder / "crops")
    reid = Reid(folder / "workspace", **SMALL)
    reid("import", folder / "crops")
    reid("train")
    reid("train")
    reid("name", 3, "Red hat")
    reid("backup", folder / "backup.zip")
    with Workspace.open(reid.workspace) as workspace:
        workspace.keys.backend_secret()
        workspace.models.request_training()
        job = Coordinator(workspace, Settings(image_height=64, train_steps=1), None).advance_models()
        job.report("Training", 0, 1)
    return folder, reid.exported()


def commands(sound, out):
    return [
        ("status",),
        ("history",),
        ("search", min((sound / "crops").iterdir())),
        ("export", out / "export", "--model-labels", 0.9),
        ("backup", out / "backup.zip"),
        ("audit",),
        ("train",),
    ]


def take_the_way_back(message, reid, sound):
    if "Copy that file" in message:
        zipfile.ZipFile(sound / "backup.zip").extract("reid-workspace.json", reid.workspace)
    elif "`reid restore`" in message:
        shutil.rmtree(reid.workspace)
        reid("restore", sound / "backup.zip")
    elif "`reid import`" in message:
        reid("import", sound / "crops")
    else:
        assert "`reid train`" in message
        reid("train")


@pytest.mark.parametrize(("kind", "harm"), [(kind, list(HARMS)[(n + 2) % 4]) for n, kind in enumerate(KINDS)])
def test_every_command_works_or_names_a_way_back_that_works(sound, tmp_path, kind, harm):
    (sound, labels), rng = sound, random.Random(kind)
    reid = Reid(shutil.copytree(sound / "workspace", tmp_path / "workspace"), **SMALL)
    harmed = sorted(reid.workspace.glob(kind))
    assert harmed
    for path in harmed:
        HARMS[harm](path, rng)
    doctor = reid.attempt("doctor")
    outcomes = [reid.attempt(*command) for command in commands(sound, tmp_path / "before")]
    refusals = [done.err.partition("Error: ")[2] for done in outcomes if done.code]
    for message in refusals:
        assert any(str(path) in message for path in harmed), message
    if refusals:
        assert kind.startswith("jobs") or re.search("|".join(path.name for path in harmed), doctor.out + doctor.err)
        take_the_way_back(refusals[0], reid, sound)
    for command in commands(sound, tmp_path / "after") if refusals else ():
        reid(*command)
    assert reid.exported() == labels


def test_one_flipped_bit_in_the_weights_is_found_and_the_model_before_is_carried_on(sound, tmp_path):
    reid = Reid(shutil.copytree(sound[0] / "workspace", tmp_path / "workspace"), **SMALL)
    weights = reid.workspace / "models" / "v2" / "weights.safetensors"
    content = bytearray(weights.read_bytes())
    content[len(content) // 2] ^= 1
    weights.write_bytes(content)
    assert f"{weights} is damaged" in reid.attempt("doctor").out
    reid("train")
    assert [model["state"] for model in reid.status()["models"]][2:] == ["deleted"] * 2 + ["published"] * 2
    models = reid.workspace / "models"
    assert (models / "v4" / weights.name).read_bytes() == (models / "v1" / weights.name).read_bytes()


def test_a_worker_that_has_the_model_loaded_replaces_it_too(sound, tmp_path):
    with Workspace.open(shutil.copytree(sound[0] / "workspace", tmp_path / "workspace")) as workspace:
        worker = Coordinator(workspace, Settings(), None)
        assert worker.advance_models().snapshot().parent == "v2"
        workspace.paths.version("v2").weights.unlink()
        assert worker.advance_models().snapshot().parent == "v1"


def test_a_secret_that_was_cut_short_is_not_used(sound, tmp_path):
    with Workspace.open(shutil.copytree(sound[0] / "workspace", tmp_path / "workspace")) as workspace:
        workspace.paths.private("backend-secret").write_text("a")
        assert len(workspace.keys.backend_secret()) > 40


def test_two_imports_at_once_each_count_their_own_crops(drawn, tmp_path):
    folders = [drawn / "bounding_box_train", drawn / "query"]
    with ThreadPoolExecutor() as pool:
        done = list(pool.map(api.Reid(tmp_path).import_dataset, folders))
    assert [(each.added, each.known, each.labelled) for each in done] == [(144, 0, 144), (24, 0, 24)]
