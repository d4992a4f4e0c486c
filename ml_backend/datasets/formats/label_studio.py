"""Label Studio's exports of an image project: JSON, JSON-MIN and CSV."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ml_backend.datasets.boxes import IDENTITY_FIELD
from ml_backend.datasets.columns import letters
from ml_backend.datasets.cutting import cut_dataset
from ml_backend.datasets.dataset import Dataset, Reading, Record
from ml_backend.datasets.files import head_of
from ml_backend.datasets.format import Candidate, Format
from ml_backend.datasets.images import is_image
from ml_backend.datasets.pictures import Pictures
from ml_backend.datasets.spelling import refuse_two_spellings
from ml_backend.datasets.studio_tasks import Json, Region, holds_rectangles, people_in, regions_of
from ml_backend.datasets.survey import TABLE_SUFFIXES, Survey
from ml_backend.datasets.tables import read_table
from ml_backend.datasets.texts import expecting, read_json
from ml_backend.errors import ReidError

_OWN_COLUMNS = ("id", "annotationid", "annotator", "createdat", "updatedat", "leadtime")
_TASKS = re.compile(rb'(?s)^[^{]*\[\s*\{(?=.*"annotations"\s*:\s*\[)(?=.*"(result|data)"\s*:)')


def find(survey: Survey) -> Iterator[Candidate]:
    for path in survey.others:
        if path.suffix.lower() in (".json", *TABLE_SUFFIXES):
            head = head_of(path, 1_000_000)
            if holds_rectangles(head) or _TASKS.match(head):
                yield Candidate(path, partial(_read, survey, path))


def _read(survey: Survey, path: Path, reading: Reading) -> Dataset:
    with expecting(path, "an export of Label Studio"):
        regions = _regions(path, reading)
    regions, control = people_in(regions, path, reading)
    refuse_two_spellings((region.person(control) for region in regions), path)
    pictures = Pictures(survey)
    files = {image: pictures.find(_file_in(image), path) for image in dict.fromkeys(r.image for r in regions)}
    found = [(region, file, region.person(control)) for region in regions if (file := files[region.image])]
    pictures.note_missing(bool(found), reading)
    layout = "an export of Label Studio" + (f", with identities from “{control}”" if control else "")
    if any(region.rectangle for region in regions):
        return cut_dataset(layout, path, [replace(r.box_on(file), person=who) for r, file, who in found], reading)
    return Dataset(layout, str(path), [Record(file, who, region.camera) for region, file, who in found])


def _regions(path: Path, reading: Reading) -> list[Region]:
    rows: list[Json] = read_json(path) if path.suffix.lower() == ".json" else _csv_rows(path)
    rows = [rows] if isinstance(rows, dict) else rows
    tasks: list[Json] = (
        [{"id": n, **row} for n, row in enumerate(rows, 1)] if "data" in rows[0] else _unflattened(rows, reading)
    )
    values = [
        result.get("value") or {}
        for task in tasks
        for annotation in task.get("annotations") or []
        for result in annotation.get("result") or []
    ]
    if any("sequence" in value for value in values):
        raise ReidError(f"{path} is of a video project, which is not read. Import the video itself.")
    if not values:
        raise ReidError(f"{path} holds tasks without annotations. Import the folder of their pictures.")
    has_boxes = any("width" in value for value in values)
    return [region for task in tasks for region in regions_of(task, _image_key(task["data"]), has_boxes, reading)]


def _csv_rows(path: Path) -> list[Json]:
    if (table := read_table(path, (*_OWN_COLUMNS, "image"), (*_OWN_COLUMNS, "image", "label"))) is None:
        raise ReidError(f"{path} has Label Studio's rectangles, and no header row with the column image.")
    rows = []
    for line, cells in table.rows():
        try:
            values = [json.loads(cell) if cell.startswith(("[", "{")) else cell for cell in cells]
        except (ValueError, RecursionError):
            raise ReidError(
                f"Line {line} of {path} has a cell of broken JSON. A spreadsheet may have cut it."
            ) from None
        rows.append(dict(zip(table.header, values, strict=True)))
    return rows


def _unflattened(rows: list[Json], reading: Reading) -> list[Json]:
    """A flat export has a row for each annotation, and a column for each control."""
    tasks: dict[str, Json] = {}
    for number, row in enumerate(rows, 1):
        own = {letters(key): value for key, value in row.items()}
        task = tasks.setdefault(str(row.get(_image_key(row))), {"id": own.get("id", number), "annotations": []})
        task["data"] = row | {"camera": own.get("camera", own.get("cam"))}
        task["annotations"].append({"updated_at": own.get("updatedat"), "result": list(_results(row, reading))})
    return list(tasks.values())


def _results(row: Json, reading: Reading) -> Iterator[Json]:
    lists = {name: value if isinstance(value, list) else [value] for name, value in row.items() if value != ""}
    drawn = {name: own for name, own in lists.items() if own and all(_is_shape(each) for each in own)}
    # Controls that describe one rectangle repeat its numbers.
    rectangles: dict[str, None] = {}
    for name, own in drawn.items():
        for value in own:
            rectangles[key := str([value.get(side) for side in ("x", "y", "width", "height")])] = None
            yield {"id": key, "from_name": name, "value": value}
    for name, own in lists.items():
        is_wanted = name == reading.options.identity_from or IDENTITY_FIELD.fullmatch(name)
        if is_wanted and name not in drawn and letters(name) not in _OWN_COLUMNS and rectangles:
            if len(own) != len(rectangles):
                reading.skip(f"“{name}” of task {row.get('id')}", "only the JSON export says whose rectangle it is")
                continue
            reading.guess(f"The values of “{name}” are in the order of the rectangles. The JSON export is certain.")
            for key, text in zip(rectangles, own, strict=True):
                yield {"id": key, "from_name": name, "value": text if isinstance(text, dict) else {"text": text}}


def _is_shape(value: Any) -> bool:
    return isinstance(value, dict) and ("sequence" in value or {"x", "y", "width", "height"} <= value.keys())


def _image_key(data: Json) -> str:
    keys = (key for key, value in data.items() if isinstance(value, str) and is_image(Path(_file_in(value))))
    return "image" if "image" in data else next(keys, "image")


def _file_in(address: str) -> str:
    """Local files are served as ?d=path, and a cloud's address ends in its signature."""
    return address.partition("?d=")[2] or address.partition("?")[0]


FORMATS = [Format("label-studio", find)]
