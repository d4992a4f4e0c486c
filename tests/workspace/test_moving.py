"""A workspace may be moved away while it is served, and a backup may then be restored in its place."""

import shutil
from contextlib import suppress

import pytest

from ml_backend.errors import ReidError
from ml_backend.jobs.coordinator import Coordinator
from ml_backend.jobs.queues import Listing
from ml_backend.labelling.building import run_build
from ml_backend.model import checkpoints
from ml_backend.settings import Settings
from ml_backend.workspace.workspace import Workspace
from tests.support.command import Reid

SETTINGS = Settings(image_height=64, train_steps=2, device="cpu")


@pytest.fixture(scope="module")
def original(drawn, tmp_path_factory):
    reid = Reid(tmp_path_factory.mktemp("original"))
    reid("import", drawn)
    reid("train")
    return reid.workspace


@pytest.fixture
def workspace(original, tmp_path):
    with Workspace.open(shutil.copytree(original, tmp_path / "served")) as workspace:
        workspace.models.request_training()
        yield workspace


@pytest.fixture(params=["nothing", "an empty folder"])
def move(request, workspace, tmp_path):
    """Afterwards, the workspace's place must be as the move left it."""
    root = workspace.paths.root

    def move():
        root.rename(tmp_path / "aside")
        if request.param == "an empty folder":
            root.mkdir()

    yield move
    assert list(root.glob("*")) == []
    assert root.exists() == (request.param == "an empty folder")


def test_a_light_job_leaves_nothing_where_the_workspace_was(workspace, move):
    coordinator = Coordinator(workspace, SETTINGS, None)
    move()
    with pytest.raises(ReidError, match="moved or deleted"):
        coordinator.advance(Listing.ROLLING)


@pytest.mark.parametrize("step", ["refitted", "advance_models"])
def test_nor_does_one_that_holds_the_lock_already(workspace, move, monkeypatch, step):
    workspace.state.published = workspace.state.published.model_copy(update={"changes": 0})
    settings = workspace.settings
    monkeypatch.setattr(workspace, "settings", lambda given: move() or settings(given))
    with pytest.raises(ReidError, match="moved or deleted"):
        getattr(Coordinator(workspace, SETTINGS, None), step)()


@pytest.mark.parametrize(("stage", "after"), [("Training", 1), ("Embedding", 0), ("Embedding", 100)])
def test_nor_does_a_training(workspace, move, monkeypatch, tmp_path, stage, after):
    monkeypatch.setattr(checkpoints, "EVERY_SECONDS", 0)
    # Between its looks at whether it was withdrawn.
    monkeypatch.setattr("ml_backend.labelling.building.time", type("Clock", (), {"monotonic": lambda: 0}))

    def progress(what, done, _):
        if what == stage and done >= after and not (tmp_path / "aside").exists():
            move()

    with suppress(ReidError):
        run_build(Coordinator(workspace, SETTINGS, None).advance_models(), SETTINGS, progress)
    assert (tmp_path / "aside" / "jobs" / "v2" / "snapshot.json").exists()
    assert not (tmp_path / "aside" / "jobs" / "v2" / "error.json").exists()
