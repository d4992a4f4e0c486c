"""The dashboard's addresses, and who may use each."""

import secrets
from collections.abc import Callable
from typing import Any

from flask import Blueprint, Response, abort, g, redirect, render_template, request, url_for
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import HTTPException, Unauthorized

from ml_backend.errors import ReidError
from ml_backend.labelling.session import Session
from ml_backend.web.dashboard.access import Access
from ml_backend.web.dashboard.actions import Actions
from ml_backend.web.dashboard.pages import Pages
from ml_backend.web.dashboard.repeats import Repeats
from ml_backend.web.dashboard.replies import Reply

_FOR_ANNOTATORS = {"dashboard.people", "dashboard.person", "dashboard.picture", "dashboard.unknown"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; img-src 'self'; style-src 'self'; form-action 'self'; "
    "frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    # Checked each time, so that no browser goes on showing a forgotten crop.
    "Cache-Control": "private, no-cache",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_NUMBER = "<int(max=1000000000000):{}>"


def create_dashboard(session: Session, access: Access, changed: Callable[[], None]) -> Blueprint:
    dashboard = Blueprint(
        "dashboard", __name__, url_prefix="/dashboard", template_folder="templates", static_folder="static"
    )
    pages, actions = Pages(session), Actions(session, changed)
    person = f"/people/{_NUMBER.format('number')}"
    dashboard.route("/", strict_slashes=False)(pages.overview)
    dashboard.route("/people")(pages.people)
    dashboard.route(person)(pages.person)
    dashboard.route("/unsettled")(pages.unsettled)
    dashboard.route("/history")(pages.history)
    dashboard.route("/annotators")(pages.annotators)
    dashboard.route(f"/crops/{_NUMBER.format('crop')}.png")(pages.picture)
    dashboard.route("/audit")(pages.audit)
    dashboard.route("/<path:_unknown>")(pages.unknown)
    posted: dict[str, Callable[..., Reply]] = {
        f"{person}/merge": actions.merge,
        f"{person}/settle": actions.settle_merge,
        f"{person}/split": actions.split,
        f"{person}/name": actions.name,
        "/move": actions.move,
        f"/history/{_NUMBER.format('change')}/undo": actions.undo,
        "/roll-back": actions.roll_back,
    }
    repeats = Repeats()
    for rule, action in posted.items():
        dashboard.route(rule, methods=["POST"])(repeats.ignored_in(action))

    @dashboard.before_request
    def admit() -> Reply | None:
        g.lead = access.lead(request)
        g.token, g.view = access.form_token if g.lead else None, secrets.token_hex(8)
        if request.endpoint == "dashboard.static":
            return None
        if request.endpoint == "dashboard.people" and access.is_gallery_key(request.args.get("key")):
            # The key moves to a cookie, and out of the address bar.
            reply = redirect(url_for(".people", like=request.args.get("like")))
            reply.set_cookie(
                access.cookie, access.gallery_key, path=url_for(".overview"), httponly=True, samesite="Lax"
            )
            return reply
        has_key = access.is_gallery_key(request.cookies.get(access.cookie))
        had_key = "key" in request.args or access.cookie in request.cookies
        if had_key and not (g.lead or has_key) and request.endpoint in _FOR_ANNOTATORS:
            abort(
                401,
                "This link has been revoked. For a new one, reload your task in Label Studio, "
                "and follow “Search all people” again.",
            )
        if not (g.lead or (has_key and request.endpoint in _FOR_ANNOTATORS)):
            raise Unauthorized(
                "Sign in with your own name and the dashboard's password, which `reid dashboard` shows.",
                www_authenticate=WWWAuthenticate("basic", {"realm": "reid", "charset": "UTF-8"}),
            )
        if request.method == "POST" and not access.is_own_form(request):
            abort(403, "That form did not come from this dashboard. Reload the page and try again.")
        return None

    @dashboard.after_request
    def harden(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    dashboard.add_app_template_global(_page_url, "page_url")

    @dashboard.errorhandler(ReidError)
    def refused(error: ReidError) -> Reply:
        return render_template("refusal.html", reason=str(error)), 400

    @dashboard.errorhandler(HTTPException)
    def failed(error: HTTPException) -> Reply:
        return render_template("refusal.html", reason=error.description), error.code or 500, error.get_headers()

    return dashboard


def _page_url(page: int) -> str:
    kept = {field: request.args.get(field) for field in ("q", "like")}
    values: dict[str, Any] = {**kept, **(request.view_args or {}), "page": page}
    return url_for(str(request.endpoint), **values)
