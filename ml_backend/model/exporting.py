"""A model as files for other programs, and for another workspace to start from."""

import json
import logging
import shutil
import warnings
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import save

from ml_backend.core.retrieval.holdout import Threshold
from ml_backend.errors import ReidError
from ml_backend.model.encoder import Encoder
from ml_backend.model.weights import load_network
from ml_backend.workspace.damage import DamagedFileError
from ml_backend.workspace.files import publishing
from ml_backend.workspace.versions import ModelCard, ModelVersion

DESCRIPTION = "preprocessing.json"


def write_model(
    version: ModelVersion, encoder: Encoder, camera_names: Mapping[int, str], threshold: Threshold | None, folder: Path
) -> None:
    exported, (height, width) = ModelVersion(folder), encoder.card.architecture.image_size
    for name in (version.weights.name, "card.json"):
        shutil.copyfile(version.folder / name, exported.folder / name)
    (folder / "projection.safetensors").write_bytes(save(dict(encoder.named_buffers(recurse=False))))
    description = {
        "pixels": {"shape": ["batch", height, width, 3], "type": "uint8", "colours": "RGB"},
        "resize": {"height": height, "width": width, "method": "Pillow's BILINEAR, without keeping the aspect"},
        "camera": {
            "shape": ["batch"],
            "type": "int64",
            "unknown": -1,
            "numbers": {camera_names.get(n, str(n)): n for n in encoder.cameras.tolist() if n >= 0},
        },
        "embedding": {"shape": ["batch", encoder.mapping.shape[1]], "type": "float32", "compare_by": "dot product"},
        "same_person": threshold and threshold._asdict(),
    }
    (folder / DESCRIPTION).write_text(json.dumps(description, indent=2), encoding="utf-8")
    example = torch.zeros((2, height, width, 3), dtype=torch.uint8), torch.zeros(2, dtype=torch.int64)
    batch = torch.export.Dim("batch")
    # The exporter reports its own deprecations and each optional library that it lacks.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            encoder,
            example,
            input_names=["pixels", "camera"],
            output_names=["embedding"],
            dynamic_shapes=({0: batch}, {0: batch}),
            verbose=False,
        )
    assert program is not None
    # Each node would carry the stack trace that made it, with this machine's paths.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    program.save(folder / "model.onnx", external_data=False)


def copy_model(folder: Path, destination: ModelVersion) -> ModelCard:
    """An export's network, once it is known to load."""
    exported = ModelVersion(folder)
    try:
        card = exported.card()
        load_network(exported)
    except DamagedFileError as error:
        raise ReidError(
            f"{folder} is not a model from `reid export-model`: it has no sound {error.path.name}."
        ) from None
    except (OSError, KeyError, RuntimeError) as error:
        raise ReidError(f"{folder} is not a model from `reid export-model`: {str(error).splitlines()[0]}") from None
    shutil.rmtree(destination.folder, ignore_errors=True)
    with publishing(destination.folder) as scratch:
        for name in (exported.weights.name, "card.json"):
            shutil.copyfile(folder / name, scratch / name)
    return card
