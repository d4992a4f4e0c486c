"""The `label-studio` command under uWSGI, in place of Django's development server.

This file runs in that server's own environment, so it imports nothing of ours.
"""

import os
import re
import sys
from collections.abc import Iterable
from email.utils import formatdate
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

_CROP = re.compile("d=(crops/[0-9a-f]{2}/[0-9a-f]+\\.png)")
_SESSIONS = "django.contrib.sessions.backends.signed_cookies"
_FRESH_LOGIN_SECONDS = 120
_MOST_PROCESSES, _THREADS = 4, 4


def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    def start_with_date(status: str, headers: list[tuple[str, str]], *error: Any) -> Any:
        return start_response(status, [*headers, ("Date", formatdate(usegmt=True))], *error)

    if (picture := _crop_for_a_fresh_login(environ)) is None:
        return _django()(environ, start_with_date)
    headers = {"Content-Type": "image/png", "Content-Length": len(picture), "Cache-Control": "private, max-age=300"}
    start_with_date("200 OK", [(name, str(value)) for name, value in headers.items()])
    return [picture]


def _crop_for_a_fresh_login(environ: WSGIEnvironment) -> bytes | None:
    """Django signs the session cookie anew with each reply, so a fresh one shows a login that it has just accepted.

    Any other request for a picture goes through Django, which takes about ten milliseconds for each.
    """
    crop, root = _CROP.fullmatch(environ["QUERY_STRING"]), os.environ.get("LOCAL_FILES_DOCUMENT_ROOT")
    if not (crop and root and (environ["REQUEST_METHOD"], environ["PATH_INFO"]) == ("GET", "/data/local-files/")):
        return None
    signing = import_module("django.core.signing")
    cookie = import_module("django.http").parse_cookie(environ.get("HTTP_COOKIE", "")).get("sessionid", "")
    try:
        session = signing.loads(cookie, salt=_SESSIONS, max_age=_FRESH_LOGIN_SECONDS)
        return Path(root, crop[1]).read_bytes() if "_auth_user_id" in session else None
    except (signing.BadSignature, OSError):
        return None


@cache
def _django() -> WSGIApplication:
    handler: WSGIApplication = import_module("django.core.wsgi").get_wsgi_application()
    return handler


def _serve(host: str, port: int) -> None:
    # Loaded before the fork, so that the processes share it. A database connection must not be shared.
    _django()
    import_module(import_module("django.conf").settings.ROOT_URLCONF)
    import_module("django.db").connections.close_all()
    options = {
        "http": f"{host}:{port}",
        "module": "__main__:application",
        "processes": min(_MOST_PROCESSES, max(2, os.cpu_count() or 1)),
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
    # By default a write that meets another fails at once, and the annotator's Submit fails with it.
    import_module("core.settings.base").DATABASES_ALL["sqlite"]["OPTIONS"] = {
        "init_command": "PRAGMA journal_mode = WAL",
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
    }
    vars(server)["_app_run"] = _serve
    server.main()
