"""The workspace's two RQ queues. Redis holds nothing that the next light job cannot rebuild."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from enum import StrEnum

from redis import Redis, RedisError
from rq import Queue
from rq.job import JobStatus
from rq.serializers import JSONSerializer

from ml_backend.errors import ReidError
from ml_backend.settings import Settings
from ml_backend.workspace.paths import Paths

_DAY = 86_400


class QueueName(StrEnum):
    LIGHT = "light"  # seconds each, and they use the database
    HEAVY = "heavy"  # training and embedding: files in, files out


class Listing(StrEnum):
    """How much of the project a light job reads before it acts."""

    NOTHING = "nothing"
    RECENT = "recent"
    EVERYTHING = "everything"


def find_redis_url(paths: Paths, settings: Settings) -> str | None:
    if settings.redis_url:
        return settings.redis_url.get_secret_value()
    private = paths.private("redis-url")
    return private.read_text(encoding="utf-8") if private.exists() else None


class Queues:
    def __init__(self, paths: Paths, redis_url: str | None) -> None:
        if redis_url is None:
            raise ReidError("There is no Redis to use. Set REDIS_URL, or run `reid up` for a private one.")
        try:
            self.redis = Redis.from_url(redis_url, socket_connect_timeout=2)
        except ValueError:
            raise ReidError("REDIS_URL is not valid. It looks like redis://host:6379/0.") from None
        self._prefix = f"reid-{paths.id}"

    @contextmanager
    def reaching_redis(self) -> Iterator[None]:
        try:
            yield
        except RedisError as error:
            raise ReidError(f"Could not use Redis: {error} Check that it runs, and REDIS_URL.") from error

    def check(self) -> None:
        with self.reaching_redis():
            self.redis.ping()

    def is_reachable(self) -> bool:
        try:
            return bool(self.redis.ping())
        except RedisError:
            return False

    def queue(self, name: QueueName) -> Queue:
        return Queue(f"{self._prefix}-{name}", connection=self.redis, serializer=JSONSerializer)

    def advance(self, listing: Listing = Listing.NOTHING) -> None:
        """Ask for a light job, unless one like it is waiting: a burst of answers needs only one."""
        queue = self.queue(QueueName.LIGHT)
        with self.reaching_redis():
            if not any(job.args[0] == listing for job in queue.get_jobs()):
                job = "ml_backend.service.light.advance"
                queue.enqueue(job, listing, job_timeout=3600, result_ttl=0, failure_ttl=600)

    def build(self, name: str) -> None:
        """Queue a model version that no worker is building, unless it is queued already."""
        queue, job_id = self.queue(QueueName.HEAVY), f"{self._prefix}-{name}"
        with self.reaching_redis():
            if job := queue.fetch_job(job_id):
                starting = job.started_at and datetime.now(UTC) - job.started_at < timedelta(seconds=20)
                if job.get_status() is JobStatus.QUEUED or starting:
                    return
                job.delete()
            function = "ml_backend.service.heavy.build"
            queue.enqueue(function, name, job_id=job_id, job_timeout=7 * _DAY, result_ttl=_DAY, failure_ttl=_DAY)


def running_queues(paths: Paths, settings: Settings) -> Queues | None:
    if not (settings.redis_url or paths.is_locked("up")):
        return None
    queues = Queues(paths, find_redis_url(paths, settings))
    queues.check()
    return queues
