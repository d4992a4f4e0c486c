"""A workspace's two RQ queues. Redis holds nothing that the next light job cannot rebuild."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from functools import cache

from redis import Redis, RedisError
from rq import Queue
from rq.serializers import JSONSerializer

from ml_backend.errors import ReidError
from ml_backend.settings import Settings
from ml_backend.workspace.paths import Paths

_LONGEST_JOB = 7 * 86_400
_START = timedelta(seconds=10)


class QueueName(StrEnum):
    LIGHT = "light"  # seconds each, and they use the database
    HEAVY = "heavy"  # training and embedding: files in, files out


class Listing(StrEnum):
    """How much of the project a light job reads before it acts."""

    NOTHING = "nothing"
    RECENT = "recent"
    ROLLING = "rolling"  # what is recent, and a few older tasks in turn
    EVERYTHING = "everything"


def connect_redis(settings: Settings, paths: Paths | None, *, check: bool = False) -> Redis:
    """REDIS_URL, or else the workspace's private Redis."""
    if settings.redis_url:
        redis = redis_at(settings.redis_url.get_secret_value())
    elif paths and paths.private("redis-url").exists():
        redis = redis_at(paths.private("redis-url").read_text(encoding="utf-8"))
    else:
        raise ReidError("There is no Redis to use. Set REDIS_URL, or run `reid up` for a private one.")
    if check:
        with reaching_redis():
            redis.ping()
    return redis


@cache
def redis_at(url: str) -> Redis:
    try:
        return Redis.from_url(url, socket_connect_timeout=2, socket_timeout=30)
    except ValueError:
        raise ReidError("REDIS_URL is not valid. It looks like redis://host:6379/0.") from None


@contextmanager
def reaching_redis() -> Iterator[None]:
    try:
        yield
    except RedisError as error:
        raise ReidError(f"Could not use Redis: {error} Check that it runs, and REDIS_URL.") from error


def is_reachable(redis: Redis) -> bool:
    try:
        return bool(redis.ping())
    except RedisError:
        return False


class Queues:
    def __init__(self, paths: Paths, redis: Redis) -> None:
        self._workspace, self._redis = paths.id, redis

    def queue(self, name: QueueName) -> Queue:
        return Queue(f"reid-{self._workspace}-{name}", connection=self._redis, serializer=JSONSerializer)

    def advance(self, listing: Listing = Listing.NOTHING) -> None:
        self._once(QueueName.LIGHT, "ml_backend.jobs.upkeep_job.advance", listing)

    def ask_for_help(self, name: str) -> None:
        self._once(QueueName.HEAVY, "ml_backend.jobs.model_jobs.embed", name)

    def detect(self, name: str) -> None:
        self._once(QueueName.HEAVY, "ml_backend.jobs.detection_job.detect", name)

    def build(self, name: str) -> None:
        """Queue a model version that no worker is building, unless it is queued or was started a moment ago."""
        queue, job_id = self.queue(QueueName.HEAVY), f"reid-{self._workspace}-{name}"
        with reaching_redis():
            if job := queue.fetch_job(job_id):
                starting = job.started_at and datetime.now(UTC) - job.started_at < _START
                # Not its status, which stays "queued" if a worker is killed as it takes the job.
                if job_id in queue.get_job_ids() or starting:
                    return
                job.delete()
            arguments = "ml_backend.jobs.model_jobs.build", self._workspace, name
            queue.enqueue(*arguments, job_id=job_id, job_timeout=_LONGEST_JOB, result_ttl=600, failure_ttl=600)

    def _once(self, name: QueueName, function: str, argument: str) -> None:
        """Unless a job like it is waiting: a burst of answers needs only one."""
        queue = self.queue(name)
        with reaching_redis():
            if not any((job.func_name, job.args[1]) == (function, argument) for job in queue.get_jobs()):
                timeout = _LONGEST_JOB if name is QueueName.HEAVY else 3600
                queue.enqueue(function, self._workspace, argument, job_timeout=timeout, result_ttl=0, failure_ttl=600)


def running_queues(paths: Paths, settings: Settings) -> Queues | None:
    if not (settings.redis_url or paths.is_locked("up")):
        return None
    return Queues(paths, connect_redis(settings, paths, check=True))
