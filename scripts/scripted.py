"""The simulated annotator, at a real Label Studio's API. Market-1501's file names tell it who is who."""

from pathlib import Path

import numpy as np

from ml_backend.labelstudio.task_contents import shown_in
from ml_backend.labelstudio.tasks import value_of
from ml_backend.simulation.annotator import SimulatedAnnotator
from tests.support.api import choice, text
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
