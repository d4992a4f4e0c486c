"""A Redis for one workspace: on loopback, behind a password, and saving nothing."""

import os
import secrets
import shutil

from ml_backend.errors import ReidError
from ml_backend.launcher.processes import LOOPBACK, Child, free_port
from ml_backend.workspace.files import write_secret
from ml_backend.workspace.paths import Paths


def private_redis(paths: Paths) -> tuple[Child, str]:
    """The process to start, and its URL."""
    program = shutil.which("redis-server")
    if program is None:
        raise ReidError(
            "redis-server is not installed. Install it (`apt install redis-server` or `brew install redis`), "
            "or set REDIS_URL."
        )
    port, password = free_port(), secrets.token_hex(24)
    config = paths.private("redis.conf")
    write_secret(config, f'bind {LOOPBACK}\nport {port}\nrequirepass {password}\nsave ""\n')
    child = Child("Redis", [program, str(config)], dict(os.environ), paths.private("logs") / "redis.log")
    return child, f"redis://:{password}@{LOOPBACK}:{port}/0"
