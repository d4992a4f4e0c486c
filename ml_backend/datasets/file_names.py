"""The file names of the field's datasets, which give a crop's person and camera."""

import re
from dataclasses import replace
from pathlib import Path

from ml_backend.datasets.dataset import Reading, Record
from ml_backend.errors import ReidError

JUNK = ("-1", "00-1")
_SCHEMES = [
    re.compile(scheme, re.IGNORECASE | re.ASCII)
    for scheme in (
        r"(?P<person>\d{4}|00-1)C(?P<camera>\d+)T(?P<track>\d+)F\d+",  # MARS
        r"(?P<person>\d{4})_?C(?P<camera>\d+)_?F\d{4}_?X(?P<track>)\d+",  # DukeMTMC-VideoReID
        r"(?P<person>-1|\d{1,9})_c(?P<camera>\d{1,10})(s\d+)?[_.]",  # Market-1501, DukeMTMC-reID and VeRi-776
        r"(?P<person>\d{1,9})_\d+_c(?P<camera>\d{1,9})_",  # LTCC
        r"(?P<person>\d{4})_\d{3}_(?P<camera>\d\d)_\d{4}(morning|noon|afternoon)",  # MSMT17
        r"(?P<person>\d{4})_\d{6}_(?P<camera>\d\d)_0(_model-labelled)?\.",  # our export of it
        r"cam(?P<camera>\d+)_person(?P<person>\d+)[_.]",  # iLIDS-VID
    )
]


def named(path: Path) -> Record | None:
    """The record that a file's name gives. Its person may be junk or a distractor."""
    if not (match := next(filter(None, (scheme.match(path.name) for scheme in _SCHEMES)), None)):
        return None
    person = JUNK[0] if match["person"] in JUNK else str(int(match["person"]))
    track = match.groupdict().get("track")
    key = None if track is None else f"{path.parent}:{person}:{match['camera']}:{track}"
    return Record(path, person, match["camera"], key)


def names_fit(paths: list[Path]) -> bool:
    """Most of them do. The others are then refused by name, so that no camera is dropped in silence."""
    sample = paths[:: len(paths) // 2000 + 1]
    return 2 * sum(named(path) is not None for path in sample) > len(sample)


def records(paths: list[Path], reading: Reading, *, is_gallery: bool = False) -> list[Record]:
    found = []
    for path in paths:
        if not (record := named(path)):
            raise ReidError(
                f"{path} lies among Market-1501's file names but is not named like 0002_c1s1_000451_03.jpg. "
                "Rename it or move it out."
            )
        found.append(record)
    return without_junk(found, reading, is_gallery=is_gallery)


def without_junk(found: list[Record], reading: Reading, *, is_gallery: bool = False) -> list[Record]:
    """Benchmarks call junk -1 and distractors 0, and keep both in their galleries. Elsewhere 0 is a person."""
    junk = [record for record in found if record.person in JUNK]
    for record in junk:
        reading.skip(record.source, "person -1 is junk")
    kept = [record for record in found if record.person not in JUNK]
    if not (junk or is_gallery) or not any(map(_is_zero, kept)):
        return kept
    if not is_gallery:
        reading.guess("Person 0 lies beside junk (-1), so it stands for distractors and gets no label.")
    return [replace(record, person=None) if _is_zero(record) else record for record in kept]


def _is_zero(record: Record) -> bool:
    return record.person is not None and not record.person.strip("0")
