"""Heads that exist only during a training. Each must tell people apart by one stripe of the third stage."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ml_backend.model.losses import identification_loss
from ml_backend.model.network import middle_stripes

_STAGE, _STRIPES = 3, 4
# A stripe's cosine to its own person must lead the others by this margin.
_SHARPNESS, _MARGIN = 24.0, 0.1


class StripeHeads(nn.Module):
    def __init__(self, widths: list[int], identities: int) -> None:
        super().__init__()
        self.classes = nn.Parameter(torch.zeros(identities, _STRIPES, widths[_STAGE]))

    def features(self, maps: list[Tensor]) -> Tensor:
        """(B, stripes, width), each of length one."""
        means = functional.batch_norm(middle_stripes(maps[_STAGE], _STRIPES), None, None, training=True)
        return functional.normalize(means.view(len(means), _STRIPES, -1), dim=2)

    def loss(self, features: Tensor, classes: Tensor) -> Tensor:
        cosines = features.transpose(0, 1) @ functional.normalize(self.classes, dim=2, eps=1.0).permute(1, 2, 0)
        logits = _SHARPNESS * (cosines - _MARGIN * functional.one_hot(classes, len(self.classes)))
        return identification_loss(logits.flatten(0, 1), classes.repeat(_STRIPES))
