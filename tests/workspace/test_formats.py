"""Each format-N.sql is a workspace's database as a release wrote it, and must open whole for good."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from ml_backend.curation.history import read_history
from ml_backend.errors import ReidError
from ml_backend.settings import Settings
from ml_backend.workspace import migrations, paths
from ml_backend.workspace.discovery import served_workspaces
from ml_backend.workspace.paths import FORMAT, Paths
from ml_backend.workspace.workspace import Workspace
from tests.support.command import Reid


def written_in(number, folder):
    folder.mkdir(exist_ok=True)
    (folder / "reid-workspace.json").write_text(json.dumps({"format": number, "id": "0123456789ab"}))
    with closing(sqlite3.connect(folder / "reid.sqlite")) as database:
        database.executescript(Path(__file__).with_name(f"format-{number}.sql").read_text())
    return folder


def assert_whole(folder):
    with Workspace.open(folder) as workspace:
        labels = workspace.labels()
        assert labels.identity.tolist() == [1, 1, 1, -1, 3, 3, -1, -1]
        assert (labels.names, labels.unsettled, bool(labels.unusable[6])) == ({3: "Red hat"}, {3}, True)
        assert [change.action for change in read_history(workspace, labels.merges)] == ["name", "merge"]
        assert (workspace.log.standing_answers(), workspace.state.published.model) == (7, "v0")


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_every_released_format_opens_whole(number, tmp_path):
    assert_whole(written_in(number, tmp_path))


def test_an_upgraded_database_has_the_tables_and_columns_of_a_new_one(tmp_path):
    def schema(workspace):
        names = workspace.database.rows("SELECT name FROM sqlite_master WHERE name NOT LIKE 'sqlite%'")
        return {n: {row[1:3] for row in workspace.database.rows(f"PRAGMA table_info({n})")} for (n,) in names}

    with Workspace.open(written_in(1, tmp_path / "old")) as old, Workspace(Paths.created(tmp_path / "new")) as new:
        assert schema(old) == schema(new)
        assert old.database.rows("PRAGMA foreign_key_check") == []


def test_a_newer_format_is_refused_by_name_and_left_alone(tmp_path):
    (tmp_path / "reid-workspace.json").write_text(json.dumps({"format": 99, "id": "ab"}))
    assert f"format 99, and this release reads up to format {FORMAT}" in Reid(tmp_path).refusal("status")
    assert len(list(tmp_path.iterdir())) == 1


def test_a_migration_is_all_or_nothing_and_runs_once(tmp_path, monkeypatch):
    written_in(FORMAT, tmp_path)
    faults = [OSError("The disk is full.")]

    def add_column(database, _paths):
        database.rows("ALTER TABLE cameras ADD COLUMN place TEXT")
        if faults:
            raise faults.pop()

    monkeypatch.setattr(paths, "FORMAT", FORMAT + 1)
    monkeypatch.setitem(migrations.STEPS, FORMAT + 1, add_column)
    with Paths(tmp_path).lock("serve"), pytest.raises(ReidError, match="earlier release is serving"):
        Workspace.open(tmp_path)
    with pytest.raises(OSError, match="full"):
        Workspace.open(tmp_path)
    marker = (tmp_path / "reid-workspace.json").read_text()
    assert_whole(tmp_path)
    # As if it was killed before it wrote the marker.
    (tmp_path / "reid-workspace.json").write_text(marker)
    assert_whole(tmp_path)
    assert Paths.existing(tmp_path).format == FORMAT + 1


def test_a_copy_or_an_unreadable_workspace_in_the_folder_leaves_the_others_served(tmp_path):
    original = written_in(FORMAT, tmp_path / "second by name")
    (tmp_path / "newer").mkdir()
    (tmp_path / "newer" / "reid-workspace.json").write_text('{"format": 99, "id": "ab"}')
    copy = shutil.copytree(original, tmp_path / "first by name")
    while Paths(copy).stamp == Paths(original).stamp:
        Paths(copy).marker.touch()
    assert [each.root for each in served_workspaces(Settings(workspaces=tmp_path)).values()] == [original]
    # Once it has been served, a change of its permissions or owner does not make it look like the copy.
    Paths(original).note_name(original.name)
    shutil.copytree(original / "locks", copy / "locks")
    while Paths(copy).stamp >= Paths(original).stamp:
        Paths(original).marker.chmod(0o600)
    assert [each.root for each in served_workspaces(Settings(workspaces=tmp_path)).values()] == [original]
