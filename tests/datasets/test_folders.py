"""Folders of identities, plain folders, and zips."""

import shutil
import zipfile

import pytest

from ml_backend.datasets import archives
from ml_backend.errors import ReidError
from tests.support.files import folder_of


def people(records):
    return [record.person for record in records]


def test_a_folder_for_each_identity(read, tmp_path):
    folder_of(tmp_path / "download" / "my crops", "007/a.JPG", "007/day 2/b.png", "Zoë/1_c3_a.jpg", "007/._a.JPG")
    (tmp_path / "download" / "README.txt").touch()
    assert [(record.person, record.camera) for record in read(tmp_path).pool] == [
        ("007", None),
        ("007", None),
        ("Zoë", "3"),
    ]


def test_splits_stay_out_of_the_pool(read, tmp_path):
    dataset = read(
        folder_of(tmp_path, "Train/a/1.jpg", "query/b/1.jpg", "gallery/b/2.jpg", "gallery/-1/1.jpg", "val/a/2.jpg")
    )
    assert [people(part) for part in (dataset.pool, dataset.query, dataset.gallery)] == [["a", "a"], ["b"], ["b"]]
    assert [what.split("/")[-2] for what, _ in read.skipped] == ["-1"]


@pytest.mark.parametrize(
    ("names", "other"),
    [
        (["cam1/a.jpg", "cam2/a.jpg"], "plain"),
        (["2026-01-05/a.jpg", "2026-01-06/a.jpg"], "plain"),
        (["ann/a.jpg", "bob/a.jpg", "stray.jpg"], "plain"),
        (["ann/0001_c1_a.jpg", "ann/0002_c1_a.jpg", "bob/0002_c1_b.jpg"], "market1501"),
    ],
)
def test_where_folders_may_not_be_people_it_names_both_readings(read, tmp_path, names, other):
    with pytest.raises(ReidError, match=f"--format folders, or .*--format {other}"):
        read(folder_of(tmp_path, *names))
    assert people(read(tmp_path, format="folders").pool)[0] == names[0].partition("/")[0]
    assert people(read(tmp_path, format=other).pool)[0] == {"plain": None, "market1501": "1"}[other]
    assert people(read(tmp_path, hide_labels=True).pool) == [None] * len(names)


def test_a_pattern_reads_camera_track_and_frame(read, tmp_path):
    folder_of(tmp_path, "door/t01_f5.jpg", "door/t1_f6.PNG", "door/t2_f6.jpg", "hall/t1_f6.jpg")
    dataset = read(tmp_path, pattern="{camera}/t{track}_f{frame}.jpg")
    first, same, beside, elsewhere = (record.track for record in dataset.pool)
    assert (first == same, len({same, beside, elsewhere}), dataset.together) == (True, 3, {(same, beside)})
    assert [record.camera for record in dataset.pool] == ["door"] * 3 + ["hall"]
    for pattern, reason in (
        ("c{camera}_*", "does not fit"),
        ("{colour}", "not valid"),
        ("*a" * 9 + "{track}", "not valid"),
    ):
        with pytest.raises(ReidError, match=reason):
            read(tmp_path, pattern=pattern)


def test_a_zip_reads_as_its_folder_does(read, drawn, tmp_path):
    archive = tmp_path / "Archive é.ZIP"
    shutil.move(shutil.make_archive(tmp_path / "made", "zip", drawn.parent, drawn.name), archive)
    with zipfile.ZipFile(archive, "a") as opened:
        opened.writestr(f"__MACOSX/{drawn.name}/bounding_box_train/._0001_c1s1_1_0.jpg", "")
    packed, plain = read(archive), read(drawn)
    assert [(r.person, r.camera, r.path.read_bytes()) for r in packed.pool + packed.query] == [
        (r.person, r.camera, r.path.read_bytes()) for r in plain.pool + plain.query
    ]
    assert packed.pool[0].source == f"{archive}!/{plain.pool[0].path.relative_to(drawn.parent)}"


@pytest.mark.parametrize("name", ["../out.jpg", "a/../../out.jpg", "/tmp/out.jpg", "..\\out.jpg", "C:\\out.jpg"])
def test_a_path_that_leaves_the_folder_is_refused(read, tmp_path, name):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as opened:
        opened.writestr(name, "")
    with pytest.raises(ReidError, match="leaves its folder"):
        read(tmp_path / "a.zip")


def test_a_manifest_in_a_zip_cannot_reach_files_outside_it(read, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as opened:
        opened.writestr("list.csv", f"path\n{folder_of(tmp_path, 'private.jpg')}/private.jpg")
    with pytest.raises(ReidError, match="outside it"):
        read(tmp_path / "a.zip")


@pytest.mark.parametrize(
    ("limit", "reason"),
    [("MOST_FILES", "files or"), ("MOST_BYTES", "files or"), ("_RATIO_FROM_BYTES", "times its size")],
)
def test_an_archive_past_a_limit_is_refused(read, tmp_path, monkeypatch, limit, reason):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as opened:
        opened.writestr("zeros.jpg", bytes(1_000_000))
    monkeypatch.setattr(archives, limit, 0)
    with pytest.raises(ReidError, match=reason):
        read(tmp_path / "a.zip")


def test_a_zip_that_was_cut_short_is_named(read, tmp_path):
    (tmp_path / "a.zip").write_bytes(b"PK\x03\x04")
    with pytest.raises(ReidError, match=r"a\.zip as a zip"):
        read(tmp_path / "a.zip")
