"""PRID 2011: multi_shot/cam_a/person_0001/. Only the first 200 numbers are the same person to both cameras."""

import re
from functools import partial
from pathlib import Path

from ml_backend.datasets.dataset import Dataset, Reading, Record
from ml_backend.datasets.format import Candidate, Format
from ml_backend.datasets.images import image_files
from ml_backend.datasets.survey import Survey

_CAMERAS, _SHARED = ("cam_a", "cam_b"), 200


def find(survey: Survey) -> list[Candidate]:
    shots = [
        place
        for place in survey.places
        if place.name in ("multi_shot", "single_shot") and all((place / camera).is_dir() for camera in _CAMERAS)
    ]
    # The single shots are drawn from the others.
    chosen = [place for place in shots if place.name == "multi_shot"] or shots
    return [Candidate(place, partial(_read, place, [each for each in shots if each != place])) for place in chosen]


def _read(root: Path, unused: list[Path], reading: Reading) -> Dataset:
    for folder in unused:
        reading.skip(folder, f"it repeats crops of {root.name}")
    records = []
    for camera in _CAMERAS:
        for path in image_files(root / camera):
            if not (match := re.match(r"person_(\d{1,9})", path.relative_to(root / camera).parts[0])):
                reading.skip(path, "it is not named like person_0001")
                continue
            person = str(int(match[1])) if int(match[1]) <= _SHARED else f"{camera} {int(match[1])}"
            records.append(Record(path, person, camera, f"{camera}:{match[1]}"))
    return Dataset("PRID 2011", str(root), records)


FORMATS = [Format("prid", find)]
