"""Who a typed number is. The labelling screen cannot run scripts, so it learns that from a stylesheet."""

import re
from io import BytesIO
from pathlib import Path

from flask import Blueprint, Response, abort, request
from PIL import Image, ImageOps

from ml_backend.core.questions.showing import VIEWS
from ml_backend.labelling.session import Session
from ml_backend.web.dashboard.access import Access
from ml_backend.web.dashboard.replies import Reply

_VIEW_SIZE, _GAP = (128, 256), 4
_HEADERS = {
    # Checked each time, so that no browser goes on showing a forgotten crop.
    "Cache-Control": "private, no-cache",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}
# screen.xml shows --verdict. It has no value where --who has none, and then --otherwise is shown.
_FOR_ALL = (
    '.reid .number{--verdict:"Submit sends: Same person as " var(--who);'
    '--otherwise:"Nobody has this number. Submit would save no label, and the question would be asked again."}'
    ".reid .number .who::before{background-image:var(--views)}"
)


def create_lookup(session: Session, access: Access) -> Blueprint:
    lookup = Blueprint("lookup", __name__, url_prefix="/lookup/<key>")

    @lookup.before_request
    def admit() -> None:
        if not access.is_gallery_key((request.view_args or {}).pop("key")):
            abort(401, "This address has a wrong key, or one that has been revoked.")

    @lookup.route("/people.css")
    def people() -> Reply:
        with session.current():
            labels = session.labels
            people = [(each, labels.names.get(each, ""), labels.merges.group(each)) for each in labels.members]
        rules = (_rule(typed, number, name) for number, name, numbers in people for typed in sorted(numbers))
        return _reply("\n".join((_FOR_ALL, *rules)).encode(), "text/css")

    @lookup.route("/<int(max=1000000000000):number>.png")
    def views(number: int) -> Reply:
        with session.current() as loop:
            crops = loop.gallery.portraits(number, VIEWS) if loop else []
            files = [session.files[crop] for crop in crops or sorted(session.labels.members.get(number, ()))[:VIEWS]]
        if not files:
            abort(404, "Nobody has this number.")
        return _reply(_side_by_side([session.workspace.paths.crops / file for file in files]), "image/png")

    return lookup


def _rule(typed: int, number: int, name: str) -> str:
    title = _css_text(f"#{number} {name}".strip())
    return (
        f'.number:has([name=number][value="{typed}"]){{--who:"{title}";--views:url({number}.png);--bar:var(--accent)}}'
    )


def _css_text(text: str) -> str:
    return re.sub("[^0-9A-Za-z #]", lambda sign: f"\\{ord(sign[0]):06x} ", text)


def _side_by_side(paths: list[Path]) -> bytes:
    width, height = _VIEW_SIZE
    strip, encoded = Image.new("RGBA", (len(paths) * (width + _GAP), height)), BytesIO()
    for place, path in enumerate(paths):
        with Image.open(path) as crop:
            strip.paste(ImageOps.pad(crop.convert("RGBA"), _VIEW_SIZE), (place * (width + _GAP), 0))
    strip.save(encoded, "PNG", compress_level=1)
    return encoded.getvalue()


def _reply(body: bytes, kind: str) -> Reply:
    reply = Response(body, mimetype=kind, headers=_HEADERS)
    reply.add_etag()
    return reply.make_conditional(request)
