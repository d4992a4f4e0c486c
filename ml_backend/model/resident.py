"""The network that this process used last. It stays on its device, since the next job mostly starts from it."""

import hashlib

from ml_backend.model.network import SiameseNetwork
from ml_backend.model.weights import load_network
from ml_backend.workspace.versions import ModelVersion

_kept: dict[bytes, SiameseNetwork] = {}


def keep(network: SiameseNetwork, saved_as: ModelVersion) -> None:
    _kept.clear()
    network.zero_grad()
    _kept[_digest(saved_as)] = network


def take(version: ModelVersion) -> SiameseNetwork:
    """The caller may train it, so it is kept no longer."""
    network = _kept.pop(_digest(version), None) or load_network(version)
    _kept.clear()
    network.architecture = version.card().architecture
    return network


def _digest(version: ModelVersion) -> bytes:
    """Not its name, which every workspace uses."""
    with version.weights.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
