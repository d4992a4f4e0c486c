"""Loading and saving weights. A load that does not fit is an error, never a random start."""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from ml_backend.errors import ReidError
from ml_backend.model.network import SiameseNetwork
from ml_backend.workspace.versions import Architecture, ModelVersion


def pretrained_network(architecture: Architecture, weights: str | None) -> SiameseNetwork:
    """An ImageNet trunk, from a Hugging Face name or a safetensors file, under new heads."""
    source = weights or f"timm/{architecture.backbone}.tv_in1k"
    state = _read(_locate(source))
    network = SiameseNetwork(architecture)
    wanted = {k: v for k, v in network.trunk.state_dict().items() if "num_batches_tracked" not in k}
    unfit = [name for name in wanted if name not in state or state[name].shape != wanted[name].shape]
    # ResNet-34 holds every tensor of ResNet-18, and more.
    stages = tuple(network.trunk.stages)
    unfit += [name for name in state if name.startswith(stages) and "conv" in name and name not in wanted]
    if unfit:
        raise ReidError(
            f"The weights {source} do not fit torchvision's {architecture.backbone} (see {unfit[0]}). "
            "Set REID_WEIGHTS and REID_BACKBONE to match."
        )
    network.trunk.load_state_dict({name: state[name] for name in wanted}, strict=False)
    return network


def load_network(version: ModelVersion) -> SiameseNetwork:
    state = _read(version.weights)
    network = SiameseNetwork(version.card().architecture, len(state["identification"]))
    network.load_state_dict(state)
    return network


def save_network(network: SiameseNetwork, version: ModelVersion) -> None:
    state = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    save_file(state, version.weights)


def _locate(source: str) -> Path:
    path = Path(source).expanduser()
    if path.exists() or path.is_absolute() or path.suffix in (".safetensors", ".pt", ".pth"):
        return path
    try:
        return Path(hf_hub_download(source, "model.safetensors"))
    except Exception as error:  # The hub's client raises from several unrelated families.
        raise ReidError(
            f"Could not download the weights {source} from Hugging Face ({type(error).__name__}). "
            "Check the name and the network, or set REID_WEIGHTS to a local .safetensors file."
        ) from error


def _read(path: Path) -> dict[str, torch.Tensor]:
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise ReidError(f"Could not read {path} as safetensors weights: {error}") from error
