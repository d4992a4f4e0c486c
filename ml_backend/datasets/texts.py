"""Lists, manifests and files of boxes, as text, JSON or XML."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring

from ml_backend.errors import ReidError

MOST_BYTES = 500_000_000


def read_text(path: Path) -> str:
    try:
        return _content(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ReidError(f"{path} is not UTF-8 text. Save it as UTF-8; in Excel that is “CSV UTF-8”.") from None


def read_json(path: Path) -> Any:
    try:
        return json.loads(_content(path))
    except (ValueError, RecursionError) as error:
        raise ReidError(f"{path} is not valid JSON in UTF-8: {error}.") from None


def read_xml(path: Path) -> Element:
    try:
        return fromstring(_content(path))
    except (ParseError, ValueError, LookupError) as error:
        raise ReidError(f"{path} is not valid XML: {error}.") from None


@contextmanager
def expecting(path: Path, layout: str) -> Iterator[None]:
    """Around the code that takes a parsed file apart."""
    try:
        yield
    except KeyError as error:
        raise ReidError(f"{path} is not laid out as {layout}: {error} is missing.") from None
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
        raise ReidError(f"{path} is not laid out as {layout}: {error}.") from None


def _content(path: Path) -> bytes:
    if not path.is_file():
        raise ReidError(f"{path} is not a file.")
    if path.stat().st_size > MOST_BYTES:
        raise ReidError(f"{path} is over the limit of {MOST_BYTES // 1_000_000} MB. Import it in parts.")
    return path.read_bytes()
