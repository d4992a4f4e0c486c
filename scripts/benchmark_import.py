"""Time `reid import` on a dataset, and on generated crops at two sizes, the second ten times the first.

.venv/bin/python scripts/benchmark_import.py DATASET
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from ml_backend.api import Reid


def generate(folder: Path, crops: int) -> Path:
    """Blurs of Market-1501's size, with its 17 crops a person."""
    rng = np.random.default_rng(crops)
    folder.mkdir()
    for crop in range(crops):
        blur = Image.fromarray(rng.integers(256, size=(16, 8, 3), dtype=np.uint8)).resize((64, 128))
        blur.save(folder / f"{crop // 17 + 1:04}_c{crop % 6 + 1}s1_{crop:06}_00.jpg")
    return folder


def timed_import(dataset: Path, workspace: Path) -> dict[str, float]:
    command = [sys.executable, "-m", "ml_backend", "import", dataset, "--workspace", workspace]
    started = time.perf_counter()
    subprocess.run(command, check=True, stdout=sys.stderr)
    seconds, status = time.perf_counter() - started, Reid(workspace).status()
    return {"seconds": round(seconds, 1), **{name: status[name] for name in ("crops", "identities", "cameras")}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", type=Path)
    dataset = parser.parse_args().dataset
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        results = {"dataset": timed_import(dataset, scratch / "real")}
        for factor in (1, 10):
            crops = generate(scratch / f"crops-{factor}", factor * int(results["dataset"]["crops"]))
            results[f"generated, times {factor}"] = timed_import(crops, scratch / f"workspace-{factor}")
    print(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
