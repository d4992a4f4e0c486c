"""The whole way from pixels to an embedding as one float32 module, for single images and for ONNX."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from ml_backend.core.arrays import NO_CAMERA, Floats
from ml_backend.model.embedding import network_output
from ml_backend.model.pixels import resized
from ml_backend.model.weights import load_network
from ml_backend.workspace.versions import ModelVersion

_BATCH = 64


class Encoder(nn.Module):
    cameras: Tensor
    shift: Tensor
    scale: Tensor
    mapping: Tensor

    def __init__(self, version: ModelVersion, metric: Floats) -> None:
        super().__init__()
        self.network, self.card, projection = load_network(version), version.card(), version.projection()
        self.register_buffer("cameras", torch.from_numpy(projection.cameras))
        for name, array in (
            ("shift", projection.shift),
            ("scale", projection.scale),
            ("mapping", projection.basis @ metric),
        ):
            self.register_buffer(name, torch.tensor(array, dtype=torch.float32))
        self.eval()

    def forward(self, pixels: Tensor, camera: Tensor) -> Tensor:
        """(B, H, W, 3) RGB bytes and (B,) camera numbers, to (B, d) embeddings of length one."""
        known = (camera[:, None] == self.cameras).float()
        # The last row serves any other camera.
        rows = torch.cat([known, 1 - known.sum(dim=1, keepdim=True)], dim=1)
        output = network_output(self.network, pixels.float(), self.card.trained)
        return functional.normalize((output - rows @ self.shift) * (rows @ self.scale) @ self.mapping)

    @torch.no_grad()
    def embed(self, images: Sequence[Image.Image], camera: int = NO_CAMERA) -> Floats:
        height = self.card.architecture.image_height
        pixels = torch.from_numpy(np.stack([np.asarray(resized(image, height)) for image in images]))
        return np.asarray(torch.cat([self(part, torch.full((len(part),), camera)) for part in pixels.split(_BATCH)]))  # type: ignore[no-untyped-call]
