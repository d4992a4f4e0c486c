"""`gunicorn ml_backend.adapter._wsgi:app` with one worker, or run this file as label-studio-ml's own are run."""

import argparse
import sys
import threading
from collections.abc import Iterable
from functools import cache
from wsgiref.types import StartResponse, WSGIEnvironment

from ml_backend.adapter.app import start_site
from ml_backend.errors import ReidError
from ml_backend.logs import log_to_terminal
from ml_backend.settings import DEFAULT_PORT, load_settings
from ml_backend.web.hosting import Site, start_serving

_starting = threading.Lock()


@cache
def _site() -> Site:
    log_to_terminal()
    return start_site(load_settings())


def app(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    # At the first request, since the timer's thread would not survive the fork of a preloading server.
    with _starting:
        site = _site()
    return site(environ, start_response)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host")
    parser.add_argument("-p", "--port", type=int)
    log_to_terminal()
    try:
        settings = load_settings(**vars(parser.parse_args()))
        site, port = start_site(settings), settings.port or DEFAULT_PORT
        start_serving(site, settings.host, port)
        site.note_address(port)
    except ReidError as error:
        sys.exit(f"Error: {error}")
    threading.Event().wait()


if __name__ == "__main__":
    main()
