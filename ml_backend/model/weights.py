"""Loading and saving weights. A load that does not fit is an error, never a random start."""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from ml_backend.errors import ReidError
from ml_backend.model.network import SiameseNetwork
from ml_backend.model.trunks import ResNetTrunk, TimmTrunk, Trunk, timm_config
from ml_backend.settings import RESNETS, ModelOptions
from ml_backend.workspace.versions import Architecture, ModelVersion


def pretrained_network(architecture: Architecture, options: ModelOptions) -> SiameseNetwork:
    """A pre-trained trunk, from a Hugging Face name or a safetensors file, under new heads."""
    backbone = architecture.backbone
    source = options.weights_for(backbone) or timm_config(backbone).hf_hub_id
    if not source:
        raise ReidError(f"timm has no weights for {backbone}. Set REID_WEIGHTS to a .safetensors file.")
    try:
        trunk = (_resnet_from if backbone in RESNETS else _timm_model_from)(architecture, _locate(source))
    except (RuntimeError, KeyError, ValueError) as error:
        detail = " ".join(str(error).split())[:160]
        raise ReidError(
            f"The weights {source} do not fit {backbone} ({detail}). Set REID_WEIGHTS and REID_BACKBONE to match."
        ) from error
    return SiameseNetwork(architecture, trunk=trunk)


def _resnet_from(architecture: Architecture, path: Path) -> Trunk:
    state, trunk = _read(path), ResNetTrunk(architecture)
    wanted = {k: v for k, v in trunk.state_dict().items() if "num_batches_tracked" not in k}
    unfit = [name for name in wanted if name not in state or state[name].shape != wanted[name].shape]
    # ResNet-34 holds every tensor of ResNet-18, and more.
    unfit += [name for name in state if name.startswith(tuple(trunk.stages)) and "conv" in name and name not in wanted]
    if unfit:
        raise ValueError(f"see {unfit[0]}")
    trunk.load_state_dict({name: state[name] for name in wanted}, strict=False)
    return trunk


def _timm_model_from(architecture: Architecture, path: Path) -> Trunk:
    # timm would unpickle a file of another kind.
    if path.suffix != ".safetensors":
        raise ReidError(f"Could not read {path} as weights. Give a .safetensors file.")
    names, trunk = _read(path).keys(), TimmTrunk(architecture, path)
    # timm itself only logs what a file lacks, and leaves those weights random.
    if missing := [name for name, _ in trunk.model.named_parameters() if name not in names]:
        raise ValueError(f"see {missing[0]}")
    return trunk


def load_network(version: ModelVersion) -> SiameseNetwork:
    state = _read(version.weights)
    network = SiameseNetwork(version.card().architecture, len(state["identification"]))
    network.load_state_dict(state)
    return network


def save_network(network: SiameseNetwork, version: ModelVersion) -> None:
    state = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    # safetensors' own writer makes files that only their owner can read.
    version.weights.write_bytes(save(state))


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
