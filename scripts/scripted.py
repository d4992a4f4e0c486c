"""The simulated annotator, at a real Label Studio's API. Market-1501's file names tell it who is who."""

import shutil
import tempfile
from pathlib import Path

import numpy as np

from ml_backend.labelstudio.task_contents import shown_in
from ml_backend.labelstudio.tasks import value_of
from ml_backend.simulation.annotator import SimulatedAnnotator
from tests.support.api import choice, text
from tests.support.command import Reid
from tests.support.stack import Site

CARDS_READ = 20


def truth_of(site: Site) -> np.ndarray:
    return np.array([int(Path(site.sources[crop]).name[:4]) for crop in range(len(site.sources))])


def result_for(task: dict, annotator: SimulatedAnnotator, rng: np.random.Generator) -> list[dict]:
    shown = shown_in(task)
    # Without a pre-fill's chance, the annotator keeps to the cards and does not search all people.
    reply, _ = annotator.answer(shown._replace(cards=shown.cards[:CARDS_READ], none_chance=None), None, rng)
    ticks = choice(list(map(value_of, reply.ticks)) or "new")
    return [ticks, choice(f"p{max(reply.pages)}", "page"), text(task["data"]["receipt"], "receipt")]


def with_some_people(market: Path, crops: int, workspace: Path) -> Reid:
    """A new workspace under default settings, with whole people from Market-1501 and their labels hidden."""
    paths, reid = sorted(market.glob("bounding_box_train/*.jpg")), Reid(workspace)
    order = np.random.default_rng(0).permutation(10_000)
    reid.environment = {"REID_WORKSPACE": str(workspace)}
    with tempfile.TemporaryDirectory() as folder:
        for path in sorted(paths, key=lambda path: order[int(path.name[:4])])[:crops]:
            shutil.copy(path, folder)
        reid("import", folder, "--hide-labels")
    return reid
