"""Backbones. Each takes (B, H, W, 3) RGB from 0 to 255, and gives the maps of its stem and of each stage."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from ml_backend.errors import ReidError
from ml_backend.workspace.versions import Architecture

_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Trunk(nn.Module):
    mean: Tensor
    deviation: Tensor
    widths: list[int]
    fits_any_size = True

    def __init__(self, mean: Sequence[float], deviation: Sequence[float]) -> None:
        super().__init__()
        for name, values in (("mean", mean), ("deviation", deviation)):
            self.register_buffer(name, 255 * torch.tensor(values).view(3, 1, 1), persistent=False)

    def normalised(self, pixels: Tensor) -> Tensor:
        return (pixels.permute(0, 3, 1, 2) - self.mean) / self.deviation

    def speed_up(self) -> None:
        """For a copy that will only embed."""


class ResNetTrunk(Trunk):
    """A ResNet up to its last used stage, under the parameter names that torchvision and timm share."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(_IMAGENET_MEAN, _IMAGENET_DEVIATION)
        resnet = torchvision.models.get_model(architecture.backbone)
        self.conv1, self.bn1, self.maxpool = resnet.conv1, resnet.bn1, resnet.maxpool
        self.stages = [f"layer{number + 1}" for number in range(architecture.stages)]
        for name in self.stages:
            self.add_module(name, getattr(resnet, name))
        self.widths = [64, *(resnet.fc.in_features >> (3 - n) for n in range(architecture.stages))]
        # The stem's edge and colour filters carry over as they are.
        self.conv1.requires_grad_(False)
        self.bn1.requires_grad_(False)

    def forward(self, pixels: Tensor) -> list[Tensor]:
        maps = [self.maxpool(self.bn1(self.conv1(self.normalised(pixels)))).relu_()]
        for name in self.stages:
            maps.append(self.get_submodule(name)(maps[-1]))
        return maps

    def speed_up(self) -> None:
        """Each batch norm is declared right after the convolution that feeds it, and is folded into that."""
        for parent in list(self.modules()):
            for (name, layer), (next_name, following) in pairwise(list(parent.named_children())):
                if isinstance(layer, nn.Conv2d) and isinstance(following, nn.BatchNorm2d):
                    setattr(parent, name, fuse_conv_bn_eval(layer, following))
                    setattr(parent, next_name, nn.Identity())


class TimmTrunk(Trunk):
    """Any other of timm's models. Evenly spaced blocks stand for the stem and the stages."""

    def __init__(self, architecture: Architecture, weights: Path | None = None) -> None:
        import timm

        config = timm_config(architecture.backbone)
        super().__init__(config.mean, config.std)
        self.fits_any_size = not config.fixed_input_size
        options: dict[str, Any] = {} if self.fits_any_size else {"img_size": architecture.image_size}
        if weights:
            options |= {"pretrained": True, "pretrained_cfg_overlay": {"file": str(weights), "custom_load": False}}
        self.model: Any = timm.create_model(architecture.backbone, num_classes=0, **options).eval()
        if not hasattr(self.model, "forward_intermediates"):
            raise ReidError(
                f"timm's {architecture.backbone} does not give its inner maps. Choose another REID_BACKBONE."
            )
        self._count = architecture.stages + 1
        with torch.no_grad():
            self.widths = [each.shape[1] for each in self(torch.zeros(1, *architecture.image_size, 3))]

    def forward(self, pixels: Tensor) -> list[Tensor]:
        maps = self.model.forward_intermediates(self.normalised(pixels), norm=True, intermediates_only=True)
        return [maps[place] for place in np.linspace(0, len(maps) - 1, self._count).round().astype(int).tolist()]


def timm_config(backbone: str) -> Any:
    import timm

    if not timm.is_model(backbone):
        raise ReidError(f"timm has no model called {backbone}. Check REID_BACKBONE.")
    return timm.models.get_pretrained_cfg(backbone) or timm.models.PretrainedCfg()
