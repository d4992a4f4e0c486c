"""Training the siamese network."""

import logging
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ml_backend.core.arrays import NOBODY, Ints
from ml_backend.errors import ReidError
from ml_backend.model.batches import VIEWS, Sampler, augment
from ml_backend.model.checkpoints import Checkpoint
from ml_backend.model.losses import identification_loss, ranking_loss, verification_loss
from ml_backend.model.memory import within_memory
from ml_backend.model.muon import ConvolutionMuon
from ml_backend.model.network import FEATURES, SiameseNetwork
from ml_backend.model.pixels import Pixels
from ml_backend.model.presets import BATCH, compute_type
from ml_backend.model.stripe_heads import StripeHeads
from ml_backend.model.trunks import ResNetTrunk
from ml_backend.progress import Progress

_log = logging.getLogger(__name__)
_LEAST_BATCH = 4 * VIEWS
_KERNEL_RATE, _NORM_RATE, _HEAD_RATE = 0.015, 6e-4, 2e-3
# For other backbones, a usual rate for fine-tuning.
_TIMM_RATE = 5e-5
_RANKING_WEIGHT, _STRIPE_WEIGHT = 3.0, 3.0
_WARM_UP = 0.1


def train(
    network: SiameseNetwork,
    pixels: Pixels,
    labels: Ints,
    cameras: Ints,
    *,
    steps: int,
    device: torch.device,
    seed: int,
    progress: Progress,
    checkpoint: Checkpoint | None = None,
    batch: int = BATCH,
    pace: float = 1.0,
) -> Ints:
    """Train in place, on at least two identities, from the checkpoint if there is one. Returns the head's classes."""
    trainer = _Trainer(network, pixels, labels, cameras, device, seed)
    done = 0
    if checkpoint and (facts := checkpoint.load(trainer.weights, trainer.optimisers)):
        done, batch = facts["step"], min(batch, facts["batch"])
        trainer.restore(facts)
        _log.info("Carrying on from step %d.", done)
    for step in range(done + 1, steps + 1):
        loss, batch = within_memory(trainer.find_gradients, batch, _LEAST_BATCH)
        if not math.isfinite(loss):
            raise ReidError(f"Training diverged at step {step}. The published model is unchanged.")
        trainer.update(pace * _rate(step - 1, steps))
        if checkpoint and checkpoint.is_due():
            checkpoint.save(trainer.weights, trainer.optimisers, {"step": step, "batch": batch, **trainer.facts()})
        progress("Training", step, steps)
    return trainer.identities


class _Trainer:
    def __init__(
        self, network: SiameseNetwork, pixels: Pixels, labels: Ints, cameras: Ints, device: torch.device, seed: int
    ) -> None:
        self._network, self._pixels, self._labels, self._device = network, pixels, labels, device
        self.identities = np.unique(labels[labels != NOBODY])
        network.identification = nn.Parameter(torch.zeros(len(self.identities), FEATURES))
        network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self._stripe_heads = StripeHeads(network.trunk.widths, len(self.identities)).to(device)
        self.weights = nn.ModuleList([network, self._stripe_heads])
        self._dtype = compute_type(device)
        self.optimisers = _optimisers(network, self._stripe_heads, self._dtype)
        self._scaler = torch.amp.GradScaler(device.type, enabled=self._dtype is torch.float16)
        self._started = torch.zeros(len(self.identities), dtype=torch.bool, device=device)
        self._rng = np.random.default_rng(seed)
        self._sampler = Sampler(labels, cameras, self._rng)

    def find_gradients(self, size: int) -> float:
        """Returns the loss."""
        network, device, batch = self._network, self._device, self._sampler.draw(size)
        self.weights.zero_grad()
        images = augment(torch.from_numpy(self._pixels[batch.ravel()]).to(device), self._rng)
        people = torch.from_numpy(np.searchsorted(self.identities, self._labels[batch[:, 0]])).to(device)
        with torch.autocast(device.type, self._dtype, enabled=self._dtype is not torch.float32):
            features, maps = network(images)
        stripes, is_new = self._stripe_heads.features(maps), ~self._started[people]
        _start_classes(network.identification, features, people, is_new)
        _start_classes(self._stripe_heads.classes, stripes, people, is_new)
        self._started[people] = True
        classes = people.repeat_interleave(VIEWS)
        loss = (
            identification_loss(network.identify(features), classes)
            + verification_loss(network.verify(features), classes)
            + _RANKING_WEIGHT * ranking_loss(features, classes)
            + _STRIPE_WEIGHT * self._stripe_heads.loss(stripes, classes)
        )
        self._scaler.scale(loss).backward()  # type: ignore[no-untyped-call]
        return loss.item()

    def update(self, share_of_full_rate: float) -> None:
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group.setdefault("full_rate", group["lr"]) * share_of_full_rate
            self._scaler.step(optimiser)
        self._scaler.update()

    def facts(self) -> dict[str, Any]:
        """What decides the steps to come, besides the weights and the optimisers."""
        return {
            "rng": self._rng.bit_generator.state,
            "to_come": self._sampler.to_come,
            "started": self._started.tolist(),
            "scaler": self._scaler.state_dict(),
        }

    def restore(self, facts: dict[str, Any]) -> None:
        self._rng.bit_generator.state, self._sampler.to_come = facts["rng"], facts["to_come"]
        self._started = torch.tensor(facts["started"], device=self._device)
        # Empty if a device without float16 began this training.
        if facts["scaler"]:
            self._scaler.load_state_dict(facts["scaler"])


def _optimisers(network: SiameseNetwork, stripe_heads: StripeHeads, dtype: torch.dtype) -> list[torch.optim.Optimizer]:
    trunk = [parameter for parameter in network.trunk.parameters() if parameter.requires_grad]
    heads = [network.identification, stripe_heads.classes, *network.verification.parameters()]
    is_resnet = isinstance(network.trunk, ResNetTrunk)
    kernels = [parameter for parameter in trunk if is_resnet and parameter.ndim == 4]
    rest = [parameter for parameter in trunk if not (is_resnet and parameter.ndim == 4)]
    groups: list[dict[str, object]] = [
        {"params": rest, "lr": _NORM_RATE if is_resnet else _TIMM_RATE},
        {"params": list(network.neck.parameters())},
        {"params": heads, "weight_decay": 0.0},
    ]
    # The fused step needs a parameter and its gradient in one layout, which only the ResNets are known to keep.
    adam = torch.optim.AdamW(groups, _HEAD_RATE, weight_decay=0.05, fused=is_resnet)
    return [ConvolutionMuon(kernels, _KERNEL_RATE, dtype), adam] if kernels else [adam]


def _rate(step: int, steps: int) -> float:
    rising = (step + 1) / max(_WARM_UP * steps, 1)
    return min(rising, (steps - step) / ((1 - _WARM_UP) * steps), 1.0)


@torch.no_grad()
def _start_classes(classes: Tensor, features: Tensor, people: Tensor, is_new: Tensor) -> None:
    """A class starts at the mean of its first crops, so a short training is not spent finding it."""
    means = functional.normalize(features.unflatten(0, (len(people), VIEWS)).mean(dim=1), dim=-1)  # type: ignore[no-untyped-call]
    classes[people[is_new]] = means[is_new]
