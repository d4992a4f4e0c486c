"""A large made-up workspace for the benchmarks, with 43% of it answered by eight simulated annotators."""

import numpy as np
from PIL import Image

from ml_backend.core.arrays import row_blocks, unit
from ml_backend.core.identities.facts import Fact, Relation, Weight
from ml_backend.core.questions.calibration import CANDIDATES, Outcome
from ml_backend.core.questions.question import Question, Verdict
from ml_backend.core.retrieval.index import Index
from ml_backend.core.retrieval.light_metric import DIMENSIONS, Metric
from ml_backend.core.retrieval.neighbours import find_neighbours, mutual_graph
from ml_backend.core.retrieval.projection import DIMENSIONS as FEATURES
from ml_backend.curation.corrections import Corrector
from ml_backend.labelling.session import Session
from ml_backend.settings import Settings
from ml_backend.workspace.curve import Point
from ml_backend.workspace.log import Entry
from ml_backend.workspace.models import ModelState
from ml_backend.workspace.questions import Kind
from ml_backend.workspace.workspace import Workspace

ROUNDS, CORRECTIONS = 9, 1000


def fill(workspace: Workspace, crops: int, identities: int, *, with_features: bool = False) -> None:
    rng = np.random.default_rng(0)
    truth = np.arange(crops) % identities + 1
    people = rng.standard_normal((identities + 1, DIMENSIONS), dtype=np.float32)
    embeddings = unit(people[truth] + rng.standard_normal((crops, DIMENSIONS), dtype=np.float32))
    neighbours = find_neighbours(embeddings, np.arange(crops) % 15)
    index = Index(Metric(np.eye(DIMENSIONS)), embeddings, mutual_graph(neighbours), neighbours)
    workspace.paths.crops.mkdir(parents=True)
    Image.fromarray(rng.integers(256, size=(128, 64, 3), dtype=np.uint8)).save(workspace.paths.crops / "any.png")
    if with_features:
        folder = workspace.paths.version(f"v{ROUNDS - 1}").folder
        folder.mkdir(parents=True)
        np.save(folder / "features.npy", generated_features(truth, rng, np.float16))
    answered = round(0.43 * crops)
    asked = [(crop, Kind.FIRST) for crop in range(answered)] + [(crop, Kind.TWICE) for crop in range(0, answered, 50)]
    with workspace.database.transaction():
        for crop in range(crops):
            workspace.crops.add(str(crop), "any.png", f"/crops/{crop}.jpg", str(crop % 15))
        for number in range(identities):
            workspace.identities.number_for(str(number))
        for question, (crop, kind) in enumerate(asked, 1):
            workspace.questions.plan([(Question.about_crop(crop), kind)], 1 + question * ROUNDS // (len(asked) + 1))
            fact, verdict = Fact(Relation.SAME, int(truth[crop]), (crop,)), Verdict.TICKED
            passed = tuple({*rng.integers(1, identities + 1, size=9).tolist()} - {fact.identity})
            facts = fact, Fact(Relation.DIFFERENT, fact.identity, others=passed, weight=Weight.PASSED)
            if crop % 100 == 7 and crop > identities:
                facts, verdict = (Fact(Relation.UNSURE, crops=(crop,)),), Verdict.UNSURE
            entry = Entry(facts, verdict, None, question, question, annotator=int(rng.integers(8)), seconds=3)
            workspace.log.append(entry, Outcome(np.linspace(1, 0, CANDIDATES + 1), int(rng.geometric(0.4)) - 2))
            workspace.questions.set_task(question, question)
        for number in range(ROUNDS):
            workspace.models.end(workspace.models.request(trains=True, changes=0), ModelState.PUBLISHED)
            workspace.curve.add(Point(f"v{number}", number * answered // ROUNDS, 500, 0.8, 0.6, 0.01, True))
        workspace.publish(f"v{ROUNDS - 1}", index, 0)
        # It has no network, and must not be withdrawn for that.
        workspace.state.checked_model = workspace.paths.version(f"v{ROUNDS - 1}").stamp()
        lead = Corrector(Session(workspace, Settings().plan()), "lead")
        for number in range(1, min(CORRECTIONS, identities) + 1):
            lead.name(number, f"coat {number}")


def generated_features(truth: np.ndarray, rng: np.random.Generator, dtype: type = np.float32) -> np.ndarray:
    """People differ in a few directions only, and overlap, as they do in real features."""
    people = np.zeros((truth.max() + 1, FEATURES), dtype=np.float32)
    people[:, :64] = rng.normal(size=(len(people), 64))
    features = np.empty((len(truth), FEATURES), dtype=dtype)
    for block in row_blocks(*features.shape):
        features[block] = people[truth[block]] + rng.standard_normal(features[block].shape, dtype=np.float32)
    return features
