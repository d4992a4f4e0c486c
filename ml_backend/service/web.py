"""Label Studio's ML backend protocol over HTTP, and the dashboard beside it."""

import logging
import socket
import threading
import time

from flask import Flask, redirect, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, ValidationError
from waitress import create_server
from werkzeug.exceptions import HTTPException

from ml_backend.dashboard.access import Access
from ml_backend.dashboard.routes import create_dashboard
from ml_backend.errors import ReidError
from ml_backend.labelstudio.server import Json
from ml_backend.service.backend import Backend, Event

_log = logging.getLogger(__name__)
MOST_BODY_BYTES = 64_000_000


class PredictRequest(BaseModel):
    tasks: list[Json]


def create_app(backend: Backend) -> Flask:
    app, workspace = Flask(__name__, static_folder=None), backend.live.workspace
    access = Access(workspace.backend_secret(), workspace.gallery_key())
    app.register_blueprint(create_dashboard(backend.live, access, backend.note_correction))

    @app.before_request
    def require_secret() -> ResponseReturnValue | None:
        if request.path == "/health" or request.blueprint == "dashboard":
            return None
        if not access.lead(request):
            return {"error": "This needs the backend's secret."}, 401, {"WWW-Authenticate": 'Basic realm="reid"'}
        # The lead's browser knows the secret, and would add it to a post from any site.
        if request.method == "POST" and "Origin" in request.headers:
            return {"error": "This is for Label Studio's server, not for a browser."}, 403
        return None

    @app.get("/")
    def home() -> ResponseReturnValue:
        return redirect(url_for("dashboard.overview"))

    @app.get("/health")
    def health() -> ResponseReturnValue:
        return {"status": "UP"}

    @app.post("/setup")
    def setup() -> ResponseReturnValue:
        # The body holds a user's token, and is never read.
        return {"model_version": backend.model_version()}

    @app.post("/predict")
    def predict() -> ResponseReturnValue:
        tasks = PredictRequest.model_validate_json(request.get_data()).tasks
        return {"results": backend.predict(tasks), "model_version": backend.model_version()}

    @app.post("/webhook")
    def webhook() -> ResponseReturnValue:
        started = time.perf_counter()
        event = Event.model_validate_json(request.get_data())
        backend.handle(event)
        _log.info("Webhook %.40r took %d ms.", event.action, 1000 * (time.perf_counter() - started))
        return {"status": "ok"}

    @app.errorhandler(ValidationError)
    def malformed(error: ValidationError) -> ResponseReturnValue:
        problem = error.errors()[0]
        return {"error": f"{'.'.join(map(str, problem['loc'])) or 'body'}: {problem['msg']}"}, 400

    @app.errorhandler(ReidError)
    def refused(error: ReidError) -> ResponseReturnValue:
        return {"error": str(error)}, 409

    @app.errorhandler(HTTPException)
    def failed(error: HTTPException) -> ResponseReturnValue:
        return {"error": error.description}, error.code or 500

    return app


def start_serving(app: Flask, host: str, port: int) -> None:
    """Serve from background threads, which end with the process."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ReidError(f"Could not listen on {host}:{port}: {error.strerror}. Give another --port.") from None
    server = create_server(app, sockets=[listener], threads=16, max_request_body_size=MOST_BODY_BYTES)
    threading.Thread(target=server.run, daemon=True).start()
