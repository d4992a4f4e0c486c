"""A training's state in one safetensors file, so that another process can carry it on."""

import json
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor, nn

from ml_backend.workspace.damage import TRAIN_AGAIN, reading
from ml_backend.workspace.files import replacing

EVERY_SECONDS = 60.0


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self._path, self._saved_at = path, time.monotonic()

    def is_due(self) -> bool:
        return time.monotonic() - self._saved_at >= EVERY_SECONDS

    def save(self, network: nn.Module, optimisers: list[torch.optim.Optimizer], facts: dict[str, Any]) -> None:
        tensors = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
        for number, optimiser in enumerate(optimisers):
            for parameter, state in optimiser.state_dict()["state"].items():
                tensors |= {f"{number}/{parameter}/{name}": tensor for name, tensor in state.items()}
        with replacing(self._path) as file:
            file.write(save({name: t.cpu().contiguous() for name, t in tensors.items()}, {"facts": json.dumps(facts)}))
        self._saved_at = time.monotonic()

    def load(self, network: nn.Module, optimisers: list[torch.optim.Optimizer]) -> dict[str, Any] | None:
        """Returns the facts that were saved, if anything was."""
        if not self._path.exists():
            return None
        parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
        with reading(self._path, TRAIN_AGAIN), safe_open(self._path, "pt") as file:
            facts: dict[str, Any] = json.loads(file.metadata()["facts"])
            for key in file.keys():  # noqa: SIM118
                owner, _, name = key.rpartition("/")
                parts[owner][name] = file.get_tensor(key)
        network.load_state_dict(parts["network"])
        for number, optimiser in enumerate(optimisers):
            state = {int(key.split("/")[1]): part for key, part in parts.items() if key.startswith(f"{number}/")}
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
        return facts
