"""Any images, at any depth. A pattern can read the camera, track, frame and person from their names."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ml_backend.datasets.dataset import Dataset, Reading, Record, tracks_together
from ml_backend.datasets.format import Candidate, Evidence, Format
from ml_backend.datasets.survey import Survey
from ml_backend.errors import ReidError

FIELDS = ("camera", "track", "frame", "person")
_MOST_WILDCARDS = 6


def find(survey: Survey) -> Iterator[Candidate]:
    if survey.path.is_dir():
        yield Candidate(survey.path, partial(read, survey.path, survey.images), Evidence.IMAGES, "unlabelled crops")


def read(root: Path, paths: list[Path], reading: Reading) -> Dataset:
    if reading.options.pattern is None:
        return Dataset("a plain folder", str(root), [Record(path) for path in paths])
    pattern, records, sightings = _compiled(reading.options.pattern), [], []
    for path in paths:
        if not (match := pattern.search(path.with_suffix("").as_posix())):
            raise ReidError(
                f"{path} does not fit the pattern {reading.options.pattern}. Mend one, or move the file out."
            )
        camera, track, frame, person = (_plain(match.groupdict().get(field)) for field in FIELDS)
        # Trackers number afresh for each camera and each run, and a run has a folder of its own.
        scene = f"{match.string[len(str(root)) : match.start()]}:{camera}"
        records.append(Record(path, person, camera, track and f"{scene}:{track}"))
        if track and frame:
            sightings.append(((scene, frame), f"{scene}:{track}"))
    return Dataset("a plain folder, with a pattern", str(root), records, together=tracks_together(sightings))


def _plain(text: str | None) -> str | None:
    """Without the zeros that pad a number."""
    return (text.lstrip("0") or "0") if text and text.isdecimal() else text


def _compiled(pattern: str) -> re.Pattern[str]:
    """It matches the end of a path, without the file's extension."""
    pieces = re.split(
        r"(\{[^{}]*\}|\*+)", re.sub(r"\.(\*|jpe?g|png|webp|bmp|tiff?)$", "", pattern, flags=re.IGNORECASE)
    )
    names = [piece[1:-1] for piece in pieces[1::2] if piece.startswith("{")]
    if not names or not set(names) <= set(FIELDS) or len(set(names)) < len(names) or len(pieces) // 2 > _MOST_WILDCARDS:
        raise ReidError(
            f"The pattern {pattern} is not valid. It is like cam{{camera}}_id{{track}}_*, with any of "
            f"{', '.join(f'{{{field}}}' for field in FIELDS)} once each, "
            f"and up to {_MOST_WILDCARDS} fields and stars in all."
        )
    pieces[::2] = [re.escape(piece.replace("\\", "/")) for piece in pieces[::2]]
    pieces[1::2] = [f"(?P<{piece[1:-1]}>[^/]+?)" if piece.startswith("{") else "[^/]*" for piece in pieces[1::2]]
    return re.compile(f"/{''.join(pieces)}$", re.IGNORECASE)


FORMATS = [Format("plain", find)]
