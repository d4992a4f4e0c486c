"""Making again what can be made again, when a file of the model in use is damaged or gone."""

import logging
from contextlib import suppress

from ml_backend.core.loop import Loop
from ml_backend.core.plan import Plan
from ml_backend.core.retrieval.index import Index
from ml_backend.workspace.damage import DamagedFileError
from ml_backend.workspace.models import ModelRecord, ModelState
from ml_backend.workspace.state import Published
from ml_backend.workspace.versions import load_index, save_index
from ml_backend.workspace.workspace import Workspace

_log = logging.getLogger(__name__)


def index_of(workspace: Workspace, published: Published, plan: Plan) -> Index:
    """If its file does not load, it is fitted again from the model's features and the log."""
    path = workspace.paths.index(published.index)
    with suppress(DamagedFileError):
        return load_index(path)
    features = workspace.paths.version(published.model).features()
    index = Loop.first_index(plan, workspace.crops.cameras(), workspace.labels(), features)
    with workspace.database.transaction():
        # After an erasure, these features may be ones that must not be kept.
        if workspace.state.published == published:
            save_index(index, path)
            _log.warning("%s did not load, and was built again.", path)
    return index


def withdraw_a_damaged_model(workspace: Workspace) -> None:
    """The next model then starts from the newest sound weights, or else from pre-trained ones."""
    state, paths = workspace.state, workspace.paths
    kept = [model for model in workspace.models.all() if model.state == ModelState.PUBLISHED]
    if (published := state.published) is None or published.model not in (names := [model.name for model in kept]):
        return
    version = paths.version(published.model)
    if (stamp := version.stamp()) == state.checked_model:
        return
    try:
        version.check()
        state.checked_model = stamp
        return
    except DamagedFileError as error:
        _log.warning("%s is damaged or missing, so the model is built again.", error.path)
    version.drop_heads()
    with workspace.database.transaction():
        if building := workspace.models.building():
            workspace.models.mark_deleted(building, f"It was begun from {published.model}, which is damaged.")
        state.published, state.fall_back_on = None, _newest_sound(workspace, kept[: names.index(published.model) + 1])
        workspace.models.request_training()
        for path in paths.index(0).parent.glob("*.npz"):
            path.unlink()


def _newest_sound(workspace: Workspace, models: list[ModelRecord]) -> str | None:
    for model in reversed(models):
        try:
            workspace.paths.version(model.name).check_network()
            return model.name
        except DamagedFileError as error:
            workspace.models.mark_deleted(model, f"Its {error.path.name} was damaged or missing.")
    return None
