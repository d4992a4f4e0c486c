"""Several strategies over several seeds, in one folder that a second call resumes."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ml_backend.core.strategies import STRATEGIES
from ml_backend.errors import ReidError
from ml_backend.model.presets import architecture_for, compute_type, pick_device
from ml_backend.progress import Progress
from ml_backend.settings import ModelOptions, Settings
from ml_backend.simulation.annotator import SimulatedAnnotator
from ml_backend.simulation.run import Bench, Row, Run, read_checkpoint
from ml_backend.simulation.scorer import Scorer
from ml_backend.simulation.splits import Splits
from ml_backend.simulation.workspaces import prepare_start
from ml_backend.workspace.files import replacing
from ml_backend.workspace.paths import FORMAT

ALL_LABELS = "all-labels"


@dataclass(frozen=True)
class Experiment:
    splits: Splits
    settings: Settings
    patience: int | None
    error_rate: float
    score_at: list[float]
    final: ModelOptions | None  # of one more training, after the last round
    more_training: int
    out: Path
    progress: Progress

    def run(self, strategies: Sequence[str], seeds: int) -> dict[str, Any]:
        """Play whatever is missing. Returns the results of every run in the folder."""
        self._claim_folder()
        try:
            with FileLock(self.out / "lock", timeout=0):
                for seed in range(self.settings.seed, self.settings.seed + seeds):
                    for strategy in strategies:
                        self._play(strategy, seed)
                return self._write_results()
        except Timeout:
            raise ReidError(f"Another simulation is writing to {self.out}. Give another --out.") from None

    def _play(self, strategy: str, seed: int) -> None:
        plan = replace(self.settings.plan(), seed=seed, target_accuracy=None, target_recall=None)
        # The reference trains on every identity, so holding some out counts against the strategies.
        is_reference = strategy == ALL_LABELS
        plan = replace(plan, strategy="random" if is_reference else strategy, hold_out=not is_reference)
        folder = self.out / "runs" / strategy / str(seed)
        while not read_checkpoint(folder).is_finished(with_final_training=self.final is not None):
            rounds = Run(self._bench, plan, folder, all_labels=is_reference).play_round()
            self._rounds[strategy, seed] = rounds
            self._write_results()
            labelled = min(int(rounds[-1]["labelled"] or 0), wanted := plan.budget_size(len(self.splits.pool.images)))
            self.progress(f"{strategy}, seed {seed}, crops labelled", labelled, wanted)

    @cached_property
    def _bench(self) -> Bench:
        start = self.out / "cache" / "start"
        prepare_start(start, self.splits.pool, self.settings, self.progress)
        return Bench(
            start=start,
            settings=self.settings,
            final=self.final,
            more_training=self.more_training,
            annotator=SimulatedAnnotator(self.splits.pool.people, self.patience, self.error_rate),
            scorer=Scorer(self.splits, self.out / "cache" / "test", self.settings.device, self.progress),
            score_at=self.score_at,
            progress=self.progress,
        )

    @cached_property
    def _conditions(self) -> dict[str, Any]:
        """All that must be equal for two runs to be compared, or for one to be resumed."""
        pool, test = self.splits.pool, self.splits.test
        files = [(image.name, image.stat().st_size) for image in pool.images + test.images]
        device = pick_device(self.settings.device)
        architecture = architecture_for(self.settings, device)
        shared = {"learner", "budget", "round_share", "hard_factor", "spread", "cluster", "review_share"}
        return {
            "format": FORMAT,
            "dataset": hashlib.sha256(json.dumps(files).encode()).hexdigest()[:16],
            "pool": len(pool.images),
            "scored_on": self.splits.description,
            "patience": self.patience,
            "error_rate": self.error_rate,
            "final_training": self.final and self.final.model_dump(mode="json"),
            "more_training": self.more_training * (self.settings.keep_training and self.settings.learner == "siamese"),
            "device": f"{device.type} with {compute_type(device)}",
            "network": "{backbone} with {stages} stages at height {image_height}".format(**dict(architecture)),
            **self.settings.model_dump(mode="json", include=shared),
            **self.settings.model_options().model_dump(mode="json"),
        }

    def _claim_folder(self) -> None:
        path = self.out / "conditions.json"
        if path.exists():
            earlier = json.loads(path.read_bytes())
            if earlier.get("format") != FORMAT:
                raise ReidError(
                    f"{self.out} holds a simulation of another release, which cannot be resumed. Give another --out."
                )
            for name, value in self._conditions.items():
                if earlier.get(name) != value:
                    raise ReidError(
                        f"{self.out} holds a simulation whose {name} was {earlier.get(name)}, "
                        f"not {value}. Give another --out, or the same options to resume it."
                    )
        elif self.out.exists() and any(self.out.iterdir()):
            raise ReidError(f"{self.out} holds other files. Give a new or empty folder as --out.")
        else:
            self.out.mkdir(parents=True, exist_ok=True)
            _write_json(path, self._conditions)

    @cached_property
    def _rounds(self) -> dict[tuple[str, int], list[Row]]:
        """Of each strategy and seed in the folder."""
        folders = (self.out / "runs").glob("*/[0-9]*")
        return {(folder.parent.name, int(folder.name)): read_checkpoint(folder).rounds for folder in folders}

    def _write_results(self) -> dict[str, Any]:
        order = [*STRATEGIES, ALL_LABELS]
        runs = [
            {"strategy": strategy, "seed": seed, "rounds": rounds}
            for (strategy, seed), rounds in sorted(self._rounds.items(), key=lambda r: (order.index(r[0][0]), r[0][1]))
            if rounds
        ]
        results = {"conditions": self._conditions, "runs": runs}
        _write_json(self.out / "results.json", results)
        return results


def gather_splits(by_split: dict[str | None, dict[str, Any]], out: Path) -> dict[str, Any]:
    """One results file for several splits. The report treats their runs like seeds."""
    runs = [{**run, "split": name} for name, results in by_split.items() for run in results["runs"]]
    conditions = {**next(iter(by_split.values()))["conditions"], "scored_on": f"{len(by_split)} random splits"}
    _write_json(out / "results.json", gathered := {"conditions": conditions, "runs": runs})
    return gathered


def _write_json(path: Path, content: dict[str, Any]) -> None:
    with replacing(path) as file:
        file.write(json.dumps(content, indent=1).encode())
