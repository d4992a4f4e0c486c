"""The heavy job: a snapshot in, a model version out. It never opens the database."""

import time
from pathlib import Path

import numpy as np
import torch

from ml_backend.core.arrays import Ints
from ml_backend.core.heads import Heads
from ml_backend.model.embedding import Embedder
from ml_backend.model.network import SiameseNetwork
from ml_backend.model.pixels import decoded
from ml_backend.model.presets import architecture_for, pick_device, steps_for
from ml_backend.model.training import train
from ml_backend.model.weights import load_network, pretrained_network, save_network
from ml_backend.progress import Progress
from ml_backend.workspace.files import publishing
from ml_backend.workspace.versions import ModelCard, ModelVersion, Snapshot


def build_version(
    snapshot: Snapshot,
    destination: ModelVersion,
    *,
    image_root: Path,
    pixel_cache: Path,
    device_name: str,
    progress: Progress,
) -> None:
    """Train if the snapshot has labels, then embed the pool. The parent lies beside the destination."""
    started = time.monotonic()
    device = pick_device(device_name)
    torch.manual_seed(snapshot.seed)
    parent = ModelVersion(destination.folder.parent / snapshot.parent) if snapshot.parent else None
    network, rounds = _starting_network(snapshot, parent, device)
    images = [image_root / name if name else None for name in snapshot.files]
    pixels = decoded(images, network.architecture.image_height, pixel_cache, progress)
    cameras = np.array(snapshot.cameras)
    steps = 0
    classes: Ints | None = None
    if snapshot.labels is not None:
        steps = snapshot.rounds * steps_for(snapshot.options, device, len(images))
        labels = np.array(snapshot.labels)
        classes = train(
            network,
            pixels,
            labels,
            cameras,
            steps=steps,
            device=device,
            seed=snapshot.seed,
            progress=progress,
        )
    elif parent and (inherited := parent.heads()):
        classes = inherited.identities

    # An imported model is trained, and has no heads for this pool's people.
    trained = classes is not None or rounds > 0
    projection, features, head_features = Embedder(network, trained, device).embed_pool(pixels, cameras, progress)
    forgotten = np.array([image is None for image in images])
    features[forgotten], head_features[forgotten] = 0, 0
    heads = None if classes is None else Heads(head_features, classes, *_head_weights(network))
    card = ModelCard(
        architecture=network.architecture,
        device=device.type,
        trained=trained,
        steps=steps,
        rounds=rounds + (snapshot.rounds if steps else 0),
        crops=len(images),
        seconds=time.monotonic() - started,
    )
    with publishing(destination.folder) as folder:
        save_network(network, ModelVersion(folder))
        ModelVersion(folder).write(card, features, projection, heads)


def _starting_network(
    snapshot: Snapshot, parent: ModelVersion | None, device: torch.device
) -> tuple[SiameseNetwork, int]:
    """With the rounds of training that it has had."""
    architecture = architecture_for(snapshot.options, device)
    if parent and (card := parent.card()).trained:
        if snapshot.labels is None:
            return load_network(parent), card.rounds
        # The weights fit any image size.
        same_layers = (card.architecture.backbone, card.architecture.stages) == (
            architecture.backbone,
            architecture.stages,
        )
        if same_layers and not snapshot.options.from_scratch:
            network = load_network(parent)
            network.architecture = architecture
            return network, card.rounds
    return pretrained_network(architecture, snapshot.options.weights), 0


@torch.no_grad()
def _head_weights(network: SiameseNetwork) -> tuple[np.ndarray, np.ndarray]:
    verification = torch.cat([network.verification.weight[0], network.verification.bias])
    return network.class_weights().cpu().numpy(), verification.cpu().numpy()
