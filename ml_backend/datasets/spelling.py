"""Names of people and cameras, which look alike more often than they are stored alike."""

import re
import unicodedata
from collections.abc import Iterable

from ml_backend.errors import ReidError

_EMPTY = ("", "-", "-1", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "__undefined__")
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_LOOK_ALIKES = str.maketrans("\u2010\u2011\u2012\u2013\u2014\u2212\u2018\u2019\u02bc\u201c\u201d", "------'''\"\"")


def tidied(name: str) -> str:
    """What cannot be seen makes no difference: kinds of space, marks of no width, and how accents are stored."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", name)).split())


def name_in(cell: object) -> str | None:
    """A spreadsheet or pandas may have saved 7 as 7.0, or as 7.00E+00."""
    name = re.sub(r"^(-?\d+)[.,]00?$", r"\1", tidied(str(cell)))
    if re.fullmatch(r"\d(\.\d+)?[Ee]\+0[0-5]", name) and float(name).is_integer():
        name = str(int(float(name)))
    return None if name.lower() in _EMPTY else name


def class_in(cell: object) -> str | None:
    """A class that is called "unknown" is still a class."""
    name = unicodedata.normalize("NFKC", name_in(cell) or tidied(str(cell)))
    return None if cell is None or name in ("", "-1") else name


def refuse_two_spellings(people: Iterable[str | None], where: object) -> None:
    spellings: dict[str, str] = {}
    for person in filter(None, people):
        plain = unicodedata.normalize("NFKC", person).translate(_LOOK_ALIKES).casefold().lstrip("0")
        if (first := spellings.setdefault(plain, person)) != person:
            raise ReidError(
                f"“{first}” and “{person}” in {where} could be one person or two. Spell them alike, or more apart."
            )
