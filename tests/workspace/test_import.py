import os
import shutil

import numpy as np
import pytest
from PIL import Image

from ml_backend import api
from ml_backend.curation import importing
from ml_backend.workspace.workspace import Workspace
from tests.support.command import Reid
from tests.support.files import folder_of, noise


@pytest.fixture
def reid(tmp_path):
    return Reid(tmp_path / "workspace")


def counts(reid):
    status = reid.status()
    return [status[name] for name in ("crops", "labelled", "identities", "cameras", "answers")]


def test_markets_layout_brings_its_training_split_with_labels(reid, drawn):
    reid("import", drawn)
    assert counts(reid) == [144, 144, 24, 3, 0]
    rows = reid.exported()
    assert len({(row["identity"], row["source"].rpartition("/")[2][:4]) for row in rows}) == 24
    assert all(f"_c{row['camera']}s" in row["source"] for row in rows)


def test_hidden_labels_leave_no_trace_but_the_source_path(reid, drawn):
    reid("import", drawn, "--hide-labels")
    assert counts(reid) == [144, 0, 0, 3, 0]
    assert {row["identity"] for row in reid.exported()} == {""}
    assert not [path for path in (reid.workspace / "images").rglob("*") if "_c" in path.name]


def test_a_second_import_adds_only_what_is_new(reid, tmp_path):
    crops = folder_of(tmp_path / "crops", "0001_c1s1_1_0.jpg", "0002_c1s1_1_0.jpg")
    reid("import", crops)
    assert "Added 0 crops and 0 labels" in reid("import", crops)
    folder_of(crops, "0001_c2s1_1_0.jpg", first_seed=5)
    assert "Added 1 crops and 1 labels" in reid("import", crops)
    moved = folder_of(shutil.move(crops, tmp_path / "moved"), "0002_c2s1_1_0.jpg", first_seed=6)
    reid("import", moved)
    assert counts(reid) == [4, 4, 2, 2, 0]


def test_person_1_of_another_dataset_is_someone_else(reid, tmp_path):
    reid("import", folder_of(tmp_path / "a", "0001_c1s1_1_0.jpg"))
    reid("import", folder_of(tmp_path / "b", "0001_c1s1_1_0.jpg", first_seed=1))
    assert reid.status()["identities"] == 2
    for seed, name in enumerate("cd", 2):
        reid("import", folder_of(tmp_path / name, "0001_c1s1_1_0.jpg", first_seed=seed), "--people", "mall")
    assert [row["identity"] for row in reid.exported()] == ["1", "2", "3", "3"]


def test_a_crop_that_another_import_labelled_otherwise_is_reported(reid, tmp_path):
    reid("import", folder_of(tmp_path / "a", "ann/1.png", "bob/1.png"), "--people", "mall")
    again = folder_of(tmp_path / "b", "ann/1.png", "ann/2.png", "bob/3.png")
    [line] = reid.attempt("import", again, "--people", "mall").err.splitlines()
    assert line == f"Ignored the label of {again}/ann/2.png: an identical crop has another."
    assert [row["name"] for row in reid.exported()] == ["ann", "bob", "ann", "bob", "bob"]


def test_an_interrupted_import_resumes(reid, drawn, monkeypatch):
    def interrupt(what, done, total):
        if done == 120:
            raise KeyboardInterrupt

    monkeypatch.setattr(importing, "_AT_ONCE", 50)
    with pytest.raises(KeyboardInterrupt):
        api.Reid(reid.workspace, progress=interrupt).import_dataset(drawn)
    assert counts(reid)[0] == 100
    assert "Added 44 crops and 144 labels" in reid("import", drawn)
    assert counts(reid) == [144, 144, 24, 3, 0]


def test_a_dry_run_says_what_it_found_and_makes_no_workspace(reid, drawn, tmp_path):
    copy = shutil.copytree(drawn, tmp_path / "copy")
    (copy / "bounding_box_train" / "0001_c1s1_9_0.jpg").touch()
    done = reid.attempt("import", copy, "--dry-run", "--sheet", tmp_path / "sheet.png")
    assert "as Market-1501." in done.out
    assert "pool    145 crops, 24 identities, 3 cameras" in done.out
    assert "query   24 crops, 8 identities, 3 cameras; not imported" in done.out
    assert "0001_c1s1_9_0.jpg: it is not a JPEG" in done.err
    assert not reid.workspace.exists()
    assert Image.open(tmp_path / "sheet.png").height > 24 * 120 // 4


def test_junk_is_left_out_and_a_distractor_is_nobody(reid, tmp_path):
    names = "-1_c1s1_1_0.jpg", "0000_c1s1_1_0.jpg", "0007_c12s1_1_0.jpg.jpg"
    reid("import", folder_of(tmp_path / "unzipped" / "Market" / "bounding_box_train", *names).parents[1])
    assert [(row["identity"], row["camera"]) for row in reid.exported()] == [("", "1"), ("1", "12")]


def test_identical_files_are_one_crop_and_a_conflict_is_reported(reid, tmp_path):
    crops = folder_of(tmp_path / "crops", "0001_c1s1_1_0.jpg")
    shutil.copy(crops / "0001_c1s1_1_0.jpg", crops / "0002_c1s1_1_0.jpg")
    assert "0002_c1s1_1_0.jpg: an identical crop has another" in reid.attempt("import", crops).err
    assert counts(reid)[:3] == [1, 1, 1]
    assert len(reid.exported()) == 2


def test_a_plain_folder_as_people_have_it(reid, tmp_path):
    good = ["A.JPG", 'día 1/=a,"b".png', "[x]\n.webp"]
    crops = folder_of(tmp_path / "crops", *good, "._A.JPG", "__MACOSX/A.JPG", ".trash/b.jpg", "Thumbs.db")
    (crops / "empty.jpg").touch()
    (crops / "cut.png").write_bytes((crops / "A.JPG").read_bytes()[:200])
    os.mkfifo(crops / "pipe.jpg")
    done = reid.attempt("import", crops)
    assert done.code == 0
    assert [line.split("/")[-1].split(":")[0] for line in done.err.splitlines()] == ["cut.png", "empty.jpg", "pipe.jpg"]
    assert {row["source"] for row in reid.exported()} == {str(crops / name) for name in good}
    assert counts(reid) == [3, 0, 0, 0, 0]


def test_a_crop_looks_the_same_however_it_was_saved(reid, tmp_path):
    grey, crops = noise(0).convert("L"), tmp_path / "crops"
    crops.mkdir()
    for mode, suffix in (("L", "png"), ("RGBA", "png"), ("P", "png"), ("CMYK", "tif"), ("RGB", "bmp")):
        grey.convert(mode).save(crops / f"{mode}.{suffix}")
    Image.fromarray(np.asarray(grey).astype(np.uint16) * 257).save(crops / "16-bit.png")
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "a camera's name"
    grey.rotate(90, expand=True).save(crops / "turned.png", exif=exif)
    reid("import", crops)
    with Workspace.open(reid.workspace) as workspace:
        stored = [Image.open(workspace.paths.crops / name) for name in workspace.crops.files()]
    assert [image.tobytes() for image in stored] == [grey.convert("RGB").tobytes()] * 7
    assert not any(image.getexif() for image in stored)


def test_an_image_past_the_limit_is_skipped_by_name(reid, tmp_path):
    crops = folder_of(tmp_path / "crops", "good.png")
    Image.new("1", (10_000, 9_000)).save(crops / "vast.png")
    assert "vast.png: it has over 80,000,000 pixels" in reid.attempt("import", crops).err


def test_a_workspace_inside_the_folder_is_not_imported_into_itself(tmp_path):
    crops = folder_of(tmp_path, "a.jpg")
    reid = Reid(crops / "workspace")
    reid("import", crops)
    reid("import", crops)
    assert len(reid.exported()) == 1


def test_mistakes_get_a_message_that_names_the_cause(reid, tmp_path):
    (tmp_path / "empty").mkdir()
    assert "does not exist" in reid.refusal("import", tmp_path / "missing")
    assert "holds no crops" in reid.refusal("import", tmp_path / "empty")
    assert "no workspace at" in reid.refusal("status")
    assert "cat.jpg lies among" in reid.refusal("import", folder_of(tmp_path / "m", "bounding_box_train/cat.jpg"))
    crops = folder_of(tmp_path / "crops", "a.jpg")
    assert "holds other files" in reid.refusal("import", crops, "--workspace", crops)
    assert "REID_BUDGET is not valid" in reid.refusal("import", crops, REID_BUDGET="20")
    reid("import", crops)
    assert "not connected" in reid.refusal("sync")
    assert "Set REDIS_URL" in reid.refusal("serve")
    assert "LABEL_STUDIO_URL is not valid" in reid.refusal("connect", LABEL_STUDIO_URL="my server")
    assert "Set LABEL_STUDIO_API_KEY" in reid.refusal("connect", "--url", "http://127.0.0.1:1")
    reid("export", tmp_path / "out")
    assert "--overwrite" in reid.refusal("export", tmp_path / "out")
    (reid.workspace / "reid-workspace.json").write_text('{"format": 99, "id": "a"}')
    assert "format 99" in reid.refusal("status")


def test_an_overwritten_file_does_not_inherit_the_label_of_what_it_was(reid, tmp_path):
    crops = folder_of(tmp_path / "crops", "0001_c1s1_1_0.jpg")
    reid("import", crops)
    reid("import", folder_of(crops, "0001_c1s1_1_0.jpg", first_seed=1), "--hide-labels")
    now, before = reid.exported()
    assert (now["source"], now["identity"]) == (str(crops / "0001_c1s1_1_0.jpg"), "")
    assert (Image.open(before["source"]).tobytes(), before["identity"]) == (noise(0).tobytes(), "1")


def test_labels_imported_after_people_have_labelled_join_their_identities(reid, tmp_path):
    crops = folder_of(tmp_path / "crops", "0005_c1s1_1_0.jpg", "0005_c2s1_1_0.jpg")
    reid("import", crops, "--hide-labels")
    reid("move", 0, "--to", "new")
    reid("import", crops)
    assert [row["identity"] for row in reid.exported()] == ["1", "1"]


def test_a_stray_image_among_markets_names_is_named(reid, tmp_path):
    crops = folder_of(tmp_path / "crops", "0005_c1s1_1_0.jpg", "0005_c2s1_1_0.jpg", "preview.jpg")
    assert "preview.jpg lies among" in reid.refusal("import", crops)
