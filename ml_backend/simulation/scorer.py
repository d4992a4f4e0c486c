"""Scoring a model version and its light metric on a test split."""

from pathlib import Path

from ml_backend.core.arrays import Floats
from ml_backend.core.retrieval.light_metric import Metric
from ml_backend.core.retrieval.scoring import Crops, score_retrieval, score_single_shot
from ml_backend.model.embedding import Embedder
from ml_backend.model.pixels import decoded
from ml_backend.model.presets import pick_device
from ml_backend.model.weights import load_network
from ml_backend.progress import Progress
from ml_backend.simulation.splits import Splits
from ml_backend.workspace.versions import ModelVersion


class Scorer:
    def __init__(self, splits: Splits, pixel_cache: Path, device_name: str, progress: Progress) -> None:
        self._splits, self._pixel_cache, self._progress = splits, pixel_cache, progress
        self._device = pick_device(device_name)
        self._last: tuple[object, Floats] | None = None

    def score(self, version: ModelVersion, metric: Metric) -> dict[str, float]:
        sides = self.query_and_gallery(version, metric)
        return score_single_shot(*sides) if self._splits.single_shot else score_retrieval(*sides).accuracies()

    def query_and_gallery(self, version: ModelVersion, metric: Metric) -> tuple[Crops, Crops]:
        test, queries = self._splits.test, self._splits.queries
        crops = Crops(metric(self._features(version), test.cameras), test.people, test.cameras)
        return crops[:queries], crops[queries:]

    def _features(self, version: ModelVersion) -> Floats:
        # Workspaces of a simulation share a model by links to its files.
        weights = version.weights.stat().st_ino, version.weights.stat().st_mtime_ns
        if self._last is None or self._last[0] != weights:
            test, card = self._splits.test, version.card()
            pixels = decoded(test.images, card.architecture.image_size, self._pixel_cache, self._progress)
            embedder = Embedder(load_network(version), card.trained, self._device)
            self._last = weights, embedder.embed(pixels, test.cameras, version.projection(), self._progress)
        return self._last[1]
