"""The siamese network (section III-B): one shared ResNet, and two heads on its feature."""

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional

from ml_backend.workspace.versions import Architecture

FEATURES = 512
SHARPNESS = 16.0
# Horizontal stripes that the feature reads from the third and fourth stage.
_NECK_STRIPES = (4, 2)
_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Trunk(nn.Module):
    """A torchvision ResNet up to its last used stage, under torchvision's parameter names."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        resnet = torchvision.models.get_model(architecture.backbone)
        self.conv1, self.bn1, self.maxpool = resnet.conv1, resnet.bn1, resnet.maxpool
        self.stages = [f"layer{number + 1}" for number in range(architecture.stages)]
        for name in self.stages:
            self.add_module(name, getattr(resnet, name))
        self.widths = [64, *(resnet.fc.in_features >> (3 - n) for n in range(architecture.stages))]
        for name, values in (("mean", _IMAGENET_MEAN), ("deviation", _IMAGENET_DEVIATION)):
            self.register_buffer(name, 255 * torch.tensor(values).view(3, 1, 1), persistent=False)
        # The stem's edge and colour filters carry over as they are.
        self.conv1.requires_grad_(False)
        self.bn1.requires_grad_(False)

    def forward(self, pixels: Tensor) -> list[Tensor]:
        """(B, H, W, 3) RGB from 0 to 255, to the maps of the stem and of each stage."""
        images = (pixels.permute(0, 3, 1, 2) - self.mean) / self.deviation
        maps = [self.maxpool(self.bn1(self.conv1(images))).relu_()]
        for name in self.stages:
            maps.append(self.get_submodule(name)(maps[-1]))
        return maps


class SiameseNetwork(nn.Module):
    def __init__(self, architecture: Architecture, identities: int = 0) -> None:
        super().__init__()
        self.architecture = architecture
        self.trunk = Trunk(architecture)
        pooled = sum(w * n for w, n in zip(self.trunk.widths[3:], _NECK_STRIPES, strict=False))
        self.neck = nn.Sequential(
            nn.BatchNorm1d(pooled), nn.Linear(pooled, FEATURES, bias=False), nn.BatchNorm1d(FEATURES)
        )
        self.identification = nn.Parameter(torch.zeros(identities, FEATURES))
        # It starts as a threshold on the cosine, and learns which components matter.
        self.verification = nn.Linear(FEATURES, 1)
        nn.init.constant_(self.verification.weight, -SHARPNESS / 2)
        nn.init.constant_(self.verification.bias, SHARPNESS * 0.6)

    def forward(self, pixels: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Each crop's feature (B, FEATURES), of length one, and the trunk's maps."""
        maps = self.trunk(pixels)
        pooled = [stripes(map_, n) for map_, n in zip(maps[3:], _NECK_STRIPES, strict=False)]
        return functional.normalize(self.neck(torch.cat(pooled, dim=1)).float()), maps

    def class_weights(self) -> Tensor:
        """The identification head is linear in the feature, with these weights: (K, FEATURES)."""
        return SHARPNESS * functional.normalize(self.identification, eps=1.0)

    def identify(self, features: Tensor) -> Tensor:
        return features @ self.class_weights().T

    def verify(self, features: Tensor) -> Tensor:
        """The "same person" logit of every pair (B, B), from the squared difference of its features."""
        # w·(a - b)² multiplied out, which spares a (B, B, FEATURES) tensor and its gradient.
        weighted = features * self.verification.weight
        own = (weighted * features).sum(dim=1)
        return own[:, None] + own - 2 * weighted @ features.T + self.verification.bias


def stripes(map_: Tensor, count: int) -> Tensor:
    """The mean of each horizontal stripe of a (B, C, H, W) map: (B, count * C)."""
    batch, channels = map_.shape[:2]
    return map_.permute(0, 2, 3, 1).reshape(batch, count, -1, channels).mean(dim=2).flatten(1).float()
