"""Label Studio's tasks, from a server or from an export: which regions they hold, and who those show."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ml_backend.datasets.boxes import IDENTITY_FIELD, NO_IDENTITY, NUMBERED_PERSON, Box, edges_of, identity_question
from ml_backend.datasets.classes import choose_classes, is_class
from ml_backend.datasets.dataset import BoxStyle, Reading
from ml_backend.datasets.spelling import tidied

Json = dict[str, Any]
_PERSON = re.compile(r"person|people|pedestrian|human", re.IGNORECASE)
_MOST_PERCENT = 10_000
_VALUE_FIELDS = ("rectanglelabels", "labels", "choices", "text", "number", "taxonomy")


@dataclass(frozen=True)
class Region:
    task: int
    image: str
    camera: str | None
    rectangle: tuple[float, ...] | None  # left, top, width and height in percent, then the rotation
    values: dict[str, str]  # by control
    label_control: str | None = None  # the one that it was drawn with

    def person(self, control: str | None) -> str | None:
        return None if control is None else self.values.get(control)

    def box_on(self, picture: Path) -> Box:
        *percents, rotation = self.rectangle or (0, 0, 100, 100, 0)
        edges = edges_of([percent / 100 for percent in percents], BoxStyle.XYWH)
        return Box(picture, edges, in_shares=True, rotation=rotation, camera=self.camera)


def holds_rectangles(text: bytes) -> bool:
    return b"rectanglelabels" in text or (b"original_width" in text and b"rotation" in text)


def regions_of(task: Json, image_key: str, has_boxes: bool, reading: Reading) -> Iterator[Region]:
    """From the task's ground truth, or else its last annotation. Predictions are no person's labels."""
    data = task["data"]
    image, camera = data.get(image_key, data.get("$undefined$")), data.get("camera", data.get("cam"))
    given = [each for each in task.get("annotations") or [] if not each.get("was_cancelled") and not _is_copied(each)]
    last: Json = max(
        reversed(given), key=lambda each: (bool(each.get("ground_truth")), each.get("updated_at") or ""), default={}
    )
    results = [
        each for each in last.get("result") or [] if isinstance(each, dict) and isinstance(each.get("value"), dict)
    ]
    boxes: dict[object, tuple[float, ...]] = {}
    values: dict[object, dict[str, str]] = {}
    drawn_with: dict[object, str] = {}
    for place, result in enumerate(results):
        value, key = result["value"], result.get("id", place) if has_boxes else None
        if "width" in value:
            try:
                boxes[key] = _rectangle(value)
            except (KeyError, ValueError, TypeError):
                reading.skip(f"a rectangle of task {task['id']}", "it is not four numbers")
        if text := _text(next((value[field] for field in _VALUE_FIELDS if field in value), None)):
            values.setdefault(key, {})[str(result.get("from_name"))] = text
            if "rectanglelabels" in value or "labels" in value:
                drawn_with[key] = str(result.get("from_name"))
    if not isinstance(image, str):
        reading.skip(f"task {task['id']}", "it has no image")
    elif has_boxes and not boxes:
        reading.skip(f"task {task['id']}", "nobody has drawn a rectangle on it")
    else:
        for key, found in boxes.items() if has_boxes else [(None, None)]:
            yield Region(task["id"], image, _text(camera), found, values.get(key, {}), drawn_with.get(key))


def people_in(regions: list[Region], where: object, reading: Reading) -> tuple[list[Region], str | None]:
    """The regions that show people, and the control that says who."""
    options = reading.options
    classes = {
        name
        for region in regions
        for name, text in region.values.items()
        if _PERSON.fullmatch(text) or (name == region.label_control and (options.classes or is_class(text)))
    } - {options.identity_from}
    for name in sorted(classes):
        kept = choose_classes((region.values.get(name) for region in regions), where, reading)
        regions = [region for region in regions if region.values.get(name) in (None, *kept)]
    texts: dict[str, set[str]] = {}
    for region in regions:
        for name, text in region.values.items():
            if name not in classes:
                texts.setdefault(name, set()).add(text)
    return regions, None if options.hide_labels else _identity_control(texts, options.identity_from, where)


def _identity_control(texts: dict[str, set[str]], wanted: str | None, where: object) -> str | None:
    if wanted == NO_IDENTITY or wanted in texts:
        return wanted if wanted in texts else None
    likely = list(filter(IDENTITY_FIELD.fullmatch, texts))
    likely = likely or [name for name in texts if all(map(NUMBERED_PERSON.fullmatch, texts[name]))]
    if wanted is None and (len(likely) == 1 or not texts):
        return likely[0] if likely else None
    raise identity_question(where, wanted, texts)


def _rectangle(value: Json) -> tuple[float, ...]:
    numbers = [float(value[side]) for side in ("x", "y", "width", "height")] + [float(value.get("rotation") or 0)]
    if not all(abs(number) < _MOST_PERCENT for number in numbers):
        raise ValueError
    return tuple(round(number, 3) for number in numbers)


def _is_copied(annotation: Json) -> bool:
    """By "Create annotations from predictions"."""
    return bool(annotation.get("parent_prediction")) and not (
        annotation.get("updated_by") or annotation.get("lead_time")
    )


def _text(value: Any) -> str | None:
    """None where there are several, since a crop shows one person."""
    while isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return (tidied(str(value)) or None) if isinstance(value, str | int | float) else None
