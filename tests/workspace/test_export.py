"""Datasets and models out, and back in."""

import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image
from safetensors.numpy import load_file

from ml_backend import api
from ml_backend.core.arrays import unit
from ml_backend.workspace.versions import load_index
from ml_backend.workspace.workspace import Workspace
from tests.support.command import Reid
from tests.support.files import folder_of

FORMATS = ["csv", "folders", "market1501", "msmt17"]


@pytest.fixture(scope="module")
def reid(drawn, tmp_path_factory):
    """A trained workspace in which one crop of each person is unlabelled."""
    folder = tmp_path_factory.mktemp("exported")
    crops = shutil.copytree(drawn / "bounding_box_train", folder / "crops")
    for path in list(crops.glob("*_c1s1_000001_*")):
        path.rename(crops / f"0000_c1s1_{path.name}")
    # Beside junk, person 0 is nobody.
    (crops / "-1_c1s1_0_0.jpg").touch()
    reid = Reid(folder / "workspace")
    reid("import", crops)
    reid("name", 1, '=HYPERLINK("x")')
    reid("train")
    return reid


def listing(folder):
    with next(folder.glob("*.csv")).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def groups(rows, key):
    return {
        frozenset(key(r) for r in rows if r[column] == row[column])
        for column in ["identity"]
        for row in rows
        if row[column]
    }


@pytest.mark.parametrize("split", ["--split", "--no-split"])
@pytest.mark.parametrize("layout", FORMATS)
def test_every_format_round_trips_with_the_same_identities_and_no_model_label(reid, tmp_path, layout, split):
    out, back = tmp_path / "out", Reid(tmp_path / "back")
    reid("export", out, "--format", layout, split, "--model-labels", 0.3)
    rows = listing(out)
    guessed = [row for row in rows if row["provenance"] == "model"]
    assert guessed
    assert all("model-labelled" in row["image"] and float(row["confidence"]) >= 0.3 for row in guessed)
    assert f"no person looked at these | {len(guessed)} |" in (out / "DATA_CARD.md").read_text()
    back("import", out)
    source_of = {str(out / row["image"]): row["source"] for row in rows} | {
        row["source"]: row["source"] for row in rows
    }
    train = [row for row in rows if row["provenance"] == "import" and row["split"] in ("", "train")]
    assert groups(back.exported(), lambda row: (source_of[row["source"]], row["camera"])) == groups(
        train, lambda row: (row["source"], row["camera"])
    )
    assert len(groups(train, lambda row: row["source"])) == (17 if split == "--split" else 24)


def test_by_default_only_peoples_labels_go_out_under_names_that_loaders_take(reid, tmp_path):
    reid("export", tmp_path / "m", "--format", "market1501")
    root = tmp_path / "m" / "market1501" / "Market-1501-v15.09.15"
    assert sorted(path.name for path in root.iterdir()) == ["bounding_box_test", "bounding_box_train", "query"]
    named = [re.search(r"([-\d]+)_c(\d)", str(path)).groups() for path in root.glob("*/*.jpg")]
    assert (len(named), len(set(named))) == (120, 24 * 3)
    assert {row["provenance"] for row in listing(tmp_path / "m")} == {"import"}
    assert "as every crop's person" in reid.refusal("export", tmp_path / "2026_c3", "--format", "market1501")

    reid("export", tmp_path / "s", "--format", "msmt17")
    lines = [line.split(" ") for line in (tmp_path / "s/msmt17/MSMT17_V1/list_train.txt").read_text().splitlines()]
    assert ({int(person) for _, person in lines}, {name.split("_")[2] for name, _ in lines}) == (
        set(range(17)),
        {"01", "02", "03"},
    )


def test_a_cell_stays_text_in_a_spreadsheet(reid):
    assert {row["name"] for row in reid.exported() if row["identity"] == "1"} == {'\'=HYPERLINK("x")'}


def test_an_export_replaces_only_an_earlier_one_and_only_when_told(reid, tmp_path):
    reid("export", tmp_path / "out", "--format", "folders")
    (tmp_path / "out" / "notes.txt").touch()
    assert "--overwrite" in reid.refusal("export", tmp_path / "out")
    reid("export", tmp_path / "out", "--overwrite")
    assert sorted(p.name for p in (tmp_path / "out").glob("[!.]*")) == [
        "DATA_CARD.md",
        "images",
        "labels.csv",
        "notes.txt",
    ]
    assert "holds other files" in reid.refusal("export", folder_of(tmp_path / "mine", "images/a.png"), "--overwrite")


def test_a_set_without_cameras_gets_a_split_that_can_be_scored(reid, drawn, tmp_path):
    other = Reid(tmp_path / "workspace")
    for number, path in enumerate(sorted((drawn / "bounding_box_test").iterdir())):
        (folder := tmp_path / "crops" / f"person {path.name[:4]}").mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / f"{number}.jpg")
    other("import", tmp_path / "crops", "--format", "folders")
    other("export", tmp_path / "out", "--format", "market1501", "--test-share", 0.75)
    assert "declared, not real" in (tmp_path / "out" / "DATA_CARD.md").read_text()
    # Among six people, a model that guesses gets about 0.25.
    assert json.loads(reid("evaluate", tmp_path / "out", "--json"))["map"] > 0.6


def test_search_finds_the_person_in_an_unlabelled_crop(reid):
    rows = reid.exported()
    image = next(row["source"] for row in rows if "0000_c1s1_0007" in row["source"])
    best, second = json.loads(reid("search", image, "--camera", 1, "--top", 2, "--json"))["matches"]
    assert (Path(best["source"]).name[:4], best["name"]) == ("0007", "7")
    assert best["similarity"] > second["similarity"]
    assert "Could not read" in reid.refusal("search", reid.workspace / "reid-workspace.json")


def test_a_folder_is_searched_into_a_csv_in_which_strangers_are_nobody_known(reid, drawn, tmp_path):
    for number, row in enumerate(row for row in reid.exported() if not row["identity"]):
        shutil.copy(row["source"], tmp_path / f"known {Path(row['source']).name[10:14]} {number}.jpg")
    for number, path in enumerate((drawn / "query").iterdir()):
        shutil.copy(path, tmp_path / f"stranger {number}.jpg")
    reid("search", tmp_path, "--csv", tmp_path / "found.csv")
    text = (tmp_path / "found.csv").read_text()
    assert reid("search", tmp_path) == text
    assert "exists" in reid.refusal("search", tmp_path, "--csv", tmp_path / "found.csv")
    rows = [(Path(row["image"]).name.split(), row["name"]) for row in csv.DictReader(text.splitlines())]
    assert np.mean([name == words[1].lstrip("0") for words, name in rows if words[0] == "known"]) > 0.7
    assert np.mean([name == "nobody known" for words, name in rows if words[0] == "stranger"]) > 0.5


def test_the_onnx_model_matches_torch_and_a_workspace_starts_from_the_export(reid, drawn, tmp_path):
    out = tmp_path / "model"
    reid("export-model", out)
    with Workspace.open(reid.workspace) as workspace:
        sources = [source for source in workspace.crops.sources() if source.camera == 2][:5]
        in_the_pool = load_index(workspace.paths.index(workspace.state.published.index)).embeddings[
            [source.crop for source in sources]
        ]
    resize = json.loads((out / "preprocessing.json").read_text())["resize"]
    size = resize["width"], resize["height"]
    pixels = np.stack([Image.open(source.path).resize(size, Image.Resampling.BILINEAR) for source in sources])
    session = onnxruntime.InferenceSession(out / "model.onnx")
    for camera, count in ((None, 1), (2, 5)):
        by_torch = api.Reid(reid.workspace).embed([source.path for source in sources[:count]], camera)
        [by_onnx] = session.run(None, {"pixels": pixels[:count], "camera": np.full(count, camera or -1)})
        assert np.abs(by_onnx - by_torch).max() < 1e-3
    assert (by_onnx * in_the_pool).sum(axis=1).min() > 0.99
    with pytest.raises(Exception, match="out of data bounds"):
        session.run(None, {"pixels": pixels[:1], "camera": np.array([9])})
    assert "no camera 9" in reid.refusal("search", sources[0].path, "--camera", 9)
    assert {path.stat().st_mode & 0o044 for path in out.iterdir()} == {(out / "model.onnx").stat().st_mode & 0o044}
    assert b"site-packages" not in (out / "model.onnx").read_bytes()

    # Its image size is not this machine's default, and is kept.
    fresh = Reid(tmp_path / "fresh", REID_IMAGE_HEIGHT="")
    assert "is not a model from" in fresh.refusal("import-model", drawn)
    fresh("import-model", out)
    fresh("import", drawn / "query")
    fresh("train")
    first, second = (fresh.workspace / "models" / name for name in ("v0", "v1"))
    assert (first / "weights.safetensors").read_bytes() == (out / "weights.safetensors").read_bytes()
    card = json.loads((second / "card.json").read_text())
    assert (card["rounds"], card["architecture"]["image_height"]) == (2, 64)
    assert "has a model already" in fresh.refusal("import-model", out)


def test_a_camera_that_is_added_to_an_exported_model_loses_its_cast(reid, drawn, tmp_path):
    crops = sorted((drawn / "bounding_box_train").glob("*_c2s*"))
    pixels = np.stack([Image.open(path).resize((32, 64), Image.Resampling.BILINEAR) for path in crops])
    (tmp_path / "gate").mkdir()
    for path in crops:
        shutil.copy(path, tmp_path / "gate")
    assert "knows camera 2 already" in reid.refusal("export-model", tmp_path / "out", "--add-camera", "2=anywhere")
    reid("export-model", tmp_path / "out", "--add-camera", f"gate={tmp_path / 'gate'}")
    number = json.loads((tmp_path / "out" / "preprocessing.json").read_text())["camera"]["numbers"]["gate"]
    session = onnxruntime.InferenceSession(tmp_path / "out" / "model.onnx")
    known, added, unknown = (
        session.run(None, {"pixels": pixels, "camera": np.full(len(crops), camera)})[0] for camera in (2, number, -1)
    )
    # Only labels teach a camera's turn, and the added camera has none.
    stored = load_file(tmp_path / "out" / "projection.safetensors")
    known = unit(known @ np.linalg.inv(stored["turns"][stored["cameras"].tolist().index(2)]))
    assert np.abs(added - known).max() < np.abs(unknown - known).max() / 5


def test_the_python_api_as_its_page_shows_it(drawn, tmp_path):
    reid = api.Reid(tmp_path / "workspace")
    assert reid.import_dataset(str(drawn), people="site A").added == 144
    assert reid.status()["identities"] == 24
    assert reid.export(tmp_path / "out", "msmt17", seed=1).labelled == 144
    for call, reason in ((reid.sync, "not connected"), (lambda: reid.embed(["a.jpg"]), "no model yet")):
        with pytest.raises(api.ReidError, match=reason):
            call()
    with pytest.raises(api.ReidError, match="no format called duke"):
        reid.export(tmp_path / "other", "duke")
