"""What each request passes before a route sees it, in our Flask app and in label-studio-ml's."""

import logging
import sqlite3
import time

from flask import Flask, Response, abort, g, request
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException, NotFound

from ml_backend.errors import ReidError, describe
from ml_backend.web.backend import Backend
from ml_backend.web.calls import CALLS, Event
from ml_backend.web.dashboard.access import Access
from ml_backend.web.dashboard.replies import Reply
from ml_backend.web.prometheus import Metrics

_log = logging.getLogger(__name__)
MOST_BODY_BYTES = 64_000_000
NO_SECRET = {"error": "This needs the backend's secret."}, 401, {"WWW-Authenticate": 'Basic realm="reid"'}


def guard(app: Flask, backend: Backend, metrics: Metrics) -> None:
    """A call from Label Studio that passes is left in `g.call`."""
    access = Access(backend.session.workspace.keys)
    app.config["MAX_CONTENT_LENGTH"] = MOST_BODY_BYTES

    @app.before_request
    def admit() -> Reply | None:
        g.started = time.perf_counter()
        # All but the first check a signature or a key of their own.
        if request.path == "/health" or request.endpoint == "crop" or request.blueprint in ("dashboard", "lookup"):
            return None
        if request.url_rule is None and request.accept_mimetypes.best == "text/html":
            return NotFound("There is no such page. Run `reid dashboard` for the dashboard's address.").get_response()
        if not access.lead(request):
            return NO_SECRET
        if request.method == "POST" and request.path in CALLS:
            # The lead's browser knows the secret, and would add it to a post from any site.
            if "Origin" in request.headers:
                abort(403, "This is for Label Studio's server, not for a browser.")
            # Flask 1.1 applies its limit to forms alone.
            if (request.content_length or 0) > MOST_BODY_BYTES:
                abort(413)
            g.call = CALLS[request.path].model_validate_json(request.get_data())
            backend.admit(g.call)
        return None

    @app.after_request
    def finish(response: Response) -> Response:
        # Werkzeug 2.0 would put its own host in redirects, and a proxy would then add its prefix a second time.
        response.autocorrect_location_header = False
        seconds = time.perf_counter() - g.started
        metrics.observe(request.url_rule.rule if request.url_rule else "other", response.status_code, seconds)
        if isinstance(call := g.get("call"), Event):
            _log.info("Webhook %.40r took %d ms.", call.action, 1000 * seconds)
        return response

    @app.errorhandler(ValidationError)
    def malformed(error: ValidationError) -> Reply:
        problem = error.errors()[0]
        return {"error": f"{'.'.join(map(str, problem['loc'])) or 'body'}: {problem['msg']}"}, 400

    @app.errorhandler(ReidError)
    def refused(error: ReidError) -> Reply:
        return {"error": str(error)}, 409

    @app.errorhandler(OSError)
    @app.errorhandler(sqlite3.OperationalError)
    def unable(error: Exception) -> Reply:
        _log.error("The workspace failed; is its disk full? %s", describe(error))
        return {"error": "The workspace cannot be used just now. Run `reid doctor`."}, 503

    @app.errorhandler(HTTPException)
    def failed(error: HTTPException) -> Reply:
        return {"error": error.description}, error.code or 500
