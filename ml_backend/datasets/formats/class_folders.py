"""A detector's crops in a folder for each class, such as person/a.jpg, or a tracker's, such as person/7/12.jpg."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ml_backend.datasets.classes import choose_classes, is_class, is_people
from ml_backend.datasets.dataset import Dataset, Reading, Record, tracks_together
from ml_backend.datasets.file_names import names_fit
from ml_backend.datasets.format import Candidate, Evidence, Format
from ml_backend.datasets.formats.folders import by_folder
from ml_backend.datasets.survey import Survey

# Trackers do not pad their numbers, and people who sort identities usually do.
_TRACK = re.compile(r"(id[\W_]*)?(0|[1-9]\d*)", re.IGNORECASE)


def find(survey: Survey) -> Iterator[Candidate]:
    if not survey.path.is_dir():
        return
    root, folders = survey.root, by_folder(survey.root, survey.images)
    if root.name.lower() in ("person", "pedestrian") and all(map(_TRACK.fullmatch, folders)):
        root, folders = root.parent, {root.name: survey.images}
    is_plain = any(map(is_people, folders)) and 2 * sum(map(is_class, folders)) >= len(folders) and "" not in folders
    is_named = not folders.keys().isdisjoint((survey.options.classes or ",").split(",")) and "" not in folders
    if (is_plain and not names_fit(survey.images)) or is_named or survey.asks_for("classes"):
        yield Candidate(root, partial(_read, root, folders), Evidence.CONTENT, "a folder for each class")


def _read(root: Path, folders: dict[str, list[Path]], reading: Reading) -> Dataset:
    kept = choose_classes((name or None for name, own in folders.items() for _ in own), root, reading)
    records, sightings = [], []
    for name in sorted(kept | ({""} & folders.keys())):
        for path in folders[name]:
            is_tracked = path.parent.parent == root / name and _TRACK.fullmatch(path.parent.name)
            records.append(Record(path, track=f"{name}:{path.parent.name}" if is_tracked else None))
            if is_tracked:
                sightings.append((path.stem, f"{name}:{path.parent.name}"))
    if sightings:
        reading.guess("The numbered folders are a tracker's tracks. If they are people, give --format folders.")
    return Dataset("a folder for each class", str(root), records, together=_together(sightings))


def _together(sightings: list[tuple[str, str]]) -> set[tuple[str, str]]:
    """Files that are named by their frame. If each track starts at 0 or 1, they are only counted."""
    numbered = [(int(stem), track) for stem, track in sightings if stem.isdecimal()]
    starts = {track: frame for frame, track in sorted(numbered, reverse=True)}
    return tracks_together(numbered) if len(set(starts.values()) - {0, 1}) > 1 else set()


FORMATS = [Format("classes", find)]
