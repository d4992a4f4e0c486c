"""The paper's two losses, and a ranking loss."""

import torch
from torch import Tensor
from torch.nn import functional

LABEL_SMOOTHING = 0.1
_RANKING_SHARPNESS = 14.0


def identification_loss(logits: Tensor, classes: Tensor, smoothing: float = LABEL_SMOOTHING) -> Tensor:
    """Eq. 1, 3 and 4."""
    return functional.cross_entropy(logits, classes, label_smoothing=smoothing)


def verification_loss(logits: Tensor, classes: Tensor) -> Tensor:
    """Eq. 2 over every pair in the batch (B, B). Same and different pairs weigh half each.

    One logit through a sigmoid is the paper's two through a softmax.
    """
    same, different = _pairs(classes)
    return (functional.softplus(-logits[same]).mean() + functional.softplus(logits[different]).mean()) / 2


def ranking_loss(features: Tensor, classes: Tensor) -> Tensor:
    """A smooth batch-hard triplet loss: a crop's farthest match should beat its nearest stranger."""
    same, different = _pairs(classes)
    scores = _RANKING_SHARPNESS * features @ features.T
    nearest_stranger = scores.masked_fill(~different, -torch.inf).logsumexp(dim=1)
    farthest_match = -(-scores).masked_fill(~same, -torch.inf).logsumexp(dim=1)
    return functional.softplus(nearest_stranger - farthest_match).mean()


def _pairs(classes: Tensor) -> tuple[Tensor, Tensor]:
    equal = classes[:, None] == classes
    return equal.clone().fill_diagonal_(False), ~equal
