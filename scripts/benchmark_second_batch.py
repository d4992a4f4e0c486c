"""How right the model labels are on a second batch of which half is strangers.

    .venv/bin/python -m scripts.benchmark_second_batch MARKET --workspace NEW

The first batch has the earlier half of each known person's crops, in the order of recording. The second has their later
crops, and as many crops of other people. The first is imported with its labels, or with --answered it is labelled by a
simulated annotator who errs.
"""

import argparse
import json
import shutil
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from ml_backend.api import Reid
from ml_backend.core.retrieval.guesses import guess_identities
from ml_backend.core.retrieval.scoring import calibration_error
from ml_backend.labelling.retraining import Retraining
from ml_backend.labelling.rounds import Rounds
from ml_backend.labelling.session import Session
from ml_backend.progress import unwatched
from ml_backend.settings import Settings
from ml_backend.simulation.annotator import SimulatedAnnotator
from ml_backend.simulation.answering import answer_a_round
from ml_backend.simulation.workspaces import retrain
from ml_backend.workspace.workspace import Workspace


def batches(dataset: Path, known: int, seed: int) -> tuple[list[Path], list[Path]]:
    crops = defaultdict(list)
    for path in sorted(dataset.glob("bounding_box_train/*.jpg"), key=lambda path: path.name[7:]):
        crops[path.name[:4]].append(path)
    people = [crops[person] for person in np.random.default_rng(seed).permutation(sorted(crops))]
    first = [path for own in people[:known] for path in own[: len(own) // 2]]
    later = [path for own in people[:known] for path in own[len(own) // 2 :]]
    return first, later + [path for own in people[known:] for path in own[len(own) // 2 :]][: len(later)]


def bring_in(paths: list[Path], folder: Path, *, hide_labels: bool) -> None:
    with tempfile.TemporaryDirectory() as copies:
        for path in paths:
            shutil.copy(path, copies)
        Reid(folder).import_dataset(copies, hide_labels=hide_labels)


def truth_of(workspace: Workspace) -> np.ndarray:
    return np.array([int(Path(workspace.crops.sources_of(c)[0].path).name[:4]) for c in range(len(workspace.crops))])


def answer_to_the_stop(session: Session, settings: Settings) -> None:
    workspace, rng = session.workspace, np.random.default_rng(0)
    annotator = SimulatedAnnotator(truth_of(workspace), 20, 0.03)
    while not workspace.state.stopped:
        answer_a_round(session, Rounds(session, Retraining(session, settings)), annotator, rng)


def figures(session: Session, first_batch: int) -> dict[str, float]:
    """A guess is right if the identity's crops mostly show the crop's person."""
    truth = truth_of(session.workspace)
    features = session.workspace.paths.version(session.workspace.state.published.model).features()
    with session.current() as loop:
        crops, identities, chances = guess_identities(loop, features)
        person = {n: Counter(truth[list(own)]).most_common(1)[0][0] for n, own in loop.labels.members.items()}
    right, sure = np.array([person[n] for n in identities]) == truth[crops], chances >= 0.95
    is_known = np.isin(truth[crops], truth[:first_batch])
    return {
        "second_batch": len(crops),
        "calibration_error": calibration_error(chances, right),
        "right_at_0.95": right[sure].mean(),
        "known_peoples_crops_covered": (sure & right).sum() / is_known.sum(),
        "strangers_crops_labelled": sure[~is_known].mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", type=Path, help="in Market-1501's layout")
    parser.add_argument("--workspace", type=Path, required=True)
    parser.add_argument("--known", type=int, default=200, help="people in the first batch")
    parser.add_argument("--answered", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    options, settings = parser.parse_args(), Settings()
    first, second = batches(options.dataset, options.known, options.seed)
    for paths in (first, second):
        bring_in(paths, options.workspace, hide_labels=options.answered or paths is second)
        with Workspace.open(options.workspace) as workspace:
            session = Session(workspace, settings.plan())
            retrain(session, settings, unwatched)
            if options.answered and paths is first:
                answer_to_the_stop(session, settings)
            workspace.models.request_training()
            retrain(session, settings, unwatched)
            if paths is second:
                print(json.dumps(figures(session, len(first)), indent=1))


if __name__ == "__main__":
    main()
