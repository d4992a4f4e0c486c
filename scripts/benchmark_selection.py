"""Time and memory of one round on generated features, at MSMT17's size unless told otherwise.

.venv/bin/python -m scripts.benchmark_selection
"""

import argparse
import resource
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from ml_backend.core.arrays import NOBODY, Floats, Ints, top_columns
from ml_backend.core.identities.facts import Fact, Relation, Statement
from ml_backend.core.identities.labels import Labels
from ml_backend.core.loop import Asking, Loop
from ml_backend.core.plan import Plan
from ml_backend.core.retrieval.index import fit_index
from ml_backend.core.retrieval.model_labels import clusters_under
from ml_backend.core.retrieval.neighbours import NEIGHBOURS
from scripts.generated import generated_features


@contextmanager
def measured(stage: str) -> Iterator[None]:
    """Prints at once, since a large pool takes many minutes."""
    started = time.perf_counter()
    yield
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{stage}: {time.perf_counter() - started:.1f} s, and a peak of {peak / 1e9:.2f} GB so far", flush=True)


def share_found(embeddings: Floats, cameras: Ints, found: Ints) -> float:
    """Of the true neighbours in other cameras, for the first crops. A quick search that misses them is no gain."""
    hits = []
    for crop in range(min(500, len(found))):
        cosines = np.where(cameras == cameras[crop], -np.inf, embeddings @ embeddings[crop])
        hits.append(np.isin(top_columns(cosines[None], NEIGHBOURS), found[crop]))
    return float(np.mean(hits))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--crops", type=int, default=126_441)
    parser.add_argument("--identities", type=int, default=4_101)
    parser.add_argument("--strategies", nargs="*", default=["ahsm-groups", "ahsm-plus", "ahsm", "entropy"])
    options = parser.parse_args()

    rng = np.random.default_rng(0)
    truth = np.arange(options.crops) % options.identities + 1
    features = generated_features(truth, rng)
    known = np.union1d(np.arange(options.identities), rng.choice(options.crops, options.crops // 10))
    facts = (Fact(Relation.SAME, int(truth[crop]), (crop,)) for crop in known.tolist())
    labels = Labels(options.crops, (Statement(str(n), n, (fact,)) for n, fact in enumerate(facts)))

    cameras = rng.integers(15, size=options.crops)
    with measured("The metric and the neighbours"):
        loop = Loop(Plan(), cameras, labels, fit_index(features, labels.identity, cameras))
    with measured("The clusters"):
        clusters_under(Labels(options.crops), loop.index.neighbours)
    print(
        f"True neighbours found: {share_found(loop.index.embeddings, cameras, loop.index.neighbours.crops[:, 1]):.0%}"
    )
    for strategy in options.strategies:
        loop.plan = replace(loop.plan, strategy=strategy)
        with measured(f"A round of {strategy}"):
            loop.next_round(1, Asking(), None)
    with measured("Ranking 1,000 crops"):
        for crop in np.flatnonzero(labels.identity == NOBODY)[:1000].tolist():
            loop.recommend(crop)


if __name__ == "__main__":
    main()
