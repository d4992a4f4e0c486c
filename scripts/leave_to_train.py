"""A simulated annotator answers some tasks under `reid up` with default settings, and then leaves the project alone.

    .venv/bin/python -m scripts.leave_to_train MARKET --workspace NEW_FOLDER

The script waits until training stops by itself. It then scores the model from the last answer, and the last model, on
Market-1501's test people, whom the project never sees.
"""

import argparse
import json
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np

from ml_backend.core.plan import Plan
from ml_backend.core.retrieval.light_metric import Metric
from ml_backend.datasets.dataset import Options
from ml_backend.datasets.layouts import read_dataset, reading_with
from ml_backend.labelling.mending import index_of
from ml_backend.labelling.publishing import MOST_MISSES
from ml_backend.progress import unwatched
from ml_backend.simulation.annotator import SimulatedAnnotator
from ml_backend.simulation.scorer import Scorer
from ml_backend.simulation.splits import split_dataset
from ml_backend.workspace.versions import ModelVersion
from ml_backend.workspace.workspace import Workspace
from scripts.scripted import result_for, truth_of, with_some_people
from tests.support.command import eventually
from tests.support.stack import Site, login_of, running

Model = tuple[ModelVersion, Metric]


def answer(site: Site, tasks: int) -> None:
    annotator, rng = SimulatedAnnotator(truth_of(site), error_rate=0.03), np.random.default_rng(0)
    for _ in range(tasks):
        task = eventually(site.api.next_task)
        time.sleep(1)
        site.api.submit(task, *result_for(task, annotator, rng))


def keep_published(workspace: Workspace, folder: Path) -> Model:
    """A copy, because the workspace prunes its older models."""
    published = workspace.state.published
    version = ModelVersion(folder / published.model)
    shutil.copytree(workspace.paths.version(published.model).folder, version.folder, dirs_exist_ok=True)
    return version, index_of(workspace, published, Plan()).metric


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--workspace", type=Path, required=True)
    parser.add_argument("--crops", type=int, default=1500)
    parser.add_argument("--answers", type=int, default=200)
    options = parser.parse_args()
    reid = with_some_people(options.dataset, options.crops, options.workspace)
    with tempfile.TemporaryDirectory() as scratch, Workspace.open(options.workspace) as workspace:
        with running(reid.start("up")) as up:
            answer(Site(reid, login_of(reid, up)), options.answers)
            left, models = time.monotonic(), {"when left": keep_published(workspace, Path(scratch))}
            earlier = sum(bool(model.ended_at) for model in workspace.models.all())
            while workspace.state.gains.misses < MOST_MISSES or workspace.models.building():
                time.sleep(5)
            minutes = round((time.monotonic() - left) / 60, 1)
            models["when training stopped"] = keep_published(workspace, Path(scratch))
        trainings = [{"model": m.name, "state": m.state, "note": m.note} for m in workspace.models.all()[earlier:]]
        print(json.dumps({"minutes_to_the_stop": minutes, "trainings": trainings}, indent=1), flush=True)
        with reading_with(Options()) as reading:
            splits = split_dataset(read_dataset(options.dataset, reading))
        scorer = Scorer(splits, Path(scratch, "pixels"), "auto", unwatched)
        for when, (version, metric) in models.items():
            print(when, version.folder.name, json.dumps(scorer.score(version, metric)), flush=True)


if __name__ == "__main__":
    main()
