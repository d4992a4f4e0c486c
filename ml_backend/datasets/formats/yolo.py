"""YOLO's text files, one for each image: a class, then a centre and a size or an outline, in shares of the image."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import yaml

from ml_backend.datasets.boxes import Box, Edges, around, edges_of
from ml_backend.datasets.dataset import BoxStyle, Dataset, Reading
from ml_backend.datasets.format import Candidate, Format
from ml_backend.datasets.pictures import Pictures
from ml_backend.datasets.survey import Survey
from ml_backend.datasets.texts import expecting, read_text
from ml_backend.errors import ReidError

_SIGNATURE = rb"(?m)^\W{0,3}\d+(\.0+)?([ \t,;]+-?\d[\d.,e+-]*){4}"
_NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "labels.txt", "_darknet.labels")
_YAML = (".yaml", ".yml")
# A box and COCO's 17 key points, each with its visibility.
_POSE_NUMBERS = 4 + 3 * 17


def find(survey: Survey) -> Iterator[Candidate]:
    if survey.path.suffix.lower() in _YAML and survey.path.is_file():
        survey = Survey(survey.path.parent, survey.options, survey.skip)
    pictures, files = Pictures(survey), survey.files_with(".txt", _SIGNATURE)
    if survey.path.is_dir() and (survey.asks_for("yolo") or any(pictures.has(file.stem) for file in files)) and files:
        yield Candidate(files[0], partial(_read, survey, pictures, files))


def _read(survey: Survey, pictures: Pictures, files: list[Path], reading: Reading) -> Dataset:
    lines = {file: list(_lines(file)) if pictures.has(file.stem) else [] for file in files}
    rows = [numbers for own in lines.values() for _, numbers in own]
    # JDE and FairMOT put the track before the box, and Ultralytics after it and any confidence.
    is_first = all(len(row) == 6 and row[1].is_integer() for row in rows) and any(row[5] % 1 for row in rows)
    longest = max(map(len, rows), default=0)
    ids = [row[-1] for row in rows if len(row) == longest and longest in (6, 7)]
    could_be_confidences = longest == 6 and set(ids) == {1}
    is_last = bool(ids) and not could_be_confidences and all(each >= 1 and each.is_integer() for each in ids)
    if is_first or is_last:
        reading.guess(f"The {'second' if is_first else 'last'} number of each line is a track.")
    boxes, known = [], dict[Path, tuple[dict[int, str], bool]]()
    for file, own in lines.items():
        folders = [part for part in file.relative_to(survey.path).parts[:-1] if not part.startswith("labels")]
        if (picture := pictures.find("/".join([*folders, f"{file.stem}.jpg"]), file)) is None:
            continue
        if file.parent not in known:
            known[file.parent] = _description(file.parent, pictures.folder)
        names, has_poses = known[file.parent]
        for number, row in own:
            track = int(row.pop(1 if is_first else -1)) if (is_first or is_last) and len(row) == longest else -1
            edges = _edges(row[1:], has_poses, f"Line {number} of {file}")
            key = f"{pictures.scope(file.parent, picture)}:{re.sub('[0-9]+$', '', file.stem)}:{track}"
            kind = names.get(int(row[0]), str(int(row[0])))
            boxes.append(Box(picture, edges, in_shares=True, kind=kind, track=key if track >= 0 else None))
    return pictures.dataset("YOLO boxes", boxes, reading)


def _lines(file: Path) -> Iterator[tuple[int, list[float]]]:
    for number, line in enumerate(read_text(file).splitlines(), 1):
        cells = line.partition("#")[0].replace(";", " ").split()
        if cells := [
            cell.strip(",").replace(",", ".") for cell in (cells if cells[1:] else "".join(cells).split(",")) if cell
        ]:
            try:
                numbers = list(map(float, cells))
            except ValueError:
                numbers = []
            if len(numbers) < 5 or not numbers[0].is_integer():
                raise ReidError(f"Line {number} of {file} is not a class, a centre and a size, as YOLO has them.")
            yield number, numbers


def _edges(numbers: list[float], has_poses: bool, where: str) -> Edges:
    is_outline = len(numbers) >= 6 and len(numbers) % 2 == 0 and not has_poses and len(numbers) != _POSE_NUMBERS
    shares = numbers if is_outline else numbers[:4]
    if not all(-0.5 <= share <= 1.5 for share in shares):
        raise ReidError(f"{where} is not in shares of the image, from 0 to 1, as YOLO's boxes are.")
    return around(zip(shares[::2], shares[1::2], strict=True)) if is_outline else edges_of(shares, BoxStyle.CXCYWH)


def _description(folder: Path, top: Path) -> tuple[dict[int, str], bool]:
    """The classes' names, and whether key points follow each box. The nearest file that gives names counts."""
    for place in [folder, *(each for each in folder.parents if each.is_relative_to(top))]:
        for path in sorted(place.glob("[!.]*")):
            if path.name.lower() in _NAME_LISTS:
                return dict(enumerate(filter(None, map(str.strip, read_text(path).splitlines())))), False
            if path.suffix.lower() in _YAML and (found := _from_yaml(path)):
                return found
    return {}, False


def _from_yaml(path: Path) -> tuple[dict[int, str], bool] | None:
    try:
        # Every value as text, so that a class called "no" stays that.
        content = yaml.load(read_text(path), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise ReidError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(content, dict) or not isinstance(names := content.get("names"), list | dict):
        return None
    with expecting(path, "YOLO's list of classes"):
        pairs = enumerate(names) if isinstance(names, list) else names.items()
        return {int(number): name.strip() for number, name in pairs}, "kpt_shape" in content


FORMATS = [Format("yolo", find)]
