"""Erasure from the workspace. tests/live/test_team.py covers the project."""

import io
import json
import os
import shutil
import signal
import threading

import numpy as np
import pytest
from PIL import Image

from ml_backend import api
from ml_backend.core.plan import Plan
from ml_backend.curation import erasure
from ml_backend.curation.corrections import Corrector
from ml_backend.errors import ReidError
from ml_backend.jobs.coordinator import Coordinator
from ml_backend.labelling.building import run_build
from ml_backend.labelling.session import Session
from ml_backend.settings import Settings
from ml_backend.workspace.questions import Kind
from ml_backend.workspace.workspace import Workspace
from tests.support.command import Reid, eventually
from tests.support.desk import Desk

SETTINGS = Settings(image_height=64, train_steps=1, device="cpu")


@pytest.fixture(scope="module")
def trained(drawn, tmp_path_factory):
    """One crop of each person is unlabelled."""
    folder = tmp_path_factory.mktemp("trained")
    reid = Reid(folder / "workspace", REID_TRAIN_STEPS="1")
    crops = shutil.copytree(drawn / "bounding_box_train", folder / "crops")
    for path in list(crops.glob("*_c1s1_000001_*")):
        path.rename(crops / f"0000_c1s1_{path.name}")
    # Beside junk, person 0 is nobody.
    (crops / "-1_c1s1_0_0.jpg").touch()
    reid("import", crops)
    reid("train")
    reid("train")
    return folder


@pytest.fixture
def reid(trained, tmp_path):
    return Reid(shutil.copytree(trained / "workspace", tmp_path / "workspace"), REID_TRAIN_STEPS="1")


def crops_of(reid, identity):
    with Workspace.open(reid.workspace) as workspace:
        return {crop: workspace.crops.files()[crop] for crop in sorted(workspace.labels().members[identity])}


def traces_in(folder, crops):
    traces = [b"Tall Umbrella", b"0003_c", *(file.encode() for file in crops.values())]
    files = [path for path in folder.rglob("*") if path.is_file()]
    return [(path, trace) for path in files for trace in traces if trace in path.read_bytes() + bytes(path)]


def test_it_says_what_it_will_remove_and_asks_first(reid, monkeypatch):
    before = reid.exported()
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    done = reid.attempt("forget", "--identity", 3)
    assert (done.code, done.err) == (1, "Error: Nothing was erased.\n")
    assert all(row["source"] in done.out for row in before if row["identity"] == "3")
    assert "also erases 1 unlabelled crops" in done.out
    assert Image.open(reid.workspace / "to-forget.png").height > 2 * 192
    assert "--crop or --identity" in reid.refusal("forget")
    assert "no crop 999" in reid.refusal("forget", "--crop", 999, "--yes")
    assert reid.exported() == before


def test_nothing_of_a_forgotten_person_is_left_and_an_import_does_not_bring_them_back(reid, trained):
    reid("name", 3, "Tall Umbrella")
    reid("audit")
    crops, before = crops_of(reid, 3), reid.exported()
    reid("forget", "--identity", 3, "--yes", "--by", "lead")

    kept = [row for row in before if "0003_" not in row["source"].rpartition("/")[2]]
    assert reid.exported() == kept
    status = reid.status()
    assert (status["crops"], status["identities"], status["unusable"], status["still_to_forget"]) == (138, 23, 0, [])
    assert not traces_in(reid.workspace, crops)
    assert not (reid.workspace / "audit.html").exists()
    assert not (reid.workspace / "to-forget.png").exists()
    assert not np.fromfile(reid.workspace / "cache" / "64.rgb", np.uint8).reshape(144, -1)[list(crops)].any()

    [model] = (reid.workspace / "models").iterdir()
    card = json.loads((model / "card.json").read_text())
    assert (model.name, card["rounds"], card["steps"]) == ("v3", 2, 2)
    assert not np.load(model / "features.npy")[list(crops)].any()
    assert not [
        path for path in (reid.workspace / "indexes").iterdir() if np.load(path)["embeddings"][list(crops)].any()
    ]
    assert "lead: Forgot 6 crops" in reid("history")
    assert "cannot be undone" in reid.refusal("undo", json.loads(reid("history", "--json"))["changes"][0]["number"])

    assert "erased with `reid forget`" in reid.attempt("import", trained / "crops").err
    assert reid.exported() == kept


def test_the_lead_can_keep_the_likely_crops(reid, tmp_path):
    other = Reid(shutil.copytree(reid.workspace, tmp_path / "other"), REID_TRAIN_STEPS="1")
    [source] = [row["source"] for row in reid.exported() if "0003_" in row["source"] and not row["identity"]]
    with Workspace.open(reid.workspace) as workspace:
        likely = workspace.crops.crop_from(source)
    assert "no guess" in reid.refusal("forget", "--identity", 3, "--spare", min(crops_of(reid, 3)), "--yes")
    for each, option in ((reid, ["--no-likely"]), (other, ["--spare", likely])):
        each("forget", "--identity", 3, "--yes", *option)
        assert [row["source"] for row in each.exported() if "0003_" in row["source"]] == [source]


@pytest.mark.parametrize("known_from", ["the original", "beside the backup", "the option", None])
def test_a_restore_erases_again_or_says_that_it_cannot(reid, drawn, tmp_path, known_from):
    reid("name", 3, "Tall Umbrella")
    crops, backup, later = crops_of(reid, 3), tmp_path / "backups" / "old.zip", min((drawn / "query").iterdir())
    reid("backup", backup)
    (tmp_path / "later").mkdir()
    later = shutil.copy(later, tmp_path / "later" / "later.jpg")
    reid("import", later.parent)
    reid("forget", "--identity", 3, "--crop", later, "--yes")
    [listed] = backup.parent.glob("reid-erased-*.txt")
    if known_from != "the original":
        shutil.rmtree(reid.workspace)
    if known_from != "beside the backup":
        listed = listed.rename(tmp_path / "elsewhere.txt")
    restored = Reid(tmp_path / "far" / "restored", REID_TRAIN_STEPS="1")
    said = restored("restore", backup, *(["--erased", listed] if known_from == "the option" else []))
    assert ("may be back" in said) == (known_from != "the original")
    assert bool(traces_in(restored.workspace, crops)) == (known_from is None)
    if known_from:
        restored.attempt("import", later.parent)
        assert (restored.status()["crops"], restored.status()["still_to_forget"]) == (138, ["project", "model"])


def test_what_a_killed_backup_left_goes_with_the_next_erasure(reid, tmp_path):
    crops, backups = crops_of(reid, 3), tmp_path / "backups"
    with Workspace.open(reid.workspace) as workspace:
        last = workspace.paths.crops / workspace.crops.files()[-1]
    # Reading a pipe holds the backup up just before its end.
    content = last.read_bytes()
    last.unlink()
    os.mkfifo(last)
    process = reid.start("backup", backups / "new.zip")
    eventually(lambda: traces_in(backups, crops))
    process.send_signal(signal.SIGKILL)
    process.communicate()
    last.unlink()
    last.write_bytes(content)
    reid("forget", "--identity", 3, "--yes")
    assert [path.name[:12] for path in backups.iterdir()] == ["reid-erased-"]


def test_an_erasure_waits_for_an_export_that_is_under_way(reid, tmp_path):
    crop = min(crops_of(reid, 3))

    def erase():
        with Workspace.open(reid.workspace) as workspace:
            erasure.forget(Session(workspace, Plan()), {crop}, set(), "lead")

    def progress(_what, done, _total):
        if done == 1:
            erasing.start()
            erasing.join(2)
            assert erasing.is_alive()

    erasing = threading.Thread(target=erase)
    assert api.Reid(reid.workspace, progress=progress).export(tmp_path / "out").crops == 144
    erasing.join()
    assert len(list((tmp_path / "out").rglob("*.png"))) == 144
    assert reid.status()["crops"] == 143


def test_an_interrupted_erasure_is_finished_and_a_training_under_way_is_dropped(reid, monkeypatch):
    (crop, file), *_ = crops_of(reid, 3).items()
    with Workspace.open(reid.workspace) as workspace:
        coordinator = Coordinator(workspace, SETTINGS, None)
        workspace.models.request_training()
        stale = coordinator.advance_models()
        snapshot = stale.snapshot()
        with monkeypatch.context() as patch:
            patch.setattr(erasure, "erase_files", lambda live: None)
            erasure.forget(Session(workspace, Plan()), {crop}, set(), "lead")
        fresh = coordinator.advance_models()
        assert not (workspace.paths.crops / file).exists()
        assert (snapshot.parent, fresh.snapshot().parent, fresh.snapshot().labels[crop]) == ("v2", None, -1)
        # Labelling goes on with the old model, without the crop's features.
        in_use = workspace.paths.version("v2")
        assert not in_use.features()[crop].any()
        assert not in_use.heads().features[crop].any()
        run_build(stale, SETTINGS)
        run_build(fresh, SETTINGS)
        coordinator.advance_models()
    assert [model["state"] for model in reid.status()["models"]] == ["deleted"] * 4 + ["published"]
    assert [path.name for path in (reid.workspace / "models").iterdir()] == ["v4"]


def test_a_forgotten_number_or_name_does_not_come_back_through_another_crop(tmp_path, monkeypatch):
    monkeypatch.setattr(erasure, "erase_files", lambda live: None)
    desk = Desk(tmp_path)
    desk.label((0, "new"), (1, "new"), (4, "id:1"), (2, "id:1"))
    lead = Corrector(desk.session, "lead")
    lead.name(2, "Alice")
    lead.move([1], "1")
    moved = lead.move([4], "new")
    desk.say(desk.ask(2, Kind.TWICE), "unsure", by=2)
    # Crop 2 was labelled after the list was shown, or the crop went in another erasure.
    with pytest.raises(ReidError, match="changed meanwhile"):
        erasure.forget(desk.session, {0, 1}, {1}, "lead")
    erasure.forget(desk.session, {0, 1, 2}, {1}, "lead")
    with pytest.raises(ReidError, match="changed meanwhile"):
        erasure.forget(desk.session, {0}, set(), "lead")
    lead.undo(moved)
    assert desk.workspace.labels().members == {}
    assert "Alice" not in str([change.summary for change in desk.history()])


def test_a_roll_back_to_before_an_import_embeds_the_new_crops_with_the_old_weights(reid, drawn):
    reid("import", drawn / "query", "--hide-labels")
    reid("audit")
    with Workspace.open(reid.workspace) as workspace:
        coordinator = Coordinator(workspace, SETTINGS, None)
        workspace.state.roll_back_to = "v1"
        job = coordinator.advance_models()
        run_build(job, SETTINGS)
        coordinator.advance_models()
        assert job.version.weights.read_bytes() == workspace.paths.version("v1").weights.read_bytes()
        assert (workspace.state.published.model, job.version.card().crops) == (job.name, 144 + 24)
