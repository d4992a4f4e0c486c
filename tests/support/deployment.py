"""docker/compose.yaml's services as plain processes, with its commands and settings, all on loopback."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import yaml

from ml_backend.launcher.processes import free_port
from tests.support.api import Api
from tests.support.command import SMALL_MODEL, Reid, eventually
from tests.support.stack import install_label_studio

DOCKER = Path(__file__).parents[2] / "docker"
PASSED_ON = ("HOME", "LANG", "TMPDIR", "HF_", "SSL_", "REQUESTS_")


def compose_config(folder, *files):
    program = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    options = [part for file in ("compose.yaml", *files) for part in ("-f", file)]
    return subprocess.run([*program, *options, "config"], cwd=folder, capture_output=True, text=True, check=False)


def with_env(folder):
    """A copy of docker/, after make-env."""
    copy = shutil.copytree(DOCKER, folder / "docker", ignore=shutil.ignore_patterns(".env"))
    subprocess.run([copy / "make-env", "lead@example.com", folder], check=True, stdout=subprocess.DEVNULL)
    return copy


def postgres_programs():
    return Path(shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))).resolve().parent


class Deployment:
    """Host names become 127.0.0.1, ports become free ones, and volumes become folders."""

    def __init__(self, folder, **extra):
        self.folder, self.workspaces, self.extra, self.processes = folder, folder / "workspaces", extra, {}
        self.workspaces.mkdir()
        self.services = yaml.safe_load(compose_config(with_env(folder)).stdout)["services"]
        self.ports = {port: free_port() for port in ("5432", "6379", "8080", "9090")}
        self.studio = install_label_studio().parent
        self.path = os.pathsep.join(map(str, (Path(sys.executable).parent, postgres_programs(), os.defpath)))
        self.path += os.pathsep + os.environ["PATH"]
        settings = self.environment("label-studio")
        self.login = {
            "url": f"http://127.0.0.1:{self.ports['8080']}",
            **{key: settings[f"LABEL_STUDIO_{name}"] for key, name in LOGIN.items()},
        }
        self.api = Api(self.login["url"], self.login["token"])

    def localised(self, text):
        text = re.sub(r"(?<![^/@])(redis|label-studio|backend|localhost)(?=:\d)|^postgres$", "127.0.0.1", str(text))
        text = re.sub(r"0\.0\.0\.0(?!/)", "127.0.0.1", text).replace("127.0.0.0/8,", "").replace("$$", "$")
        text = re.sub(r"\b(5432|6379|8080|9090)\b", lambda port: str(self.ports[port[1]]), text)
        text = re.sub("^/reid/", f"{DOCKER.parent}/ml_backend/launcher/", text)
        return re.sub("^/(?=workspaces|label-studio/)", f"{self.folder}/", text)

    def environment(self, name):
        return {key: self.localised(value) for key, value in self.services[name]["environment"].items()}

    def _run(self, name, command, **options):
        environment = {key: value for key, value in os.environ.items() if key.startswith(PASSED_ON)}
        if name == "label-studio":
            # Its pages make it fetch tips from GitHub.
            environment["HTTPS_PROXY"] = "http://127.0.0.1:0"
        # Each image has a python3 of its own.
        path = os.pathsep.join([str(self.studio)] * (name == "label-studio") + [self.path])
        environment |= {"PATH": path, "PYTHONUNBUFFERED": "1", **self.environment(name), **self.extra}
        return subprocess.Popen(list(map(self.localised, command)), env=environment, **options)

    def start(self, name):
        with self.log(name).open("ab") as log:
            options = {"stdout": log, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL, "cwd": self.folder}
            self.processes[name] = self._run(name, self.services[name]["command"], **options)

    def log(self, name):
        return self.folder / f"{name}.log"

    def is_healthy(self, name):
        process = self.processes.get(name)
        assert process is None or process.poll() is None, self.log(name).read_text()[-3000:]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return self._run(name, self.services[name]["healthcheck"]["test"][1:], **quiet).wait() == 0

    def await_health(self, *names):
        for name in names:
            eventually(lambda name=name: self.is_healthy(name), seconds=600, pause=1)

    def kill(self, name):
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def reid(self, name, **environment):
        """As `docker compose exec backend reid ...` would run it."""
        return Reid(self.workspaces / name, **self.environment("backend") | environment)

    @contextmanager
    def _postgres(self):
        """What that image's entry point does with its three variables."""
        settings, programs = self.environment("postgres"), postgres_programs()
        user = "nobody" if os.geteuid() == 0 else None
        with tempfile.TemporaryDirectory() as home, self.log("postgres").open("ab") as log:
            Path(home, "password").write_text(settings["POSTGRES_PASSWORD"])
            if user:
                shutil.chown(home, user)
            options = {"user": user, "cwd": home, "stdout": log, "stderr": log}
            initdb = ["-D", "data", "-U", settings["POSTGRES_USER"], "--pwfile=password", "-A", "scram-sha-256"]
            subprocess.run([programs / "initdb", *initdb, "-E", "UTF8", "--locale=C"], check=True, **options)
            create = f"CREATE DATABASE {settings['POSTGRES_DB']}".encode()
            server = [programs / "postgres"]
            subprocess.run([*server, "--single", "-D", "data", "postgres"], input=create, check=True, **options)
            server += self.services["postgres"]["command"][1:]
            server += ["-D", "data", "-h", "127.0.0.1", "-p", str(self.ports["5432"]), "-k", ""]
            with subprocess.Popen(server, **options) as process:
                try:
                    yield
                finally:
                    process.send_signal(signal.SIGINT)

    @contextmanager
    def running(self):
        with ExitStack() as stack:
            stack.enter_context(self._postgres())
            stack.callback(lambda: [self.kill(name) for name in list(self.processes)])
            self.start("redis")
            self.await_health("postgres", "redis")
            others = ("backend", "light-worker", "heavy-worker", "label-studio")
            for name in others:
                self.start(name)
            self.await_health(*others)
            yield self


LOGIN = {"email": "USERNAME", "password": "PASSWORD", "token": "USER_TOKEN"}
FOR_TESTS = {**SMALL_MODEL, "REID_SYNC_SECONDS": "5", "REID_NICENESS": "0", "OMP_NUM_THREADS": "1"}
