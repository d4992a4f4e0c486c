"""Training the siamese network."""

from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ml_backend.core.arrays import NOBODY, Ints
from ml_backend.errors import ReidError
from ml_backend.model.batches import VIEWS, augment, sample_batches
from ml_backend.model.losses import identification_loss, ranking_loss, verification_loss
from ml_backend.model.muon import ConvolutionMuon
from ml_backend.model.network import FEATURES, SiameseNetwork
from ml_backend.model.pixels import Pixels
from ml_backend.model.presets import compute_type
from ml_backend.progress import Progress

_KERNEL_RATE, _NORM_RATE, _HEAD_RATE = 0.015, 6e-4, 2e-3
_RANKING_WEIGHT = 5.0
_WARM_UP = 0.1
_BRIGHTNESS = 0.15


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
) -> Ints:
    """Train in place, on at least two identities. Returns the identification head's classes."""
    identities = np.unique(labels[labels != NOBODY])
    network.identification = nn.Parameter(torch.zeros(len(identities), FEATURES))
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    dtype = compute_type(device)
    optimisers = _optimisers(network, dtype)
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: _rate(step, steps)) for optimiser in optimisers
    ]
    scaler = torch.amp.GradScaler(device.type, enabled=dtype is torch.float16)
    started = torch.zeros(len(identities), dtype=torch.bool, device=device)
    rng = np.random.default_rng(seed)
    for step, batch in enumerate(islice(sample_batches(labels, cameras, rng), steps), start=1):
        brightness = rng.uniform(1 - _BRIGHTNESS, 1 + _BRIGHTNESS, (batch.size, 1, 1, 1))
        images = torch.from_numpy(augment(pixels[batch.ravel()], rng)).to(device)
        images = images * torch.tensor(brightness, dtype=torch.float32, device=device)
        people = torch.from_numpy(np.searchsorted(identities, labels[batch[:, 0]])).to(device)
        with torch.autocast(device.type, dtype, enabled=dtype is not torch.float32):
            features, _ = network(images)
        _start_classes(network, features, people, started)
        classes = people.repeat_interleave(VIEWS)
        loss = (
            identification_loss(network.identify(features), classes)
            + verification_loss(network.verify(features), classes)
            + _RANKING_WEIGHT * ranking_loss(features, classes)
        )
        if not loss.isfinite():
            raise ReidError(f"Training diverged at step {step}. The published model is unchanged.")
        network.zero_grad()
        scaler.scale(loss).backward()  # type: ignore[no-untyped-call]
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            scaler.step(optimiser)
            schedule.step()
        scaler.update()
        progress("Training", step, steps)
    return identities


def _optimisers(network: SiameseNetwork, dtype: torch.dtype) -> list[torch.optim.Optimizer]:
    trunk = [parameter for parameter in network.trunk.parameters() if parameter.requires_grad]
    heads = [network.identification, *network.verification.parameters()]
    groups: list[dict[str, object]] = [
        {"params": [parameter for parameter in trunk if parameter.ndim != 4], "lr": _NORM_RATE},
        {"params": list(network.neck.parameters())},
        {"params": heads, "weight_decay": 0.0},
    ]
    kernels = [parameter for parameter in trunk if parameter.ndim == 4]
    return [
        ConvolutionMuon(kernels, _KERNEL_RATE, dtype),
        torch.optim.AdamW(groups, _HEAD_RATE, weight_decay=0.05, fused=True),
    ]


def _rate(step: int, steps: int) -> float:
    rising = (step + 1) / max(_WARM_UP * steps, 1)
    return min(rising, (steps - step) / ((1 - _WARM_UP) * steps), 1.0)


@torch.no_grad()
def _start_classes(network: SiameseNetwork, features: Tensor, people: Tensor, started: Tensor) -> None:
    """A class starts at the mean of its first crops, so a short training is not spent finding it."""
    new = ~started[people]
    means = functional.normalize(features.view(len(people), VIEWS, -1).mean(dim=1))
    network.identification[people[new]] = means[new]
    started[people] = True
