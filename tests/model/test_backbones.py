"""Backbones other than the ResNets, and pools of other shapes."""

import json

import numpy as np
import onnxruntime
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import save_file

from ml_backend import api
from ml_backend.errors import ReidError
from ml_backend.model.batches import augment
from ml_backend.model.network import stripes
from ml_backend.model.pixels import usual_aspect
from ml_backend.model.presets import describe_device
from ml_backend.model.weights import pretrained_network
from ml_backend.settings import ModelOptions
from ml_backend.workspace.versions import Architecture
from tests.support.command import Reid


def own_weights(backbone, folder):
    model = timm.create_model(backbone)
    save_file(model.state_dict(), folder / f"{backbone}.safetensors")
    return model, str(folder / f"{backbone}.safetensors")


def test_a_vit_trains_on_wide_crops_and_is_exported(drawn, tmp_path):
    (tmp_path / "wide").mkdir()
    for path in (drawn / "query").iterdir():
        Image.open(path).transpose(Image.Transpose.ROTATE_90).save(tmp_path / "wide" / path.name)
    reid = Reid(
        tmp_path / "workspace", REID_BACKBONE="timm/test_vit", REID_WEIGHTS=own_weights("test_vit", tmp_path)[1]
    )
    reid("import", tmp_path / "wide")
    assert "v1 is trained and published" in reid("train")
    before, after = ((reid.workspace / "models" / v / "weights.safetensors").read_bytes() for v in ("v0", "v1"))
    assert before[-4000:] != after[-4000:]
    reid("export-model", tmp_path / "model")
    resize = json.loads((tmp_path / "model" / "preprocessing.json").read_text())["resize"]
    assert (resize["height"], resize["width"]) == (64, 128)
    session = onnxruntime.InferenceSession(tmp_path / "model" / "model.onnx")
    image = Image.open(next((tmp_path / "wide").iterdir()))
    [by_onnx] = session.run(None, {"pixels": np.asarray(image)[None], "camera": np.array([-1])})
    assert np.abs(by_onnx - api.Reid(reid.workspace).embed([image])).max() < 1e-3
    assert "works at one size alone" in reid.refusal("train", REID_IMAGE_HEIGHT="128")


def test_a_backbone_gets_its_weights_whole_or_not_at_all(tmp_path):
    def network(backbone, weights):
        return pretrained_network(
            Architecture(backbone=backbone, stages=4, image_height=64), ModelOptions(weights=weights)
        )

    model, weights = own_weights("test_convnext", tmp_path)
    assert torch.equal(network("test_convnext", weights).trunk.model.stem[0].weight, model.stem[0].weight)
    with pytest.raises(ReidError, match="do not fit test_vit"):
        network("test_vit", weights)
    with pytest.raises(ReidError, match="no model called resnet17"):
        network("resnet17", None)


@pytest.mark.parametrize(("size", "aspect"), [((64, 128), 0.5), ((40, 130), 0.5), ((90, 100), 1), ((160, 100), 1.5)])
def test_the_inputs_shape_follows_the_pool(size, aspect, tmp_path):
    Image.new("RGB", size).save(tmp_path / "usual.png")
    Image.new("RGB", (500, 10)).save(tmp_path / "odd.png")
    assert usual_aspect([None, tmp_path / "odd.png", *[tmp_path / "usual.png"] * 3]) == aspect


def test_stripes_share_a_row_that_they_cut_through():
    assert stripes(torch.tensor([0.0, 3, 9]).view(1, 1, 3, 1), 2).tolist() == [[1, 7]]


def test_each_crop_is_shifted_mirrored_and_patched_by_itself():
    ramp = torch.arange(32, dtype=torch.uint8).view(1, 1, 32, 1).expand(400, 64, 32, 3)
    changed = augment(ramp, np.random.default_rng(0))
    patched = (changed[..., 0] != changed[..., 1]).float().mean(dim=(1, 2))
    mirrored = changed[:, -1, 0, 0] > changed[:, -1, -1, 0]
    assert [float(each.float().mean()) for each in (patched > 0, mirrored)] == pytest.approx([0.5, 0.5], abs=0.08)
    assert 0.2 < patched.max() <= 0.44 * 0.6
    assert len(changed[~mirrored, -1, 0, 0].round().unique()) == 3


def test_a_device_that_cannot_run_a_kernel_is_named(monkeypatch):
    def fail(*_):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    assert describe_device("cpu").startswith("CPU with")
    monkeypatch.setattr(torch.nn.functional, "conv2d", fail)
    with pytest.raises(ReidError, match=r"no kernel image.*REID_DEVICE=cpu"):
        describe_device("cpu")
