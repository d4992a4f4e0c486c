"""MSMT17 and CUHK03, on generated files."""

import json

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from ml_backend.core.retrieval.scoring import Crops, score_single_shot
from ml_backend.errors import ReidError
from tests.support.command import Reid
from tests.support.files import cuhk03_crop, folder_of, write_cuhk03


@pytest.fixture(scope="module")
def mat(tmp_path_factory):
    return write_cuhk03(tmp_path_factory.mktemp("cuhk03_release") / "cuhk-03.mat")


def people_and_cameras(records):
    return [(record.person, int(record.camera)) for record in records]


@pytest.mark.parametrize(
    ("version", "train", "test"), [("V1", "train", "test"), ("V2", "mask_train_v2", "mask_test_v2")]
)
def test_msmt17(read, tmp_path, version, train, test):
    root = tmp_path / f"MSMT17_{version}"
    listed = {"train": [(0, 1), (1, 15)], "val": [(1, 3)], "query": [(0, 2)], "gallery": [(0, 12), (1, 2)]}
    for part, crops in listed.items():
        names = [f"{person:04}/{person:04}_000_{camera:02}_0303morning_0015_0.jpg" for person, camera in crops]
        folder_of(root / (train if part in ("train", "val") else test), *names)
        (root / f"list_{part}.txt").write_text("".join(f"{name} {int(name[:4])}\r\n" for name in names) + "\r\n")
    dataset = read(tmp_path)
    assert dataset.layout == f"MSMT17 {version}"
    assert people_and_cameras(dataset.pool) == [("0", 1), ("1", 15), ("1", 3)]
    assert people_and_cameras(dataset.query + dataset.gallery) == [("0", 2), ("0", 12), ("1", 2)]
    assert all(record.path.is_file() for record in dataset.pool + dataset.query + dataset.gallery)
    (root / "list_val.txt").write_text("../0000_000_01_x_0.jpg 0")
    with pytest.raises(ReidError, match=r"Line 1 of .*list_val"):
        read(root)


def test_cuhk03_asks_which_boxes_and_keeps_a_splits_people_out_of_the_pool(read, mat):
    with pytest.raises(ReidError, match=r"--format cuhk03-detected, or .* --format cuhk03-labeled"):
        read(mat.parent)
    dataset = read(mat.parent, format="cuhk03-labeled", split="7")
    assert ({record.person for record in dataset.query}, dataset.single_shot) == ({"3_001", "3_002"}, True)
    assert (len(dataset.pool), len({record.person for record in dataset.pool})) == (64, 8)
    record = next(record for record in dataset.pool if record.source == f"{mat}#labeled/2_001_2_07")
    assert Image.open(record.path).tobytes() == cuhk03_crop("labeled", 2, 1, 6).tobytes()
    assert (record.person, record.camera) == ("2_001", "4")
    with pytest.raises(ReidError, match="no split 21"):
        read(mat, format="cuhk03-labeled", split="21")


def test_cuhk03s_new_protocol(read, mat):
    files = np.array([["1_001_1_01.png"], ["2_001_1_02.png"], ["2_001_2_06.png"]], dtype=object)
    config = {"filelist": files, "train_idx": [[1]], "query_idx": [[2]], "gallery_idx": [[3]]}
    savemat(mat.with_name("cuhk03_new_protocol_config_detected.mat"), config)
    dataset = read(mat, format="cuhk03-detected", split="new")
    assert people_and_cameras(dataset.pool + dataset.query + dataset.gallery) == [
        ("1_001", 1),
        ("2_001", 3),
        ("2_001", 4),
    ]
    assert not dataset.single_shot
    with pytest.raises(ReidError, match="config_labeled"):
        read(mat, format="cuhk03-labeled", split="new")


def test_cuhk03s_folder_form(read, tmp_path):
    for boxes in ("detected", "labeled"):
        folder_of(tmp_path / "cuhk03-np" / boxes, "bounding_box_train/0001_c1_1.png", "query/0002_c2_9.png")
    with pytest.raises(ReidError, match="--format cuhk03-labeled"):
        read(tmp_path)
    for dataset in (read(tmp_path, format="cuhk03-labeled"), read(tmp_path / "cuhk03-np" / "labeled")):
        assert people_and_cameras(dataset.pool + dataset.query) == [("1", 1), ("2", 2)]
        assert "labeled" in dataset.pool[0].source


def test_a_file_that_is_no_cuhk03_is_named(read, tmp_path):
    (tmp_path / "cuhk-03.mat").write_text("a page about downloading it")
    with pytest.raises(ReidError, match=r"Could not read .*cuhk-03\.mat"):
        read(tmp_path, format="cuhk03-detected")


def test_single_shot_on_a_case_worked_out_on_paper():
    # The match beats one of the stranger's two crops, so it is first in half the draws, and second in the full list.
    def crops(angles, people, cameras):
        return Crops(np.c_[np.cos(angles), np.sin(angles)], np.array(people), np.array(cameras))

    gallery = crops([0, 0.2, 0.1, 0.3], [1, 1, 2, 2], [1, 2, 2, 2])
    scores = score_single_shot(crops([0], [1], [1]), gallery, draws=4000)
    assert scores == pytest.approx({"rank1": 0.5, "rank5": 1, "rank10": 1, "map": 0.5}, abs=0.03)


def test_cuhk03s_splits_serve_simulate_and_evaluate(mat, tmp_path, monkeypatch):
    monkeypatch.setattr("ml_backend.datasets.formats.cuhk03.SPLITS", 2)
    reid, dataset = Reid(tmp_path / "workspace"), (mat, "--format", "cuhk03-detected")
    options = "--strategy", "random", "--seeds", 1, "--budget", 0.05, "--out", tmp_path / "out"
    reid("simulate", *dataset, "--split", "all", *options)
    assert [run["split"] for run in json.loads((tmp_path / "out" / "results.json").read_text())["runs"]] == ["1", "2"]
    reid("import", *dataset, "--hide-labels")
    reid("train")
    assert json.loads(reid("evaluate", *dataset, "--json"))["map"] > 0.99
    assert "would flatter" in reid.refusal("evaluate", *dataset, "--split", "all")
