"""The `label-studio` command under uWSGI, which also passes /reid/ on to the backend for whoever is logged in.

This file runs in that server's own environment, so it imports nothing of ours.
"""

import gc
import os
import re
import sys
import time
from collections.abc import Iterable
from contextlib import closing
from email.utils import formatdate
from functools import cache
from http.client import HTTPConnection, HTTPException
from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import Any, cast
from urllib.parse import quote, urlsplit
from wsgiref.types import StartResponse, WSGIEnvironment
from wsgiref.util import is_hop_by_hop

Headers = list[tuple[str, str]]
Reply = tuple[str, Headers, bytes]

_CROP = re.compile("d=(crops/[0-9a-f]{2}/[0-9a-f]+\\.png)")
_FOR_THE_LEAD = re.compile("/reid(/w/[0-9a-f]+)?/(dashboard/|metrics$)")
_SESSIONS = "django.contrib.sessions.backends.signed_cookies"
_FRESH_LOGIN_SECONDS, _FRESH_CHECK_SECONDS = 120, 3
_MOST_FORM_BYTES, _BACKEND_SECONDS = 1_000_000, 300
# Threads of one process take turns, and a Submit holds one while the backend calls back through another.
_PROCESSES, _THREADS = 6, 4


def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    def start_with_date(status: str, headers: Headers, *error: Any) -> Any:
        return start_response(status, [*headers, ("Date", formatdate(usegmt=True))], *error)

    reply = _gateway(environ) if environ["REQUEST_URI"].startswith("/reid/") else _local_crop(environ)
    if reply is None:
        return cast(Iterable[bytes], _django()(environ, start_with_date))
    status, headers, body = reply
    start_with_date(status, [*headers, ("Content-Length", str(len(body)))])
    return [body]


def _local_crop(environ: WSGIEnvironment) -> Reply | None:
    """None leaves it to Django, which takes about ten milliseconds for each picture."""
    crop, root = _CROP.fullmatch(environ["QUERY_STRING"]), os.environ.get("LOCAL_FILES_DOCUMENT_ROOT")
    if not (crop and root and (environ["REQUEST_METHOD"], environ["PATH_INFO"]) == ("GET", "/data/local-files/")):
        return None
    headers = [("Content-Type", "image/png"), ("Cache-Control", "private, max-age=300")]
    try:
        return ("200 OK", headers, Path(root, crop[1]).read_bytes()) if _has_a_fresh_login(environ) else None
    except OSError:
        return None


def _gateway(environ: WSGIEnvironment) -> Reply:
    cookies = [] if _has_a_fresh_login(environ) else _renewed_login(environ)
    if cookies is not None:
        return _from_backend(environ, cookies)
    if _FOR_THE_LEAD.match(environ["REQUEST_URI"]):
        # The lead's password is enough there. The gallery's cookie is not, since anyone may have copied its link.
        return _from_backend({**environ, "HTTP_COOKIE": ""}, [])
    root = urlsplit(import_module("django.conf").settings.HOSTNAME).path
    login = f"{root}/user/login/?next={quote(root + environ['REQUEST_URI'], encoding='latin-1')}"
    return "302 Found", [("Location", login), ("Cache-Control", "no-store")], b""


def _from_backend(environ: WSGIEnvironment, cookies: Headers) -> Reply:
    if (length := int(environ.get("CONTENT_LENGTH") or 0)) > _MOST_FORM_BYTES:
        return "413 Content Too Large", [], b""
    given = {name.removeprefix("HTTP_"): environ[name] for name in environ if name.startswith(("HTTP_", "CONTENT_"))}
    headers = {name.replace("_", "-"): value for name, value in given.items() if value}
    try:
        with closing(HTTPConnection(os.environ["REID_BACKEND"], timeout=_BACKEND_SECONDS)) as backend:
            target, body = environ["REQUEST_URI"].removeprefix("/reid"), environ["wsgi.input"].read(length)
            backend.request(environ["REQUEST_METHOD"], target, body or None, dict(_end_to_end(headers.items())))
            reply = backend.getresponse()
            return f"{reply.status} {reply.reason}", _end_to_end(reply.getheaders()) + cookies, reply.read()
    except (OSError, HTTPException):
        return "502 Bad Gateway", [("Content-Type", "text/plain")], b"The backend does not answer. Run `reid doctor`."


def _end_to_end(headers: Iterable[tuple[str, str]]) -> Headers:
    return [
        each for each in headers if not is_hop_by_hop(each[0]) and each[0].lower() not in ("date", "content-length")
    ]


def _has_a_fresh_login(environ: WSGIEnvironment) -> bool:
    """Django signs the session cookie anew with each reply, so a fresh one shows a login that it has just accepted."""
    signing = import_module("django.core.signing")
    cookie = import_module("django.http").parse_cookie(environ.get("HTTP_COOKIE", "")).get("sessionid", "")
    try:
        return "_auth_user_id" in signing.loads(cookie, salt=_SESSIONS, max_age=_FRESH_LOGIN_SECONDS)
    except signing.BadSignature:
        return False


def _renewed_login(environ: WSGIEnvironment) -> Headers | None:
    """The cookies that Django sets for this request's login or token. None if it accepts neither."""
    asking = {
        "REQUEST_METHOD": "GET",
        "PATH_INFO": "/api/current-user/whoami",
        "QUERY_STRING": "",
        "HTTP_ACCEPT": "*/*",
    }
    with closing(_django()({**environ, **asking, "wsgi.input": BytesIO(), "CONTENT_LENGTH": "0"}, _unsent)) as reply:
        cookies = [("Set-Cookie", cookie.OutputString()) for cookie in reply.cookies.values()]
        return cookies if reply.status_code == 200 else None


def _unsent(*_: object) -> None:
    pass


@cache
def _django() -> Any:
    return import_module("django.core.wsgi").get_wsgi_application()


def _spare_checks_of_the_backend() -> None:
    """Label Studio would call /health and /setup before each task, which takes longer than /predict."""
    backend = import_module("ml.models").MLBackend
    predict = backend.predict_tasks

    def trusting_a_fresh_check(self: Any, tasks: Any) -> Any:
        if self.state == "CO" and time.time() - self.updated_at.timestamp() < _FRESH_CHECK_SECONDS:
            self.update_state = lambda: self.model_version
        return predict(self, tasks)

    backend.predict_tasks = trusting_a_fresh_check


def _serve(host: str, port: int) -> None:
    # Loaded before the fork, so that the processes share it. A database connection must not be shared.
    _django()
    import_module(import_module("django.conf").settings.ROOT_URLCONF)
    _spare_checks_of_the_backend()
    import_module("django.db").connections.close_all()
    # Or each collection of garbage would walk all that is loaded, and give each process its own copy.
    gc.freeze()
    options = {
        "http": f"{host}:{port}",
        "module": "__main__:application",
        "processes": _PROCESSES,
        "threads": _THREADS,
        "buffer-size": 32768,
        "http-timeout": 600,
        # Keep-alive with automatic chunking corrupts the memory of uWSGI 2.0.28's router.
        "add-header": "Connection: close",
        "worker-reload-mercy": 3,
    }
    switches = "master", "no-orphans", "die-on-term", "need-app", "disable-logging", "single-interpreter"
    arguments = [f"--{name}={value}" for name, value in options.items()] + [f"--{name}" for name in switches]
    import_module("pyuwsgi").run(arguments)


if __name__ == "__main__":
    server = import_module("label_studio.server")
    sys.path.insert(0, server.LS_PATH)
    settings = import_module("core.settings.base")
    # Or each Submit would wait while the whole project is counted for its webhook.
    settings.WEBHOOK_SERIALIZERS["project"] = "webhooks.serializers_for_hooks.OnlyIDWebhookSerializer"
    databases = settings.DATABASES_ALL
    databases["postgresql"] |= {"CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}
    # By default a write that meets another fails at once, and the annotator's Submit fails with it.
    databases["sqlite"]["OPTIONS"] = {
        "init_command": "PRAGMA journal_mode = WAL",
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
    }
    vars(server)["_app_run"] = _serve
    server.main()
