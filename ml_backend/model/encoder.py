"""The whole way from pixels to an embedding as one float32 module, for single images and for ONNX."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from ml_backend.core.arrays import NO_CAMERA, Floats
from ml_backend.core.retrieval.light_metric import Metric
from ml_backend.core.retrieval.projection import Projection, with_camera
from ml_backend.model.embedding import Embedder, network_output
from ml_backend.model.pixels import Pixels, resized
from ml_backend.model.weights import load_network
from ml_backend.workspace.versions import ModelVersion

_BATCH = 64


class Encoder(nn.Module):
    cameras: Tensor
    shift: Tensor
    scale: Tensor
    mapping: Tensor
    turns: Tensor

    def __init__(self, version: ModelVersion, metric: Metric) -> None:
        super().__init__()
        self.network, self.card, self._metric = load_network(version), version.card(), metric
        self._use(version.projection())
        self.eval()

    def _use(self, projection: Projection) -> None:
        self._projection = projection
        self.register_buffer("cameras", torch.from_numpy(projection.cameras))
        mapping = projection.basis @ self._metric.axes
        unchanged = np.eye(mapping.shape[1])
        turns = np.stack(
            [*(self._metric.turns.get(each, unchanged) for each in projection.cameras.tolist()), unchanged]
        )
        arrays = {"shift": projection.shift, "scale": projection.scale, "mapping": mapping, "turns": turns}
        for name, array in arrays.items():
            self.register_buffer(name, torch.tensor(array, dtype=torch.float32))

    def forward(self, pixels: Tensor, camera: Tensor) -> Tensor:
        """(B, H, W, 3) RGB bytes and (B,) camera numbers, to (B, d) embeddings of length one."""
        matches, last = camera[:, None] == self.cameras, len(self.cameras)
        # The last row serves NO_CAMERA. Any other unknown number points past it, which ONNX runtimes refuse.
        rows = torch.where(matches.any(dim=1), matches.long().argmax(dim=1), last + (camera != NO_CAMERA).long())
        output = network_output(self.network, pixels.float(), self.card.trained)
        mapped = (output - self.shift.index_select(0, rows)) * self.scale.index_select(0, rows) @ self.mapping
        return functional.normalize((mapped[:, None] @ self.turns.index_select(0, rows))[:, 0])

    def knows(self, camera: int) -> bool:
        return camera == NO_CAMERA or camera in self._projection.cameras

    def add_camera(self, camera: int, images: Sequence[Image.Image]) -> None:
        embedder = Embedder(self.network, self.card.trained, torch.device("cpu"))
        self._use(with_camera(self._projection, camera, embedder.outputs(self._pixels(images)), embedder.weights))

    @torch.no_grad()
    def embed(self, images: Sequence[Image.Image], camera: int = NO_CAMERA) -> Floats:
        parts = torch.from_numpy(self._pixels(images)).split(_BATCH)  # type: ignore[no-untyped-call]
        return np.asarray(torch.cat([self(part, torch.full((len(part),), camera)) for part in parts]))

    def _pixels(self, images: Sequence[Image.Image]) -> Pixels:
        return np.stack([np.asarray(resized(image, self.card.architecture.image_size)) for image in images])
