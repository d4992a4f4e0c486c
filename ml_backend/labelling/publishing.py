"""Whether to publish a model that comes back from its job."""

import logging

import numpy as np

from ml_backend.core.arrays import NOBODY
from ml_backend.core.loop import Loop
from ml_backend.core.retrieval.index import Index
from ml_backend.core.retrieval.scoring import pairwise_accuracy
from ml_backend.labelling.session import Session
from ml_backend.workspace.builds import Build
from ml_backend.workspace.curve import Point
from ml_backend.workspace.models import ModelRecord, ModelState
from ml_backend.workspace.paths import START
from ml_backend.workspace.state import Gains, Origin

_log = logging.getLogger(__name__)
# Training stops by itself after this many trainings in a row that gained less than these.
MOST_MISSES = 3
_LEAST_GAIN, _LEAST_AGREEMENT_GAIN = 0.005, 0.01


def judge(session: Session, model: ModelRecord) -> None:
    workspace = session.workspace
    features, changes = workspace.paths.version(model.name).features(), workspace.log.changes()
    snapshot, state = Build(workspace.paths, model.name).snapshot(), workspace.state
    with session.current() as loop:
        if loop:
            index = loop.refit_afresh(features) if model.trains else loop.refit(features)
        else:
            index = Loop.first_index(session.plan, workspace.crops.cameras(), session.labels, features)
        # After an erasure or a change of the backbone, the model in use goes whatever its replacement scores.
        starts_anew = snapshot.parent in (None, START)
        is_rival = bool(loop and model.trains and not starts_anew)
        fault = "It is clearly worse" if loop and is_rival and loop.rejects(index) else None
        point, gains = score(session, model.name, index, learnt=is_rival), state.gains
        if loop and gains.model == model.name:
            gains = _by_score(gains, point) if point else _by_clusters(gains, loop, index, snapshot.labels)
            fault = fault or ("It is no better" if point and point.gain < 0 else None)
    with workspace.database.transaction():
        state.gains = gains
        if fault:
            note = f"{fault} than the published model on held-out identities."
            workspace.models.end(model, ModelState.REJECTED, note)
            _log.warning("Model %s is not published. %s", model.name, note)
            return
        workspace.publish(model.name, index, changes, point)
        origin = Origin(**snapshot.options.model_dump()) if starts_anew else state.origin
        if snapshot.parent == START:
            imported = workspace.paths.version(model.name).card().architecture
            origin = Origin(backbone=imported.backbone, stages=imported.stages, weights=origin.weights)
        is_restart = loop is not None and origin != state.origin
        note = "It started again from pre-trained weights, because the model's settings changed."
        workspace.models.end(model, ModelState.PUBLISHED, note if is_restart else None)
        state.origin = origin
        if state.erasure.rounds_to_retrain:
            state.update_erasure(rounds_to_retrain=0)
            workspace.delete_models("It had seen a forgotten crop.", but=model.name)
    _log.info("Model %s is published.", model.name)


def score(session: Session, model: str, index: Index, *, learnt: bool) -> Point | None:
    with session.current() as loop:
        new, old = (loop.held_out(index), loop.held_out()) if loop else (None, None)
    if not (new and old):
        return None
    scores, answers = new.accuracies(), session.workspace.log.standing_answers()
    gain = scores["map"] - old.accuracies()["map"]
    return Point(model, answers, len(new.identities), scores["rank1"], scores["map"], gain, learnt)


def _by_score(gains: Gains, point: Point) -> Gains:
    return gains.model_copy(update={"misses": 0 if point.gain >= _LEAST_GAIN else gains.misses + 1})


def _by_clusters(gains: Gains, loop: Loop, index: Index, trained_on: list[int] | None) -> Gains:
    """With nobody held out there is no score. A model has then learnt what it can once its clusters settle."""
    before = np.array(trained_on)
    after = Loop(loop.plan, loop.cameras, loop.labels, index).training_labels()[: len(before)]
    agreement = float(np.mean(pairwise_accuracy(after[before != NOBODY], before[before != NOBODY])))
    misses = 0 if agreement >= gains.agreement + _LEAST_AGREEMENT_GAIN else gains.misses + 1
    return Gains(model=gains.model, misses=misses, agreement=max(agreement, gains.agreement))
