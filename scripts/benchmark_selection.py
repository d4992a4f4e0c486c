"""Time and memory of one round on generated features, at MSMT17's size unless told otherwise.

.venv/bin/python -m scripts.benchmark_selection
"""

import argparse
import json
import resource
import sys
import time
from dataclasses import replace

import numpy as np

from ml_backend.core.arrays import NOBODY
from ml_backend.core.identities.facts import Fact, Relation, Statement
from ml_backend.core.identities.labels import Labels
from ml_backend.core.loop import Loop
from ml_backend.core.plan import Plan
from ml_backend.core.retrieval.index import fit_index
from scripts.generated import generated_features


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--crops", type=int, default=126_441)
    parser.add_argument("--identities", type=int, default=4_101)
    options = parser.parse_args()

    rng = np.random.default_rng(0)
    truth = np.arange(options.crops) % options.identities + 1
    features = generated_features(truth, rng)
    known = np.union1d(np.arange(options.identities), rng.choice(options.crops, options.crops // 10))
    facts = (Fact(Relation.SAME, int(truth[crop]), (crop,)) for crop in known.tolist())
    labels = Labels(options.crops, (Statement(str(n), n, (fact,)) for n, fact in enumerate(facts)))

    seconds = {}
    started = time.perf_counter()
    loop = Loop(Plan(), np.arange(options.crops) % 15, labels, fit_index(features, labels.identity))
    seconds["metric and graph"] = time.perf_counter() - started
    for strategy in ("ahsm-plus", "ahsm", "entropy"):
        loop.plan, started = replace(loop.plan, strategy=strategy), time.perf_counter()
        chosen = loop.next_round(1, labels.answered, np.zeros(options.crops, dtype=bool), None)
        seconds[f"select {len(chosen)} by {strategy}"] = time.perf_counter() - started
    started = time.perf_counter()
    for crop in np.flatnonzero(labels.identity == NOBODY)[:1000].tolist():
        loop.recommend(crop)
    seconds["rank 1000 crops"] = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps({"seconds": {k: round(s, 1) for k, s in seconds.items()}, "peak_gb": round(peak / 1e9, 2)}))


if __name__ == "__main__":
    main()
