"""Running the network over many crops."""

import copy
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ml_backend.core.arrays import Floats, Ints
from ml_backend.core.retrieval.projection import Projection
from ml_backend.model.memory import within_memory
from ml_backend.model.network import FEATURES, SiameseNetwork, middle_stripes
from ml_backend.model.pixels import Pixels
from ml_backend.model.presets import compute_type
from ml_backend.progress import Progress

# For the stem and each stage. Early stages hold the colours of clothes, which ImageNet learns to drop.
_STRIPES = (8, 8, 8, 4, 2)
_STRIPE_WEIGHTS = (2.0, 2.0, 1.0, 0.7, 0.35)
BATCH = 64


class Embedder:
    """A crop's output is its stripes from every stage, after the trained feature if there is one."""

    def __init__(self, network: SiameseNetwork, trained: bool, device: torch.device) -> None:
        self._trained, self._device, self._dtype = trained, device, compute_type(device)
        self._batch = BATCH
        self._network = copy.deepcopy(network).eval()
        self._network.trunk.speed_up()
        self._network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        sizes = [width * count for width, count in zip(network.trunk.widths, _STRIPES, strict=False)]
        weights = np.repeat(_STRIPE_WEIGHTS[: len(sizes)], sizes)
        # The trained feature weighs as much as all the stripes together.
        lead = np.full(FEATURES if trained else 0, np.linalg.norm(weights) / FEATURES**0.5)
        self.weights = np.concatenate([lead, weights]).astype(np.float32)

    def embed(self, pixels: Pixels, cameras: Ints, projection: Projection, progress: Progress) -> Floats:
        """Features of crops from outside the pool. Nothing is fitted to them."""
        features = []
        # In long runs, because numpy's and torch's threads slow each other when they alternate.
        for start in range(0, len(pixels), 32 * BATCH):
            crops = np.arange(start, min(start + 32 * BATCH, len(pixels)))
            features.append(projection(self.outputs(pixels[crops]), cameras[crops]))
            progress("Embedding", start + len(crops), len(pixels))
        return np.vstack(features)

    def outputs(self, images: Pixels) -> Floats:
        outputs, self._batch = within_memory(partial(self._run, images), self._batch, least=1)
        return outputs

    def _run(self, images: Pixels, size: int) -> Floats:
        mixed = torch.autocast(self._device.type, self._dtype, enabled=self._dtype is not torch.float32)
        with torch.no_grad(), mixed:
            batches = torch.from_numpy(images).split(size)  # type: ignore[no-untyped-call]
            outputs = [network_output(self._network, batch.to(self._device), self._trained) for batch in batches]
            return torch.cat(outputs).cpu().numpy()


def network_output(network: SiameseNetwork, images: Tensor, trained: bool) -> Tensor:
    output = _one_view(network, images, trained)
    return (output + _one_view(network, images.flip(2), trained)) / 2 if network.architecture.mirrors else output


def _one_view(network: SiameseNetwork, images: Tensor, trained: bool) -> Tensor:
    feature, maps = network(images)
    parts = [feature] if trained else []
    for map_, count in zip(maps, _STRIPES, strict=False):
        means = middle_stripes(map_, count)
        parts.append(means.sign() * means.abs().sqrt())
    return torch.cat(parts, dim=1)
