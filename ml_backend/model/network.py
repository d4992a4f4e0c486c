"""The siamese network (section III-B): one shared backbone, and two heads on its feature."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ml_backend.model.trunks import ResNetTrunk, TimmTrunk, Trunk
from ml_backend.settings import RESNETS
from ml_backend.workspace.versions import Architecture

FEATURES = 512
SHARPNESS = 16.0
# Horizontal stripes that the feature reads from the third and fourth stage.
_NECK_STRIPES = (4, 2)


class SiameseNetwork(nn.Module):
    def __init__(self, architecture: Architecture, identities: int = 0, trunk: Trunk | None = None) -> None:
        super().__init__()
        self.architecture = architecture
        self.trunk = trunk or (ResNetTrunk if architecture.backbone in RESNETS else TimmTrunk)(architecture)
        pooled = sum(w * n for w, n in zip(self.trunk.widths[3:], _NECK_STRIPES, strict=False))
        # If trained, it would shrink to the few directions that part the training people, and blur strangers.
        narrowing = nn.Linear(pooled, FEATURES, bias=False).requires_grad_(False)
        nn.init.orthogonal_(narrowing.weight)
        self.neck = nn.Sequential(nn.BatchNorm1d(pooled), narrowing, nn.BatchNorm1d(FEATURES))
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
    batch, channels, height = map_.shape[:3]
    if height % count:
        map_ = map_.repeat_interleave(count, dim=2)
    return map_.permute(0, 2, 3, 1).reshape(batch, count, -1, channels).mean(dim=2).flatten(1).float()


def middle_stripes(map_: Tensor, count: int) -> Tensor:
    """Of the middle half, since the sides are mostly background."""
    side = map_.shape[3] // 4
    return stripes(map_[..., side : map_.shape[3] - side], count)
