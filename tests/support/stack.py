"""Real servers for the tests, all on loopback."""

import json
import signal
from contextlib import contextmanager
from pathlib import Path

import httpx

from ml_backend.launcher.private_label_studio import install
from ml_backend.settings import load_settings
from ml_backend.workspace.workspace import Workspace
from tests.support.api import Api

PASSWORD = "long-enough-9"


def install_label_studio():
    return install(load_settings().label_studio_env, print)


@contextmanager
def running(process):
    """Yields a process, and stops it afterwards as a service manager would."""
    try:
        yield process
    finally:
        process.send_signal(signal.SIGTERM)
        process.communicate(timeout=90)


def login_of(reid, up):
    done = reid.attempt("login", "--json")
    assert done.code == 0, up.communicate(timeout=90)[0]
    return json.loads(done.out)


class Site:
    """A workspace and its project, as a test sees them."""

    def __init__(self, reid, login):
        self.reid, self.login = reid, login
        with Workspace.open(reid.workspace) as workspace:
            self.secret = workspace.keys.backend_secret()
            self.sources = {source.crop: source.path for source in workspace.crops.sources()}
        self.link = json.loads((reid.workspace / "private" / "link.json").read_text())
        self.api = Api(login["url"], login["token"], self.link["project"])
        self.backend = httpx.Client(base_url=self.link["backend_url"], trust_env=False, auth=("reid", self.secret))

    def person_in(self, task):
        return Path(self.sources[task["data"]["crop"]]).name[:4]

    def label_of(self, task):
        """The identity that an export gives the task's crop, or None."""
        source = self.sources[task["data"]["crop"]]
        return next(int(row["identity"] or 0) for row in self.reid.exported() if row["source"] == source) or None

    def colleague(self, name):
        with self.logged_in(name) as browser:
            return Api(self.login["url"], browser.get("/api/current-user/token").json()["token"], self.api.project)

    @contextmanager
    def logged_in(self, name):
        """The browser of another annotator, who joins by the invitation link unless they have already."""
        with httpx.Client(base_url=self.login["url"], trust_env=False, timeout=60) as browser:
            joined = any(user["email"] == f"{name}@example.com" for user in self.api.call("GET", "users/"))
            page = "/user/login/" if joined else self.api.call("GET", "invite")["invite_url"]
            browser.get(page)
            form = {"email": f"{name}@example.com", "password": PASSWORD}
            assert browser.post(page, data=form | {"csrfmiddlewaretoken": browser.cookies["csrftoken"]}).is_redirect
            yield browser

    def send_webhook(self, action, **payload):
        return self.backend.post("/webhook", json={"action": action, "project": {"id": self.api.project}, **payload})

    @contextmanager
    def webhooks_lost(self):
        [webhook] = self.api.call("GET", "webhooks/", project=self.api.project)
        self.api.call("PATCH", f"webhooks/{webhook['id']}/", {"is_active": False})
        try:
            yield
        finally:
            self.api.call("PATCH", f"webhooks/{webhook['id']}/", {"is_active": True})
