"""The audit as one self-contained page of pictures."""

import base64
import io
import shlex
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from ml_backend.core.questions.audit import Duplicate, Suspect
from ml_backend.datasets.images import decode
from ml_backend.labelling.session import Session
from ml_backend.workspace.files import replacing


def write_audit_report(
    session: Session, suspects: Sequence[Suspect], duplicates: Sequence[Duplicate], sources: Mapping[int, str]
) -> None:
    @cache
    def picture(crop: int) -> str:
        image, jpeg = decode(session.workspace.crops.sound_file(crop)), io.BytesIO()
        image.thumbnail((128, 256))
        image.save(jpeg, "JPEG", quality=85)
        return "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()

    template = Environment(loader=PackageLoader(__package__), autoescape=True).get_template("audit.html")
    with session.current() as loop:
        assert loop is not None
        assert session.published is not None
        page = template.render(
            style=Markup((files(__package__) / "static" / "dashboard.css").read_text(encoding="utf-8")),
            model=session.published.model,
            suspects=[(each, int(loop.labels.identity[each.crop]), sources[each.crop]) for each in suspects],
            duplicates=duplicates,
            workspace=shlex.quote(str(session.workspace.paths.root)),
            names=loop.labels.names,
            gallery=loop.gallery,
            picture=picture,
        )
    with replacing(session.workspace.paths.audit_report) as file:
        file.write(page.encode())
