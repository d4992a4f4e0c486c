"""What each kind of device runs unless it is told otherwise."""

import torch

from ml_backend.errors import ReidError
from ml_backend.settings import RESNETS, ModelOptions
from ml_backend.workspace.versions import Architecture

BATCH = 128
_LEAST_STEPS = 30
_REFINED_HEIGHT = 192
_REFINING_PACE, _TOUCH_UP_PACE = 0.6, 0.3
_PASSES_OVER_POOL = {"cpu": 1.5, "mps": 1.5, "cuda": 8}


def pick_device(name: str) -> torch.device:
    if (name == "cuda" and not torch.cuda.is_available()) or (name == "mps" and not torch.backends.mps.is_available()):
        raise ReidError(f"REID_DEVICE is {name}, but torch sees no GPU of that kind. Check the driver, or unset it.")
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    return torch.device(name)


def describe_device(name: str) -> str:
    """It runs a real kernel, because torch also lists cards that its build has no kernels for."""
    device = pick_device(name)
    kind, dtype = (
        torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper(),
        compute_type(device),
    )
    try:
        probe = torch.ones(1, 8, 8, 8, device=device, dtype=dtype)
        torch.nn.functional.conv2d(probe, probe).relu().item()
    except RuntimeError as error:
        raise ReidError(
            f"torch {torch.__version__} cannot run on the {kind}: {str(error).splitlines()[0]}. "
            "Install a build of torch that supports it, or set REID_DEVICE=cpu."
        ) from error
    return f"{kind} with {str(dtype).removeprefix('torch.')}"


def compute_type(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    # Emulated bfloat16 is slower than float32, and oneDNN's own test counts emulation as support.
    return torch.bfloat16 if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() else torch.float32


def architecture_for(options: ModelOptions, device: torch.device, aspect: float = 0.5) -> Architecture:
    on_gpu = device.type == "cuda"
    backbone = options.layers or ("resnet50" if on_gpu else "resnet18")
    if options.stages == 3 and backbone not in RESNETS:
        raise ReidError(f"REID_STAGES is for {' and '.join(RESNETS)} alone. Unset it for {backbone}.")
    return Architecture(
        backbone=backbone,
        stages=options.stages or (3 if backbone == "resnet18" else 4),
        image_height=options.image_height or (256 if on_gpu else 128),
        aspect=aspect,
    )


def refined(architecture: Architecture, *, may_grow: bool) -> Architecture:
    """More accurate and several times slower, so it is for a model that short trainings no longer improve."""
    height = max(architecture.image_height, _REFINED_HEIGHT * may_grow)
    return architecture.model_copy(update={"image_height": height, "mirrors": True})


def pace_for(architecture: Architecture, rounds: int) -> float:
    """The share of the usual learning rates. At full pace, one round's training would only unsettle a refined model."""
    if not architecture.mirrors:
        return 1.0
    return _REFINING_PACE if rounds > 1 else _TOUCH_UP_PACE


def steps_for(options: ModelOptions, device: torch.device, crops: int) -> int:
    """Set by the pool and not by the labels, so that every round costs the same."""
    return options.train_steps or max(_LEAST_STEPS, round(_PASSES_OVER_POOL[device.type] * crops / BATCH))
