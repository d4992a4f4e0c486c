"""Plant faults in a labelled dataset, and see how high `reid audit` ranks them.

    .venv/bin/python scripts/benchmark_audit.py DATASET --out FOLDER

The pool is imported and embedded once, in FOLDER. Each case then gets a copy of that workspace with its own
labels. If cleanlab is importable it ranks the same embeddings, from a logistic regression over five folds.
"""

import argparse
import json
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

from ml_backend.core.arrays import NOBODY, class_centres, unit
from ml_backend.core.identities.facts import Fact, Relation
from ml_backend.core.plan import Plan
from ml_backend.core.retrieval.index import fit_index
from ml_backend.datasets.dataset import Options
from ml_backend.datasets.layouts import read_dataset, reading_with
from ml_backend.labelling.session import Session
from ml_backend.workspace.log import Entry
from ml_backend.workspace.workspace import Workspace

MOVED, LOOKED_AT, SPLIT = 0.03, 0.06, 30


def reid(workspace: Path, *arguments: str | Path) -> str:
    command = [sys.executable, "-m", "ml_backend", *map(str, arguments), "--workspace", str(workspace)]
    return subprocess.check_output(command, text=True)


def audit(base: Path, labels: np.ndarray) -> tuple[dict, np.ndarray]:
    """What the command prints, and the embeddings that it ranked by."""
    folder = base.with_name("case")
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(base, folder, ignore=shutil.ignore_patterns("cache", "images"))
    (folder / "images").symlink_to(base / "images")
    with Workspace.open(folder) as workspace:
        with workspace.database.transaction():
            for crop in np.flatnonzero(labels != NOBODY).tolist():
                workspace.log.append(Entry((Fact(Relation.SAME, int(labels[crop]), (crop,)),)))
        found = json.loads(reid(folder, "audit", "--json"))
        with Session(workspace, Plan()).current() as loop:
            return found, loop.index.embeddings


def rank_by_cleanlab(embeddings: np.ndarray, labels: np.ndarray) -> np.ndarray:
    from cleanlab.rank import get_label_quality_scores

    crops = np.flatnonzero(labels != NOBODY)
    identities, classes = np.unique(labels[crops], return_inverse=True)
    chances = np.zeros((len(crops), len(identities)))
    for train, test in KFold(5, shuffle=True, random_state=0).split(crops):
        model = LogisticRegression(C=100, max_iter=200).fit(embeddings[crops[train]], classes[train])
        chances[np.ix_(test, model.classes_)] = model.predict_proba(embeddings[crops[test]])
    return crops[np.argsort(get_label_quality_scores(classes, chances))]


def wrong_labels(base: Path, truth: np.ndarray, moved: np.ndarray, targets: np.ndarray) -> dict[str, float]:
    labels = truth.copy()
    labels[moved] = targets
    found, embeddings = audit(base, labels)
    rankings = {"ours": [suspect["crop"] for suspect in found["suspects"]]}
    if find_spec("cleanlab"):
        rankings["cleanlab"] = rank_by_cleanlab(embeddings, labels)
    top = round(LOOKED_AT * (truth != NOBODY).sum())
    return {name: round(float(np.isin(moved, ranking[:top]).mean()), 3) for name, ranking in rankings.items()}


def split_identities(base: Path, truth: np.ndarray, sides: np.ndarray, rng: np.random.Generator) -> int:
    """Each chosen identity is cut in half along `sides`. All are renumbered, so no number gives a half away."""
    labels, sizes = truth.copy(), np.bincount(truth[truth != NOBODY])
    chosen = rng.choice(np.flatnonzero(sizes >= 4), SPLIT, replace=False)
    for new, identity in enumerate(chosen, len(sizes)):
        crops = np.flatnonzero(truth == identity)
        labels[crops[np.argsort(sides[crops], kind="stable")][len(crops) // 2 :]] = new
    number = rng.permutation(len(sizes) + SPLIT) + 1
    found, _ = audit(base, np.where(labels == NOBODY, NOBODY, number[labels]))
    top = [set(each["identities"]) for each in found["duplicates"][: 2 * SPLIT]]
    return sum({number[identity], number[new]} in top for new, identity in enumerate(chosen, len(sizes)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    base, rng = options.out.resolve() / "base", np.random.default_rng(options.seed)
    if not base.exists():
        reid(base, "import", options.dataset, "--hide-labels")
    reid(base, "train")

    with reading_with(Options()) as reading:
        people = {record.source: record.person for record in read_dataset(options.dataset, reading).pool}
    numbers = {person: number for number, person in enumerate(sorted(set(people.values()) - {None}), 1)}
    with Workspace.open(base) as workspace:
        truth, cameras = np.full(len(workspace.crops), NOBODY), workspace.crops.cameras()
        for source in workspace.crops.sources():
            truth[source.crop] = numbers.get(people[source.path], NOBODY)
        clean = fit_index(workspace.paths.version(workspace.state.published.model).features(), truth).embeddings

    labelled = np.flatnonzero(truth != NOBODY)
    moved = rng.choice(labelled, round(MOVED * len(labelled)), replace=False)
    anyone_else = (truth[moved] + rng.integers(len(numbers) - 1, size=len(moved))) % len(numbers) + 1
    likeness = clean[moved] @ unit(class_centres(clean, truth)[1]).T
    likeness[np.arange(len(moved)), truth[moved] - 1] = -np.inf
    results = {
        "moved at random, share in the top 6%": wrong_labels(base, truth, moved, anyone_else),
        "moved to the most similar, share in the top 6%": wrong_labels(base, truth, moved, likeness.argmax(axis=1) + 1),
        "of 30 split at random, in the top 60": split_identities(base, truth, rng.random(len(truth)), rng),
        "of 30 split by camera, in the top 60": split_identities(base, truth, cameras, rng),
    }
    print(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
