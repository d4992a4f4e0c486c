"""Boxes on frames, from each annotation tool."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from ml_backend.datasets.dataset import BoxStyle, Options
from ml_backend.datasets.layouts import read_dataset, reading_with
from ml_backend.errors import ReidError
from tests.support import scenes
from tests.support.files import folder_of, write_video
from tests.support.scenes import WRITERS, Drawn, scene, write, write_boxes, write_scenes

BOXES = [Drawn(1, 10, 20, 30, 60), Drawn(1, 100, 5, 41, 83), Drawn(2, 200, 90, 50, 20, "car"), Drawn(2, 7, 9, 20, 40)]
PEOPLE = [box for box in BOXES if box.kind == "person"]
anywhere = st.builds(Drawn, st.integers(1, 2), st.integers(0, 230), st.integers(0, 90), *[st.integers(8, 100)] * 2)


def assert_cut(dataset, boxes):
    found = {(Path(r.place.footage).name, *r.place.box): Image.open(r.path).tobytes() for r in dataset.pool}
    assert found == {(b.file, b.x, b.y, b.w, b.h): scene(b.frame).crop(b.corners).tobytes() for b in boxes}


@pytest.mark.parametrize("writer", WRITERS)
@settings(max_examples=8)
@given(st.lists(anywhere, min_size=1, max_size=5, unique=True))
def test_a_box_comes_out_at_the_pixels_at_which_it_went_in(writer, boxes):
    with tempfile.TemporaryDirectory() as folder, reading_with(Options()) as reading:
        assert_cut(read_dataset(write_boxes(Path(folder), boxes, writer(boxes)), reading), boxes)


@pytest.mark.parametrize("writer", WRITERS)
def test_people_are_taken_from_a_zip_of_files_as_windows_saves_them(read, tmp_path, writer):
    folder = write_boxes(tmp_path / "set", BOXES, files := writer(BOXES))
    for name in files:
        (folder / name).write_bytes(b"\xef\xbb\xbf" + (folder / name).read_bytes().replace(b"\n", b"\r\n"))
    archive = Path(shutil.make_archive(tmp_path / "set", "zip", folder))
    dataset = read(archive)
    assert_cut(dataset, PEOPLE)
    assert all(record.place.footage.startswith(f"{archive}!/images/") for record in dataset.pool)
    assert any(what.startswith("1 of class car") for what, _ in read.skipped)
    assert_cut(read(folder, classes="Car"), BOXES[2:3])


@pytest.mark.parametrize(
    ("names", "reason"), [("[lynx, fox]", r"Which class .* fox \(3\), lynx \(1\)"), ("", r"has 1 \(3\), 0 \(1\)")]
)
def test_where_no_class_is_plainly_people_it_asks(read, tmp_path, names, reason):
    with pytest.raises(ReidError, match=reason):
        read(write_boxes(tmp_path, BOXES, scenes.yolo(BOXES) | {"data.yaml": f"names: {names}"}))
    assert_cut(read(tmp_path, classes="all"), BOXES)


def test_an_attribute_gives_identities_unless_it_is_a_default_value(read, tmp_path):
    def with_ids(*ids):
        return write_boxes(tmp_path, PEOPLE, scenes.coco(PEOPLE, attributes=[{"person_id": each} for each in ids]))

    assert [record.person for record in read(with_ids(7.0, "", "7")).pool] == ["7", None, "7"]
    assert "“person_id” is the identity" in read.guesses[0]
    with pytest.raises(ReidError, match="may be a class or a default value"):
        read(with_ids(0, 0, 0))
    assert {record.person for record in read(tmp_path, identity_from="none").pool} == {None}


def test_a_crowd_and_a_missing_picture_are_named(read, tmp_path):
    write_boxes(tmp_path, PEOPLE[:2], scenes.coco(PEOPLE, iscrowd=[0, 1, 0]))
    assert_cut(read(tmp_path / "boxes.json"), PEOPLE[:1])
    assert ["crowds" in read.skipped[0][1], "é 2.png" in read.skipped[1][0]] == [True, True]
    elsewhere = shutil.move(tmp_path / "boxes.json", write(tmp_path / "other" / "x", "").parent)
    with pytest.raises(ReidError, match="--images"):
        read(Path(elsewhere))
    assert_cut(read(Path(elsewhere), images=tmp_path / "images"), PEOPLE[:1])


def test_pictures_of_one_name_are_told_apart_by_their_folders(read, tmp_path):
    for frame, split in enumerate(("train", "val"), 1):
        write(tmp_path / "images" / split / "a.png", scene(frame))
        write(tmp_path / "labels" / split / "a.txt", f"0 0.5 0.5 0.{frame} 0.5")
    assert [(Path(r.place.footage).parent.name, r.place.box[2]) for r in read(tmp_path).pool] == [
        ("train", 34),
        ("val", 66),
    ]
    (tmp_path / "images" / "val" / "a.png").unlink()
    with pytest.raises(ReidError, match="fits another name too"):
        read(tmp_path)


def test_boxes_follow_a_picture_that_was_scaled_but_not_one_of_another_shape(read, tmp_path):
    write_boxes(tmp_path, PEOPLE, scenes.coco(PEOPLE))
    write(tmp_path / "images" / "é 1.png", scene(1).resize((660, 380)))
    write(tmp_path / "images" / "é 2.png", scene(2).rotate(90, expand=True))
    assert [record.place.box for record in read(tmp_path).pool] == [(20, 40, 60, 120), (200, 10, 82, 166)]
    assert ("scaled" in read.guesses[0], "another shape" in read.skipped[0][1]) == (True, True)


def test_a_turned_box_is_cut_upright(read, tmp_path):
    box = Drawn(1, 100, 40, 20, 60)
    files = {name: text.replace("/>", ' rotation="90"/>') for name, text in scenes.cvat([box]).items()}
    [record] = read(write_boxes(tmp_path, [box], files)).pool
    assert record.place.box == (80, 60, 60, 20)
    expected = scene(1).crop((80, 60, 140, 80)).rotate(90, expand=True)
    assert np.abs(np.asarray(Image.open(record.path), int) - expected).max() <= 1


@pytest.mark.parametrize("has_video", [True, False])
def test_cvats_tracks_count_frames_from_zero(read, tmp_path, has_video):
    shape = '<box frame="{}" outside="{}" xtl="12" ytl="20" xbr="36" ybr="68"/>'.format
    track = '<track id="{}" label="person">{}</track>'.format
    tracks = track(0, shape(2, 0) + shape(3, 1)) + track(1, shape(2, 0))
    write(tmp_path / "annotations.xml", f"<annotations>{tracks}</annotations>")
    if has_video:
        write_video(tmp_path / "door.mp4")
    else:
        write_scenes(tmp_path / "images", ["frame_000002.PNG", "frame_000003.PNG"])
    dataset = read(tmp_path)
    assert [(Path(r.place.footage).stem, r.place.frame) for r in dataset.pool] == [
        ("door" if has_video else "frame_000002", 3)
    ] * 2
    assert len(dataset.together) == 1


@pytest.mark.parametrize(
    ("line", "box", "is_tracked"),
    [
        ("0 0.5 0.5 0.2 0.4 0.93", (132, 57, 66, 76), False),
        ("0 0.5 0.5 0.2 0.4 0.93 12", (132, 57, 66, 76), True),
        ("0 0.5 0.5 0.2 0.4 0.93 1", (132, 57, 66, 76), True),
        ("0 12 0.5 0.5 0.2 0.4", (132, 57, 66, 76), True),
        ("0 0,5 0,5 0,2 0,4", (132, 57, 66, 76), False),
        ("0 0.4 0.3 0.6 0.3 0.5 0.7", (132, 57, 66, 76), False),
        ("0 0.5 0.5 0.2 0.4" + " 0.1 0.1 2" * 17, (132, 57, 66, 76), False),
    ],
)
def test_yolos_other_lines(read, tmp_path, line, box, is_tracked):
    write(write_scenes(tmp_path, ["a.png"]) / "a.txt", line)
    [record] = read(tmp_path).pool
    assert (record.place.box, record.track is not None) == (box, is_tracked)


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.txt", "0 10 20 30 60", r"Line 1 of .*a\.txt is not in shares"),
        ("a.json", '{"images": [{"id": 1, "file_na', "not valid JSON"),
        (
            "a.json",
            {"images": [], "annotations": [{"image_id": 4, "bbox": [1]}]},
            "not laid out as COCO: '4' is missing",
        ),
        ("a.xml", "<annotation><object>", "not valid XML"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><annotation>&b;</annotation>', "not valid XML"),
        ("a.xml", "<annotation><object><bndbox><xmin>nan</xmin></bndbox></object></annotation>", "as Pascal VOC"),
        ("a.csv", "path,label,x,y,w,h\na.png,0,90,20,30,40", "could number people or classes"),
        ("a.csv", "path,x,y,w,h\na.png,1,2,,4", "Line 2 .* not four numbers"),
        ("a.json", {"regions": {"a.png": [1, 2, 3, 4]}}, r"a\.json may hold boxes"),
    ],
)
def test_a_file_of_boxes_that_cannot_be_read_is_named(read, tmp_path, name, content, reason):
    write(write_scenes(tmp_path, ["a.png"]) / name, content)
    with pytest.raises(ReidError, match=reason):
        read(tmp_path)


def test_the_folder_of_images_alone_points_to_the_boxes_beside_it(read, tmp_path):
    with pytest.raises(ReidError, match="labels may hold its boxes"):
        read(write_boxes(tmp_path, BOXES, scenes.yolo(BOXES)) / "images")


def test_a_manifests_boxes_are_cut_from_frames_and_not_from_finished_crops(read, tmp_path):
    table = write(
        tmp_path / "list.csv", 'path;identity;bbox\n1.png;ann;"[90, 20, 16, 32]"\n2.png;bob;"[50, 70, 16, 32]"'
    )
    write_scenes(tmp_path, ["1.png", "2.png"])
    assert [(r.person, r.place.box) for r in read(table).pool] == [("ann", (90, 20, 16, 32)), ("bob", (50, 70, 16, 32))]
    assert [record.path.name for record in read(table, boxes=BoxStyle.NONE).pool] == ["1.png", "2.png"]
    folder_of(tmp_path, "1.png")
    with pytest.raises(ReidError, match="Only some of the boxes"):
        read(table)
    folder_of(tmp_path, "2.png")
    assert [record.path.name for record in read(table).pool] == ["1.png", "2.png"]


def test_a_flat_export_gives_identities_only_where_each_rectangle_has_one(read, tmp_path):
    files = scenes.studio_min(BOXES)
    for row, names in zip(files["export.json"], (["ann", "bob"], "ann"), strict=True):
        row["person_id"] = names
    assert [record.person for record in read(write_boxes(tmp_path, BOXES, files)).pool] == ["ann", "bob", None]
    assert "whose rectangle" in read.skipped[0][1]
