"""The heavy jobs: train and embed one model version, or help another worker to embed it."""

import logging
from contextlib import suppress

from ml_backend.errors import ReidError
from ml_backend.jobs.priority import Rests, step_back
from ml_backend.jobs.queues import Queues, connect_redis
from ml_backend.labelling.building import builder_for, run_build
from ml_backend.progress import Progress
from ml_backend.settings import Settings, load_settings
from ml_backend.workspace.builds import Build
from ml_backend.workspace.discovery import workspace_with

_log = logging.getLogger(__name__)


def build(workspace_id: str, name: str) -> None:
    settings = load_settings()
    paths = workspace_with(workspace_id, settings)
    queues = Queues(paths, connect_redis(settings, paths))
    try:
        run_build(Build(paths, name), settings, _in_its_turn(name, queues, settings))
    except ReidError as error:
        _log.warning("%s", error)
    finally:
        queues.advance()


def embed(workspace_id: str, name: str) -> None:
    """Whatever goes wrong here, the worker that builds the model does the shards that are left."""
    settings = load_settings()
    job = Build(workspace_with(workspace_id, settings), name)
    if job.is_waiting():
        _log.info("Helping to embed %s of %s.", name, job.paths.root)
        progress = _in_its_turn(name, Queues(job.paths, connect_redis(settings, job.paths)), settings)
        with suppress(ReidError, FileNotFoundError):
            builder_for(job, settings, progress).embed()


def _in_its_turn(name: str, queues: Queues, settings: Settings) -> Progress:
    """People wait for a workspace's first model, and for no later one."""
    niceness = 0 if name == "v0" else settings.niceness
    step_back(niceness)
    rests = Rests(niceness)

    def between_steps(what: str, done: int, total: int) -> None:
        # While there are shards to do, a job waits in the queue for any worker that is free.
        if what == "Embedding" and done < total:
            with suppress(ReidError):
                queues.ask_for_help(name)
        rests.take_if_due()

    return between_steps
