"""People, cameras and splits in the names of files and folders, and folders that are no people."""

import unicodedata
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml_backend.datasets.spelling import tidied
from ml_backend.errors import ReidError
from tests.support.files import folder_of
from tests.support.scenes import write, write_scenes


def described(records):
    return [(record.person, record.camera and int(record.camera)) for record in records]


@pytest.mark.parametrize(
    ("train", "test", "name"),
    [
        ("image_train", "image_test", "{p:04}_c{c:03}_00030600_0.jpg"),
        ("bounding_box_default", "bounding_box_test", "{p:04}_c{c}s1_000000_00.jpg"),
        ("train", "test", "{p:03}_2_c{c}_015839.png"),
        ("bbox_train", "bbox_test", "{p}/{p:04}C{c}T0001F001.jpg"),
        ("training", "gallery", "{p}/0001/{p:04}_C{c}_F0099_X30823.jpg"),
        ("database", "test", "{p}/{p:04}_000_{c:02}_0303noon_0015_0.jpg"),
        ("valid", "test", "{p}/cam{c}/a.jpg"),
    ],
)
def test_the_fields_names_and_splits(read, tmp_path, train, test, name):
    names = [f"{split}/{name.format(p=p, c=c)}" for split, p, c in ((train, 0, 12), (train, 3, 2), (test, 5, 1))]
    dataset = read(folder_of(tmp_path, *names))
    assert (described(dataset.pool), described(dataset.gallery)) == ([("0", 12), ("3", 2)], [("5", 1)])


def test_person_0_is_a_distractor_in_a_gallery_unless_it_is_asked_for(read, tmp_path):
    folder_of(tmp_path, "bounding_box_train/0001_c1_a.jpg", "bounding_box_test/0000_c1_a.jpg")
    assert described(read(tmp_path).gallery) == described(read(tmp_path / "bounding_box_test").pool) == [(None, 1)]
    assert described(read(folder_of(tmp_path, "query/0000_c2_a.jpg")).gallery) == [("0", 1)]


def test_prid_shares_only_its_first_200_people(read, tmp_path):
    names = [f"multi_shot/cam_{camera}/person_{n:04}/0001.png" for camera in "ab" for n in (200, 201)]
    pool = read(
        folder_of(tmp_path, *names, "single_shot/cam_a/person_0200.png", "single_shot/cam_b/person_0200.png")
    ).pool
    assert [record.person for record in pool] == ["200", "cam_a 201", "200", "cam_b 201"]


def test_a_detectors_classes_and_a_trackers_ids_are_no_identities(read, tmp_path):
    folder_of(tmp_path, "person/1/11.jpg", "person/1/12.jpg", "person/2/12.jpg", "person/3/20.jpg", "car/4/11.jpg")
    for dataset in (read(tmp_path), read(tmp_path / "person")):
        assert [(record.person, record.track[-1]) for record in dataset.pool] == [(None, n) for n in "1123"]
        assert dataset.together == {("person:1", "person:2")}
    assert [record.person for record in read(tmp_path / "person", format="folders").pool] == list("1123")


@pytest.mark.parametrize(
    ("names", "reason"),
    [
        (["car/a.jpg", "truck/a.jpg"], "detector's class"),
        (["train/male/a.jpg", "train/female/a.jpg"], "does not sound like a person"),
        (["tracks/1/a.jpg", "tracks/2/a.jpg"], "may be a tracker's"),
        (["1/40.jpg", "1/41.jpg", "2/41.jpg"], "may be a tracker's"),
        (["door/1/a.jpg", "hall/2/a.jpg"], "may be the person or the track"),
        (["door/ann/a.jpg", "hall/ann/a.jpg"], "--pattern '{camera}/{person}/"),
    ],
)
def test_other_folders_that_may_not_be_people_are_asked_about(read, tmp_path, names, reason):
    with pytest.raises(ReidError, match=reason):
        read(folder_of(tmp_path, *names))


def test_folders_of_whole_frames_are_not_taken_for_people(read, tmp_path):
    with pytest.raises(ReidError, match=r"whole frames.*--format folders, or .*--format video"):
        read(write_scenes(tmp_path, ["door/1.png", "door/2.png", "hall/1.png", "hall/2.png"]))


def test_a_manifests_splits_and_spaces(read, tmp_path):
    rows = "a.jpg,Ann Lee,database", "b.jpg,Ann\u00a0Lee\u200b,Validation", "c.jpg,,probe"
    dataset = read(
        write(folder_of(tmp_path, "a.jpg", "b.jpg", "c.jpg") / "a.csv", "\n".join(["path,pid,split", *rows]))
    )
    assert ([record.person for record in dataset.pool], len(dataset.query)) == (["Ann Lee"] * 2, 1)
    with pytest.raises(ReidError, match="one person or two"):
        read(write(tmp_path / "a.csv", "path,pid\na.jpg,O'Neil\nb.jpg,O\u2019Neil"))


@given(st.lists(st.text("aé1김", min_size=1), min_size=1), st.text(" \t\u00a0\u202f\u3000", min_size=1))
def test_what_cannot_be_seen_makes_no_second_name(words, gap):
    assert tidied(unicodedata.normalize("NFD", f"\ufeff{gap.join(words)}{gap}")) == " ".join(words)


@pytest.mark.parametrize(
    ("person", "encoding", "is_asked"),
    [("café", "utf-8", False), ("grün", "cp437", False), ("Иван", "cp866", True), ("表示", "cp932", True)],
)
def test_names_in_a_zip_that_does_not_state_its_encoding(read, tmp_path, person, encoding, is_asked):
    stored = (unicodedata.normalize("NFD", person) if encoding == "utf-8" else person).encode(encoding)
    archive, picture = tmp_path / "a.zip", (folder_of(tmp_path, "a.jpg") / "a.jpg").read_bytes()
    with zipfile.ZipFile(archive, "w") as opened:
        for name in ("#" * len(stored), "zoe"):
            opened.writestr(f"{name}/1.jpg", picture)
    archive.write_bytes(archive.read_bytes().replace(b"#" * len(stored) + b"/", stored + b"/"))
    if is_asked:
        with pytest.raises(ReidError, match="--zip-encoding"):
            read(archive)
    assert {r.person for r in read(archive, zip_encoding=encoding if is_asked else None).pool} == {person, "zoe"}
