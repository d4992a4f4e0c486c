"""Replies, in a form that suits today's Flask and the 1.1 that label-studio-ml pins."""

from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from flask import request
from werkzeug import Response
from werkzeug.exceptions import NotFound
from werkzeug.utils import send_file

if TYPE_CHECKING:
    from flask.typing import ResponseReturnValue

    Reply: TypeAlias = ResponseReturnValue
else:
    Reply = object


def send_picture(path: Path) -> Response:
    try:
        return send_file(path, request.environ)
    except (FileNotFoundError, IsADirectoryError):
        raise NotFound("There is no such crop.") from None
