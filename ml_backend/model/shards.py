"""Embedding the pool in shards, which any number of workers share through one folder.

A shard is done when its file exists, and taken while its lock is held. The shards depend on the pool's size alone,
so the result does not depend on who did which.
"""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from ml_backend.core.arrays import Floats, Ints
from ml_backend.core.retrieval.projection import Projection, fit_projection
from ml_backend.model.embedding import BATCH, Embedder
from ml_backend.model.network import FEATURES
from ml_backend.model.pixels import Pixels
from ml_backend.progress import Progress
from ml_backend.workspace.damage import TRAIN_AGAIN, reading
from ml_backend.workspace.files import replacing

_log = logging.getLogger(__name__)
_PROJECTION_SAMPLE = 16_000
_FEWEST_SHARDS, _MOST_BATCHES = 8, 32
Arrays = dict[str, np.ndarray]


class Shards:
    """First a sample's raw outputs, then the projection that is fitted to them, then the rest's features."""

    def __init__(self, folder: Path, embedder: Embedder, pixels: Pixels, cameras: Ints, progress: Progress) -> None:
        self._folder, self._embedder, self._progress = folder, embedder, progress
        self._pixels, self._cameras = pixels, cameras
        order = np.random.default_rng(0).permutation(len(pixels))
        size = BATCH * min(_MOST_BATCHES, -(-len(pixels) // (BATCH * _FEWEST_SHARDS)))
        self._sample = _split("sample", np.sort(order[:_PROJECTION_SAMPLE]), size)
        self._rest = _split("rest", np.sort(order[_PROJECTION_SAMPLE:]), size)

    def work(self) -> None:
        """Returns when every shard is done, by this worker or by another."""
        self._share({name: partial(self._outputs, crops) for name, crops in self._sample.items()})
        self._share({"projection": self._fit})
        self._share({name: partial(self._features, crops) for name, crops in self._rest.items()})

    def gather(self) -> tuple[Projection, Floats, Floats]:
        """The projection, the pool's projected features, and what the heads take."""
        features = np.empty((len(self._pixels), self._projection.basis.shape[1]), dtype=np.float16)
        head_features = np.empty((len(self._pixels), FEATURES), dtype=np.float32)
        for name, crops in (self._sample | self._rest).items():
            shard = self._read(name)
            shard = self._project(shard["outputs"], crops) if name in self._sample else shard
            features[crops], head_features[crops] = shard["features"], shard["head_features"]
        return self._projection, features, head_features

    def _share(self, parts: dict[str, Callable[[], Arrays]]) -> None:
        # The second pass waits for what others have taken, and does it if they died.
        for patience in (0, -1):
            for name in self._missing(parts):
                with suppress(Timeout), FileLock(self._folder / f"{name}.lock", timeout=patience):
                    if not self._file(name).exists():
                        self._report()
                        arrays = parts[name]()
                        with replacing(self._file(name)) as file:
                            np.savez(file, allow_pickle=False, **arrays)
                        _log.info("Did shard %s.", name)
        self._report()

    def _outputs(self, crops: Ints) -> Arrays:
        return {"outputs": self._embedder.outputs(self._pixels[crops])}

    def _fit(self) -> Arrays:
        cameras = self._cameras[np.concatenate(list(self._sample.values()))]
        outputs, start = np.empty((len(cameras), len(self._embedder.weights)), dtype=np.float32), 0
        for name, crops in self._sample.items():
            outputs[start : start + len(crops)] = self._read(name)["outputs"]
            start += len(crops)
        return vars(fit_projection(outputs, cameras, self._embedder.weights))

    def _features(self, crops: Ints) -> Arrays:
        return self._project(self._embedder.outputs(self._pixels[crops]), crops)

    def _project(self, outputs: Floats, crops: Ints) -> Arrays:
        features = self._projection(outputs, self._cameras[crops])
        return {"features": features.astype(np.float16), "head_features": outputs[:, :FEATURES]}

    @cached_property
    def _projection(self) -> Projection:
        return Projection(**self._read("projection"))

    def _report(self) -> None:
        shards = self._sample | self._rest
        left = sum(len(shards[name]) for name in self._missing(shards))
        self._progress("Embedding", len(self._pixels) - left, len(self._pixels))

    def _missing(self, names: Iterable[str]) -> list[str]:
        done = {path.stem for path in self._folder.glob("*.npz")}
        return [name for name in names if name not in done]

    def _file(self, name: str) -> Path:
        return self._folder / f"{name}.npz"

    def _read(self, name: str) -> Arrays:
        with reading(self._file(name), TRAIN_AGAIN) as path, np.load(path) as arrays:
            return dict(arrays)


def _split(kind: str, crops: Ints, size: int) -> dict[str, Ints]:
    return {f"{kind}-{start // size}": crops[start : start + size] for start in range(0, len(crops), size)}
