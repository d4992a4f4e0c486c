"""The heavy job: a snapshot in, a model version out. It never opens the database."""

import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from ml_backend.core.arrays import Ints
from ml_backend.core.retrieval.heads import Heads
from ml_backend.errors import ReidError
from ml_backend.model import resident
from ml_backend.model.checkpoints import Checkpoint
from ml_backend.model.embedding import Embedder
from ml_backend.model.network import SiameseNetwork
from ml_backend.model.pixels import Pixels, UnreadableCropError, decoded, usual_aspect
from ml_backend.model.presets import BATCH, architecture_for, pace_for, pick_device, refined, steps_for
from ml_backend.model.shards import Shards
from ml_backend.model.training import train
from ml_backend.model.weights import pretrained_network, save_network
from ml_backend.progress import Progress
from ml_backend.workspace.damage import lost_crop
from ml_backend.workspace.files import publishing
from ml_backend.workspace.versions import ModelCard, ModelVersion, Snapshot


@dataclass(frozen=True)
class Builder:
    """What it has finished lies in `work`, where the next builder finds it after an interruption."""

    snapshot: Snapshot
    image_root: Path
    pixel_cache: Path
    work: Path
    device_name: str
    progress: Progress

    def build(self, destination: ModelVersion, *, halvings: int = 0) -> None:
        """Train if the snapshot has labels, then embed the pool. The parent lies beside the destination."""
        started = time.monotonic()
        try:
            if not self._finished.folder.exists():
                self._make_network(destination.folder.parent, BATCH >> halvings)
            network, shards = self.embed()
        except UnreadableCropError as error:
            raise lost_crop(error.path, self._images.index(error.path)) from None
        projection, features, head_features = shards.gather()
        forgotten = np.array([not name for name in self.snapshot.files])
        features[forgotten], head_features[forgotten] = 0, 0
        classes = np.load(self._finished.folder / "classes.npy")
        heads = Heads(head_features, classes, *_head_weights(network)) if len(classes) else None
        card = self._finished.card().model_copy(update={"seconds": time.monotonic() - started})
        with publishing(destination.folder) as folder:
            shutil.copyfile(self._finished.weights, ModelVersion(folder).weights)
            ModelVersion(folder).write(card, features, projection, heads)

    def embed(self) -> tuple[SiameseNetwork, Shards]:
        """The part that other workers can join, once the network is finished."""
        network = resident.take(self._finished)
        resident.keep(network, self._finished)
        embedder = Embedder(network, self._finished.card().trained, pick_device(self.device_name))
        cameras = np.array(self.snapshot.cameras)
        shards = Shards(self.work, embedder, self._pixels(network), cameras, self.progress)
        shards.work()
        return network, shards

    @property
    def _finished(self) -> ModelVersion:
        return ModelVersion(self.work / "network")

    @property
    def _images(self) -> list[Path | None]:
        return [self.image_root / name if name else None for name in self.snapshot.files]

    def _pixels(self, network: SiameseNetwork) -> Pixels:
        return decoded(self._images, network.architecture.image_size, self.pixel_cache, self.progress)

    def _starting_network(self, parent: ModelVersion | None, device: torch.device) -> tuple[SiameseNetwork, int]:
        """With the rounds of training that it has had. A trained parent is carried on, whatever the device."""
        options, trains = self.snapshot.options, self.snapshot.labels is not None
        if not (parent and (card := parent.card()).trained) or (trains and options.from_scratch):
            return pretrained_network(architecture_for(options, device, usual_aspect(self._images)), options), 0
        network = resident.take(parent)
        if trains and options.image_height not in (None, card.architecture.image_height):
            if not network.trunk.fits_any_size:
                raise ReidError(
                    f"This {card.architecture.backbone} works at one size alone. "
                    f"Set REID_IMAGE_HEIGHT={card.architecture.image_height} again."
                )
            network.architecture = card.architecture.model_copy(update={"image_height": options.image_height})
        if self.snapshot.refines:
            may_grow = options.image_height is None and network.trunk.fits_any_size
            network.architecture = refined(network.architecture, may_grow=may_grow)
        return network, card.rounds

    def _make_network(self, models: Path, batch: int) -> None:
        snapshot, device = self.snapshot, pick_device(self.device_name)
        torch.manual_seed(snapshot.seed)
        parent = ModelVersion(models / snapshot.parent) if snapshot.parent else None
        network, rounds = self._starting_network(parent, device)
        steps = 0
        classes: Ints = np.zeros(0, dtype=np.int64)
        if snapshot.labels is not None:
            steps = snapshot.rounds * steps_for(snapshot.options, device, len(snapshot.files))
            # A worker with another kind of device may have begun with another network.
            kind = "{backbone}-{stages}-{image_height}".format(**dict(network.architecture))
            classes = train(
                network,
                self._pixels(network),
                np.array(snapshot.labels),
                np.array(snapshot.cameras),
                steps=steps,
                device=device,
                seed=snapshot.seed,
                progress=self.progress,
                checkpoint=Checkpoint(self.work / f"training-{kind}.safetensors"),
                batch=batch,
                pace=pace_for(network.architecture, snapshot.rounds),
            )
        elif parent and (inherited := parent.heads()):
            classes = inherited.identities
        card = ModelCard(
            architecture=network.architecture,
            device=device.type,
            # An imported model is trained, and has no heads for this pool's people.
            trained=bool(len(classes) or rounds),
            steps=steps,
            rounds=rounds + (snapshot.rounds if steps else 0),
            crops=len(snapshot.files),
            seconds=0,
        )
        with publishing(self._finished.folder) as folder:
            save_network(network, ModelVersion(folder))
            ModelVersion(folder).write_card(card)
            np.save(folder / "classes.npy", classes)
        resident.keep(network, self._finished)


@torch.no_grad()
def _head_weights(network: SiameseNetwork) -> tuple[np.ndarray, np.ndarray]:
    verification = torch.cat([network.verification.weight[0], network.verification.bias])
    return network.class_weights().cpu().numpy(), verification.cpu().numpy()
