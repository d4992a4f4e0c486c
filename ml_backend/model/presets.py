"""What each kind of device runs unless it is told otherwise."""

import torch

from ml_backend.errors import ReidError
from ml_backend.settings import Backbone, ModelOptions
from ml_backend.workspace.versions import Architecture

BATCH = 128
_LEAST_STEPS = 30
_PASSES_OVER_POOL = {"cpu": 1.5, "cuda": 8}


def pick_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise ReidError("REID_DEVICE is cuda, but torch sees no GPU. Check the driver, or unset it.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def describe_device(name: str) -> str:
    device = pick_device(name)
    kind = torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
    return f"{kind} with {str(compute_type(device)).removeprefix('torch.')}"


def compute_type(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    # Emulated bfloat16 is slower than float32, and oneDNN's own test counts emulation as support.
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def architecture_for(options: ModelOptions, device: torch.device) -> Architecture:
    on_gpu = device.type == "cuda"
    backbone = options.backbone or (Backbone.RESNET50 if on_gpu else Backbone.RESNET18)
    return Architecture(
        backbone=backbone,
        stages=options.stages or (3 if backbone is Backbone.RESNET18 else 4),
        image_height=options.image_height or (256 if on_gpu else 128),
    )


def steps_for(options: ModelOptions, device: torch.device, crops: int) -> int:
    """Set by the pool and not by the labels, so that every round costs the same."""
    return options.train_steps or max(_LEAST_STEPS, round(_PASSES_OVER_POOL[device.type] * crops / BATCH))
