"""tests/deployed/test_losses.py backs up and restores a live workspace."""

import zipfile

import pytest

from ml_backend.jobs.coordinator import Coordinator
from ml_backend.settings import Settings
from ml_backend.workspace.workspace import Workspace
from tests.support.command import Reid


@pytest.fixture(scope="module")
def original(drawn, tmp_path_factory):
    reid = Reid(tmp_path_factory.mktemp("original") / "workspace")
    reid("import", drawn)
    reid("train")
    reid("name", 3, "Red hat")
    with Workspace.open(reid.workspace) as workspace:
        workspace.keys.backend_secret(), workspace.keys.picture_key()
        workspace.models.request_training()
        assert Coordinator(workspace, Settings(), None).advance_models().name == "v2"
    reid("backup", reid.workspace.with_name("backup é.zip"))
    return reid


@pytest.fixture
def backup(original):
    return original.workspace.with_name("backup é.zip")


def test_a_restored_workspace_is_the_same_and_carries_on(original, backup, drawn, tmp_path):
    restored, query = Reid(tmp_path), next((drawn / "query").iterdir())
    restored("restore", backup)
    assert restored.exported() == original.exported()
    assert restored("history") == original("history")
    assert restored("search", query) == original("search", query)
    assert "v3 is trained" in restored("train")
    for secret in (backup, original.workspace, tmp_path / "private", tmp_path / "private" / "restored"):
        assert secret.stat().st_mode & 0o077 == 0
    keys = [Workspace.open(reid.workspace).keys for reid in (original, restored)]
    assert len({secret for each in keys for secret in (each.picture_key(), each.backend_secret())}) == 4


def test_nothing_is_overwritten(original, backup):
    assert "exists" in original.refusal("backup", backup)
    assert "inside the workspace" in original.refusal("backup", original.workspace / "backup.zip")
    assert "not empty" in original.refusal("restore", backup)


def test_a_bad_backup_is_refused_and_leaves_nothing(backup, tmp_path):
    whole, middle = backup.read_bytes(), backup.stat().st_size // 2
    (tmp_path / "cut").write_bytes(whole[:middle])
    (tmp_path / "flipped").write_bytes(whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :])
    for name, marker in (("newer", '{"format": 99, "id": "ab"}'), ("other", None)):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("reid.sqlite", "")
            archive.writestr("reid-workspace.json" if marker else "notes.txt", marker or "")
    reid = Reid(tmp_path / "new")
    for name, cause in {"cut": "cut short", "flipped": "damaged", "newer": "format 99", "other": "not made by"}.items():
        assert cause in reid.refusal("restore", tmp_path / name)
        assert not any(reid.workspace.iterdir())
