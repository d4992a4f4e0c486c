"""Which workers are alive. RQ's own record of one that is killed in a long job lasts for days."""

import os
import socket
import time
from contextlib import suppress
from typing import NoReturn

from pydantic import BaseModel, Field
from redis import Redis, RedisError

_KEY = "reid-worker:"
_BEAT_SECONDS, _LASTS_SECONDS = 3, 15


class Presence(BaseModel):
    queue: str
    host: str = Field(default_factory=socket.gethostname)
    device: str | None = None
    serves: list[str] = []  # workspaces, by their ids

    def announce(self, redis: Redis) -> None:
        with suppress(RedisError):
            redis.set(f"{_KEY}{self.host}:{os.getpid()}", self.model_dump_json(), ex=_LASTS_SECONDS)

    def keep_announcing(self, redis: Redis) -> NoReturn:
        while True:
            self.announce(redis)
            time.sleep(_BEAT_SECONDS)


def present_workers(redis: Redis) -> list[Presence]:
    found = map(redis.get, redis.scan_iter(f"{_KEY}*", count=1000))
    return [Presence.model_validate_json(each) for each in found if isinstance(each, bytes)]
