"""One workspace's figures, for Prometheus."""

import shutil
from collections import Counter as Tally
from collections.abc import Iterator
from contextlib import suppress

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from redis import Redis, RedisError

from ml_backend.curation.status import count_labels, read_progress
from ml_backend.jobs.presence import present_workers
from ml_backend.jobs.queues import QueueName
from ml_backend.labelling.session import Session
from ml_backend.workspace.workspace import Workspace


class Metrics(Collector):
    def __init__(self, session: Session, redis: Redis | None = None) -> None:
        self._session, self._redis, self._registry = session, redis, CollectorRegistry()
        # Long queries get a connection of their own.
        self._reader = Workspace(session.workspace.paths)
        self._requests = Counter("reid_requests", "Requests answered.", ["route", "status"], registry=self._registry)
        self._seconds = Histogram("reid_request_seconds", "Time to answer.", ["route"], registry=self._registry)
        self._registry.register(self)

    def observe(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def reply(self) -> tuple[bytes, dict[str, str]]:
        return generate_latest(self._registry), {"Content-Type": CONTENT_TYPE_LATEST}

    def collect(self) -> Iterator[GaugeMetricFamily]:
        with self._session.current():
            counts = count_labels(self._session.labels)
        reader, redis_is_up, workers = self._reader, False, dict.fromkeys(map(str, QueueName), 0)
        progress = read_progress(reader)
        if self._redis:
            with suppress(RedisError):
                workers |= Tally(each.queue for each in present_workers(self._redis) if reader.paths.id in each.serves)
                redis_is_up = True
        for name, meaning, value in (
            ("crops", "Crops in the pool.", counts["crops"]),
            ("labelled_crops", "Crops with an identity from people or an import.", counts["labelled"]),
            ("unsettled_crops", "Crops with a tie or a doubt.", counts["unsettled"]),
            ("identities", "Known people.", counts["identities"]),
            ("answers", "Answers as they stand.", progress["answers"]),
            ("round", "The last round chosen.", progress["round"]),
            ("last_sync_timestamp_seconds", "When the project was last read.", reader.state.synced_at or 0),
            ("disk_free_bytes", "Room on the workspace's disk.", shutil.disk_usage(reader.paths.root).free),
            ("redis_up", "Whether Redis answers.", redis_is_up),
        ):
            yield GaugeMetricFamily(f"reid_{name}", meaning, value)
        for name, meaning, label, values in (
            ("tasks", "Questions that wait for an answer.", "state", progress["queue"]),
            ("jobs", "Jobs, as `reid status` lists them.", "state", {s: len(j) for s, j in progress["jobs"].items()}),
            ("models", "Model versions.", "state", Tally(model["state"] for model in progress["models"])),
            ("workers", "Workers that serve this workspace.", "queue", workers),
        ):
            family = GaugeMetricFamily(f"reid_{name}", meaning, labels=[label])
            for key, value in values.items():
                family.add_metric([key], value)
            yield family
