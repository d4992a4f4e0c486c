"""One workspace's addresses: Label Studio's ML backend protocol, signed crops, metrics and the dashboard."""

import hmac

from flask import Flask, abort, g, redirect, request, url_for

from ml_backend.web.backend import Backend
from ml_backend.web.dashboard.access import Access
from ml_backend.web.dashboard.replies import Reply, send_picture
from ml_backend.web.dashboard.routes import create_dashboard
from ml_backend.web.guard import guard
from ml_backend.web.person_lookup import create_lookup
from ml_backend.web.prometheus import Metrics
from ml_backend.workspace.keys import signature

HEALTHY = {"status": "UP"}
_CROP_HEADERS = {
    # Label Studio's image tag needs it. The signature is the only credential, so no cookie is at stake.
    "Access-Control-Allow-Origin": "*",
    "Cache-Control": "private, max-age=300",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}


def create_app(backend: Backend, metrics: Metrics) -> Flask:
    app, workspace = Flask(__name__, static_folder=None), backend.session.workspace
    app.register_blueprint(create_dashboard(backend.session, Access(workspace.keys), backend.note_correction))
    app.register_blueprint(create_lookup(backend.session, Access(workspace.keys)))
    guard(app, backend, metrics)

    @app.route("/")
    def home() -> Reply:
        return redirect(url_for("dashboard.overview"))

    @app.route("/health")
    def health() -> Reply:
        return HEALTHY

    @app.route("/setup", methods=["POST"])
    def setup() -> Reply:
        return {"model_version": backend.model_version()}

    @app.route("/predict", methods=["POST"])
    def predict() -> Reply:
        return {"results": backend.predict(g.call.tasks), "model_version": backend.model_version()}

    @app.route("/webhook", methods=["POST"])
    def webhook() -> Reply:
        backend.handle(g.call)
        return {"status": "ok"}

    @app.route("/metrics")
    def figures() -> Reply:
        return metrics.reply()

    @app.route("/crops/<path:file>")
    def crop(file: str) -> Reply:
        wanted = signature(workspace.keys.picture_key(), file)
        # Only crops' own names are ever signed, and the gallery's word, which names no file.
        if not hmac.compare_digest(request.args.get("s", "").encode(), wanted.encode()):
            abort(401, "This address is not signed, or has been revoked.")
        reply = send_picture(workspace.paths.crops / file)
        reply.headers.update(_CROP_HEADERS)
        return reply

    return app
