"""Muon for convolutions: each update is orthogonalised, which learns more from few steps than Adam.

torch.optim.Muon takes matrices only.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.9
# The quintic Newton-Schulz iteration that torch.optim.Muon also uses.
_LINEAR, _CUBIC, _QUINTIC = 3.4445, -4.775, 2.0315
_ITERATIONS = 4


class ConvolutionMuon(torch.optim.Optimizer):
    """`lr` is the size of a step relative to the size of the weights."""

    def __init__(self, kernels: Iterable[Tensor], lr: float, dtype: torch.dtype) -> None:
        super().__init__(kernels, {"lr": lr})
        self._dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for kernel in group["params"]:
                state = self.state[kernel]
                if not state:
                    state["momentum"] = torch.zeros_like(kernel)
                state["momentum"].lerp_(kernel.grad, 1 - _MOMENTUM)
                # Channels last, as they lie in memory, so that flattening copies nothing.
                ahead = kernel.grad.lerp(state["momentum"], _MOMENTUM).permute(0, 2, 3, 1)
                update = self._orthogonal(ahead.flatten(1)).reshape(ahead.shape).permute(0, 3, 1, 2)
                size = kernel.norm() / min(len(kernel), kernel[0].numel()) ** 0.5
                kernel.addcmul_(update, size, value=-group["lr"])

    def _orthogonal(self, matrix: Tensor) -> Tensor:
        if matrix.shape[0] > matrix.shape[1]:
            return self._orthogonal(matrix.T).T
        matrix = (matrix / (matrix.norm() + 1e-12)).to(self._dtype)
        for _ in range(_ITERATIONS):
            gram = matrix @ matrix.T
            polynomial = torch.addmm(gram, gram, gram, beta=_CUBIC, alpha=_QUINTIC)
            matrix = torch.addmm(matrix, polynomial, matrix, beta=_LINEAR)
        return matrix
