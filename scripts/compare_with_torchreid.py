"""Our evaluator, training and embedding beside torchreid's, in one run on the CPU.

    .venv/bin/python scripts/compare_with_torchreid.py MARKET1501

torchreid (github.com/KaiyangZhou/deep-person-reid) must be importable. Both sides run all four
stages of ResNet-18 at 128x64, in batches of 32 people with 4 crops each. torchreid computes in float32, so ours
is measured in float32, and again in bfloat16 where the processor has it.
"""

import argparse
import contextlib
import json
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from unittest import mock

import numpy as np
import torch
import torchreid

from ml_backend.core.arrays import unit
from ml_backend.core.retrieval.projection import fit_projection
from ml_backend.core.retrieval.scoring import Crops, score_retrieval
from ml_backend.datasets.dataset import Options
from ml_backend.datasets.layouts import read_dataset, reading_with
from ml_backend.model.batches import VIEWS
from ml_backend.model.embedding import Embedder
from ml_backend.model.pixels import decoded
from ml_backend.model.presets import BATCH, compute_type
from ml_backend.model.training import train
from ml_backend.model.weights import pretrained_network
from ml_backend.progress import unwatched
from ml_backend.settings import ModelOptions
from ml_backend.simulation.splits import Splits, split_dataset
from ml_backend.workspace.versions import Architecture

CPU = torch.device("cpu")
ARCHITECTURE = Architecture(backbone="resnet18", stages=4, image_height=128)
STEPS = 12


def per_second(crops: int, work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return round(crops / (time.perf_counter() - started), 1)


def measure_torchreid(root: Path, scratch: Path) -> dict[str, float]:
    (scratch / "market1501").mkdir()
    (scratch / "market1501" / "Market-1501-v15.09.15").symlink_to(root)
    data = torchreid.data.ImageDataManager(
        root=str(scratch),
        sources="market1501",
        height=128,
        width=64,
        transforms=["random_flip", "random_crop", "random_erase"],
        batch_size_train=BATCH,
        batch_size_test=64,
        train_sampler="RandomIdentitySampler",
        num_instances=VIEWS,
        workers=1,
        use_gpu=False,
    )
    model = torchreid.models.build_model("resnet18", data.num_train_pids, "triplet", pretrained=False, use_gpu=False)
    engine = torchreid.engine.ImageTripletEngine(data, model, torchreid.optim.build_optimizer(model), use_gpu=False)
    batches = iter(data.train_loader)
    engine.forward_backward(next(batches))
    training = per_second(STEPS * BATCH, lambda: [engine.forward_backward(each) for each in islice(batches, STEPS)])
    queries = data.test_loader["market1501"]["query"]
    model.eval()
    with torch.no_grad():
        embedding = per_second(len(queries.dataset), lambda: [model(each["img"]) for each in queries])
    return {"training": training, "embedding": embedding}


def measure_ours(splits: Splits, scratch: Path) -> tuple[dict[str, float], Crops]:
    """Embedding is timed from the JPEG files. Training reads the decoded pool, as it does in use."""
    pool, test = splits.pool, splits.test
    scratch.mkdir()
    pixels = decoded(pool.images, (128, 64), scratch / "pool", unwatched)
    network = pretrained_network(ARCHITECTURE, ModelOptions())

    def run_training(steps: int) -> None:
        train(network, pixels, pool.people, pool.cameras, steps=steps, device=CPU, seed=0, progress=unwatched)

    run_training(1)
    training = per_second(STEPS * BATCH, lambda: run_training(STEPS))
    embedder = Embedder(network, True, CPU)
    projection = fit_projection(embedder.outputs(np.array(pixels[::6])), pool.cameras[::6], embedder.weights)
    features = []

    def run_embedding() -> None:
        images = decoded(test.images, (128, 64), scratch / "test", unwatched)
        features.append(embedder.embed(images, test.cameras, projection, unwatched))

    embedding = per_second(len(test.images), run_embedding)
    return {"training": training, "embedding": embedding}, Crops(unit(features[0]), test.people, test.cameras)


def compare_evaluators(query: Crops, gallery: Crops) -> dict[str, dict[str, float]]:
    distances = 1 - query.embeddings @ gallery.embeddings.T
    cmc, mean_precision = torchreid.metrics.evaluate_rank(
        distances, query.identities, gallery.identities, query.cameras, gallery.cameras, use_cython=False
    )
    theirs = {"rank1": cmc[0], "rank5": cmc[4], "rank10": cmc[9], "map": mean_precision}
    ours = score_retrieval(query, gallery).accuracies()
    return {name: {"ours": round(ours[name], 6), "torchreid": round(float(theirs[name]), 6)} for name in ours}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", type=Path)
    with reading_with(Options()) as reading:
        dataset = read_dataset(parser.parse_args().dataset, reading)
    splits = split_dataset(dataset)
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(sys.stderr):
        theirs = measure_torchreid(Path(dataset.root), Path(scratch))
        with mock.patch.object(torch.cpu, "_is_avx512_bf16_supported", return_value=False):
            ours, crops = measure_ours(splits, Path(scratch, "float32"))
        speeds = {"torchreid": theirs, "ours": ours}
        if compute_type(CPU) is torch.bfloat16:
            speeds["ours in bfloat16"] = measure_ours(splits, Path(scratch, "bfloat16"))[0]
        scores = compare_evaluators(crops[: splits.queries], crops[splits.queries :])
    print(json.dumps({"crops_per_second": speeds, "scores": scores}, indent=1))
    sys.exit(0 if all(np.isclose(*score.values(), rtol=0, atol=5e-5) for score in scores.values()) else 1)


if __name__ == "__main__":
    main()
