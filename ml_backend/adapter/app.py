"""label-studio-ml's Flask app for Label Studio's calls, behind our guard, with our other routes beside it."""

import os
from typing import Any

from ml_backend.errors import ReidError
from ml_backend.jobs.queues import connect_redis
from ml_backend.labelstudio.server import Json
from ml_backend.settings import Settings
from ml_backend.web.guard import guard
from ml_backend.web.hosting import Site
from ml_backend.workspace.workspace import Workspace


def start_site(settings: Settings) -> Site:
    if settings.workspaces:
        raise ReidError("Under label-studio-ml a backend serves one workspace. Unset REID_WORKSPACES.")
    workspace = Workspace.open(settings.workspace)
    # 2.x opens a cache there as it is imported.
    os.environ.setdefault("MODEL_DIR", str(workspace.paths.private("")))
    try:
        from label_studio_ml import api, model
    except ImportError as error:
        raise ReidError(f"{error}. Install this package with its [label-studio-ml] extra.") from None
    from ml_backend.adapter.reid_model import ReidModel

    class InRequest:
        """For 1.0.9, whose own job managers start a process for each answer, or drop most answers."""

        def run_job(self, model_class: Any, job: tuple[str, Json, str]) -> None:
            model_class().process_event(*job, {})

        def get_result(self, _version: str | None = None) -> Json:
            """It answers /setup with the last job's id."""
            return {"job_id": ReidModel.backend.model_version()}

    site = Site(workspace, settings, connect_redis(settings, workspace.paths, check=True))
    site.claim()
    workspace.remember(settings)
    ReidModel.backend = site.backend
    site.protocol = theirs = api.init_app(model_class=ReidModel)
    # Its own hooks check another password, and log whole bodies with their tokens.
    theirs.before_request_funcs.clear()
    guard(theirs, site.backend, site.metrics)
    if hasattr(model, "LabelStudioMLManager"):
        model.LabelStudioMLManager.get_job_manager = InRequest
        # It would refuse to predict until the next /setup.
        model.LabelStudioMLManager.fetch()
    site.start_timer()
    return site
