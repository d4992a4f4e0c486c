"""The files of the heavy jobs: the snapshot that goes in, and the model version that comes out."""

import zlib
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel
from safetensors import safe_open
from scipy import sparse

from ml_backend.core.arrays import Floats, Mask
from ml_backend.core.retrieval.heads import Heads
from ml_backend.core.retrieval.index import Index
from ml_backend.core.retrieval.light_metric import Metric
from ml_backend.core.retrieval.neighbours import Neighbours
from ml_backend.core.retrieval.projection import Projection
from ml_backend.settings import ModelOptions
from ml_backend.workspace.damage import TRAIN_AGAIN, reading
from ml_backend.workspace.files import replacing

_TURN = "turn_of_camera_"


class Snapshot(BaseModel):
    """All that a job needs to know. Without labels it only embeds, with its parent's weights."""

    files: list[str]  # empty for a forgotten crop
    cameras: list[int]
    labels: list[int] | None
    parent: str | None
    options: ModelOptions
    seed: int
    rounds: int = 1  # of training, in one go
    refines: bool = False  # from now on the model takes larger pictures, and their mirror images too


class Architecture(BaseModel, frozen=True):
    backbone: str
    stages: int
    image_height: int
    aspect: float = 0.5  # the width over the height
    mirrors: bool = False  # whether an embedding is the mean over a crop and its mirror image

    @property
    def image_size(self) -> tuple[int, int]:
        """Height, then width."""
        return self.image_height, round(self.aspect * self.image_height)


class ModelCard(BaseModel):
    architecture: Architecture
    device: str
    trained: bool
    steps: int
    rounds: int  # of training behind these weights, their parents' included
    crops: int
    seconds: float
    weights_crc32: int | None = None  # workspace format 1 has none


@dataclass(frozen=True)
class ModelVersion:
    """An immutable folder. It appears whole, by a rename, or not at all."""

    folder: Path

    @property
    def weights(self) -> Path:
        return self.folder / "weights.safetensors"

    def card(self) -> ModelCard:
        with self._reading("card.json") as path:
            return ModelCard.model_validate_json(path.read_bytes())

    def features(self) -> Floats:
        with self._reading("features.npy") as path:
            return np.asarray_chkfinite(np.load(path), dtype=np.float32)

    def projection(self) -> Projection:
        with self._reading("projection.npz") as path, np.load(path) as arrays:
            return Projection(**arrays)

    def heads(self) -> Heads | None:
        if not (self.folder / "heads.npz").exists():
            return None
        with self._reading("heads.npz") as path, np.load(path) as arrays:
            return Heads(**arrays)

    def check_network(self) -> None:
        """All else in a version can be made again from these two files."""
        expected = self.card().weights_crc32
        with self._reading(self.weights.name) as path, safe_open(path, "numpy"):
            if expected not in (None, zlib.crc32(path.read_bytes())):
                raise ValueError("Its checksum differs.")

    def check(self) -> None:
        self.check_network()
        self.features(), self.projection(), self.heads()

    def stamp(self) -> str:
        """It changes when any file does."""
        files = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in self.folder.glob("[!.]*")]
        return str([self.folder.name, *sorted(files)])

    def drop_heads(self) -> None:
        (self.folder / "heads.npz").unlink(missing_ok=True)

    def _reading(self, name: str) -> AbstractContextManager[Path]:
        return reading(self.folder / name, TRAIN_AGAIN)

    def write_card(self, card: ModelCard) -> None:
        (self.folder / "card.json").write_text(card.model_dump_json(indent=2))

    def write(self, card: ModelCard, features: Floats, projection: Projection, heads: Heads | None) -> None:
        self.write_card(card.model_copy(update={"weights_crc32": zlib.crc32(self.weights.read_bytes())}))
        np.save(self.folder / "features.npy", features.astype(np.float16, copy=False))
        np.savez(self.folder / "projection.npz", **vars(projection))
        if heads:
            np.savez(self.folder / "heads.npz", **vars(heads))

    def blank(self, crops: Mask) -> None:
        """Erase these crops' features: the one change that a version ever gets."""
        features, heads = np.load(self.folder / "features.npy"), self.heads()
        features[crops[: len(features)]] = 0
        with replacing(self.folder / "features.npy") as file:
            np.save(file, features)
        if heads:
            heads.features[crops[: len(features)]] = 0
            with replacing(self.folder / "heads.npz") as file:
                np.savez(file, **vars(heads))


def save_index(index: Index, path: Path) -> None:
    graph, near = index.graph, index.neighbours
    with replacing(path) as file:
        np.savez(
            file,
            allow_pickle=False,
            metric=index.metric.axes,
            **{f"{_TURN}{camera}": turn for camera, turn in index.metric.turns.items()},
            embeddings=index.embeddings,
            weights=graph.data,
            neighbours=graph.indices,
            offsets=graph.indptr,
            **({"near_crops": near.crops, "near_cosines": near.cosines} if near else {}),
        )


def load_index(path: Path) -> Index:
    with reading(path, TRAIN_AGAIN), np.load(path) as arrays:
        embeddings = arrays["embeddings"]
        edges = arrays["weights"], arrays["neighbours"], arrays["offsets"]
        near = Neighbours(arrays["near_crops"], arrays["near_cosines"]) if "near_crops" in arrays else None
        turns = {int(name.removeprefix(_TURN)): arrays[name] for name in arrays if name.startswith(_TURN)}
        return Index(
            Metric(arrays["metric"], turns), embeddings, sparse.csr_array(edges, shape=(len(embeddings),) * 2), near
        )
