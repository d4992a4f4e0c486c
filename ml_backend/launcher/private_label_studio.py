"""A Label Studio for one workspace, run from an environment of its own."""

import ipaddress
import os
import secrets
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock
from platformdirs import user_cache_path
from pydantic import BaseModel

from ml_backend.errors import ReidError
from ml_backend.labelstudio.server import VERSION
from ml_backend.launcher.processes import LOOPBACK, Child, free_port
from ml_backend.workspace.damage import reading
from ml_backend.workspace.files import write_secret
from ml_backend.workspace.paths import Paths

_EMAIL = "admin@reid.localhost"


class Login(BaseModel):
    port: int
    email: str
    password: str
    token: str

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"


def read_login(paths: Paths) -> Login | None:
    with reading(paths.private("login.json"), "Copy private/login.json from any backup, which is a zip.") as path:
        return Login.model_validate_json(path.read_bytes()) if path.exists() else None


def install(folder: Path | None, tell: Callable[[str], None]) -> Path:
    """The Python that has Label Studio, which pins older libraries than ours and so lives apart."""
    folder = (folder or user_cache_path("label-studio-reid") / f"label-studio-{VERSION}").expanduser().resolve()
    python, unfinished = folder / "bin" / "python", folder / "reid-unfinished"
    with FileLock(f"{folder}.lock"):
        if unfinished.exists() or not (python.exists() and any(folder.glob("lib/*/site-packages/pyuwsgi*"))):
            tell(f"Installing Label Studio {VERSION} in {folder}. This happens once and takes a few minutes.")
            folder.mkdir(parents=True, exist_ok=True)
            unfinished.touch()
            _run([sys.executable, "-m", "venv", str(folder)])
            _run([str(python), "-m", "pip", "install", "-q", f"label-studio[uwsgi]=={VERSION}"])
            unfinished.unlink()
    return python


def _run(command: list[str]) -> None:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    if done.returncode:
        raise ReidError(f"Could not install Label Studio:\n{(done.stdout + done.stderr).strip()[-800:]}")


def private_label_studio(paths: Paths, python: Path, backend_url: str) -> tuple[Child, Login]:
    """The process to start, and how to log in. The port stays the same while it is free."""
    login = read_login(paths) or Login(
        port=0, email=_EMAIL, password=secrets.token_urlsafe(12), token=secrets.token_hex(20)
    )
    login.port = free_port(login.port)
    write_secret(paths.private("login.json"), login.model_dump_json())
    data = paths.private("label-studio")
    command = [str(python), "-I", "-u", str(Path(__file__).with_name("run_label_studio.py"))]
    command += ["start", "--no-browser", "--enable-legacy-api-token", "--log-level", "WARNING"]
    command += ["--internal-host", LOOPBACK, "--port", str(login.port), "--data-dir", str(data)]
    # It obeys HOST, DEBUG, REDIS_URL, DJANGO_DB and many more, so it inherits next to nothing.
    environment = {name: os.environ[name] for name in ("PATH", "HOME", "LANG", "TMPDIR") if name in os.environ}
    environment |= {
        "LABEL_STUDIO_BASE_DATA_DIR": str(data),
        "REID_BACKEND": urlsplit(backend_url).netloc,
        # Not on the command line, where other users could read them.
        "LABEL_STUDIO_USERNAME": login.email,
        "LABEL_STUDIO_PASSWORD": login.password,
        "LABEL_STUDIO_USER_TOKEN": login.token,
        # On a busy machine, a late next task is better than one that lacks the person just created.
        "WEBHOOK_TIMEOUT": "5",
        # By default a closed tab keeps its task from everyone else for a day.
        "TASK_LOCK_TTL": "600",
        "DISABLE_SIGNUP_WITHOUT_LINK": "true",
        "COLLECT_ANALYTICS": "false",
        "SENTRY_DSN": "",
        "FRONTEND_SENTRY_DSN": "",
        "LATEST_VERSION_CHECK": "false",
        # Its pages make it fetch tips from GitHub, and no setting stops that. Nothing listens on port 0.
        "HTTPS_PROXY": f"http://{LOOPBACK}:0",
        "LOCAL_FILES_SERVING_ENABLED": "true",
        "LOCAL_FILES_DOCUMENT_ROOT": str(paths.images),
        "USE_DEFAULT_BANNED_SUBNETS": "false",
        "USER_ADDITIONAL_BANNED_SUBNETS": ",".join(_all_but_loopback()),
    }
    return Child("Label Studio", command, environment, paths.private("logs") / "label-studio.log"), login


def _all_but_loopback() -> list[str]:
    """The server has no business calling any address but the backend's."""
    others = ipaddress.IPv4Network("0.0.0.0/0").address_exclude(ipaddress.IPv4Network(LOOPBACK))
    return [*map(str, others), "::/0"]
