"""Reading another Label Studio project as a dataset: whole images, or rectangles on them. It only reads."""

import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from httpx import InvalidURL
from label_studio_sdk.label_interface.interface import LabelInterface
from PIL import Image

from ml_backend.datasets.dataset import Dataset, Reading, Record
from ml_backend.datasets.images import MOST_BYTES, UnreadableImageError, decode
from ml_backend.errors import ReidError
from ml_backend.labelstudio.server import Json, LabelStudioError, Server

NO_IDENTITY = "none"
_PERSON = re.compile(r"person|people|pedestrian|human", re.IGNORECASE)
_IDENTITY_CONTROL = re.compile(r"(re|person|p|global)?[\W_]*id(entity)?|person|who|name", re.IGNORECASE)
_VALUE_FIELDS = ("rectanglelabels", "labels", "choices", "text", "number", "taxonomy")


@dataclass(frozen=True)
class Region:
    task: int
    image: str
    camera: str | None
    box: tuple[float, ...] | None  # left, top, width and height in percent, then the rotation
    values: dict[str, str]  # by control


def read_project(
    server: Server, project: int, identity_from: str | None, is_known: Callable[[str], bool], reading: Reading
) -> Dataset:
    """What `is_known` by its source is not fetched again."""
    summary, root = server.project(project), f"{server.url}/projects/{project}"
    if summary is None:
        raise ReidError(f"Label Studio at {server.url} has no project {project} that this token can see.")
    if "label-studio-reid workspace" in summary.description:
        raise ReidError(f"Project {project} is a workspace's own queue. Export that workspace, and import the export.")
    config = LabelInterface(summary.label_config)
    images = [tag for tag in config.objects if tag.tag == "Image" and tag.value_name]
    if len(images) != 1:
        raise ReidError(f"Project {project} shows {len(images)} single images in a task, and an import needs one.")
    has_boxes = any(control.tag.startswith("Rectangle") for control in config.controls)
    regions = [
        region
        for task in server.tasks_with_annotations(project)
        for region in _regions(task, str(images[0].value_name), has_boxes, reading)
    ]
    regions = _people_only(regions, reading)
    control = None if reading.options.hide_labels else _identity_control(regions, identity_from, project)
    records = list(_fetch(server, root, regions, control, is_known, reading))
    kind = "rectangles" if has_boxes else "whole images"
    layout = f"a Label Studio project of {kind}" + (f", with identities from “{control}”" if control else "")
    # A server that is set up anew gives the same number to another project.
    return Dataset(layout, f"{root}#created={summary.created:.0f}", records)


def _regions(task: Json, image_key: str, has_boxes: bool, reading: Reading) -> Iterator[Region]:
    """From the task's ground truth, or else its last annotation. Predictions are no person's labels."""
    data = task["data"]
    image, camera = data.get(image_key, data.get("$undefined$")), data.get("camera", data.get("cam"))
    given = [each for each in task["annotations"] if not each["was_cancelled"] and not _is_copied(each)]
    last: Json = max(given, key=lambda each: (bool(each.get("ground_truth")), each["updated_at"]), default={})
    results = [
        each for each in last.get("result") or [] if isinstance(each, dict) and isinstance(each.get("value"), dict)
    ]
    boxes: dict[object, tuple[float, ...]] = {}
    values: dict[object, dict[str, str]] = {}
    for place, result in enumerate(results):
        value, key = result["value"], result.get("id", place) if has_boxes else None
        box = [value.get(side) for side in ("x", "y", "width", "height")] + [value.get("rotation") or 0]
        if all(isinstance(number, int | float) for number in box):
            boxes[key] = tuple(round(float(number), 3) for number in box)
        if text := _text(next((value[field] for field in _VALUE_FIELDS if field in value), None)):
            values.setdefault(key, {})[str(result.get("from_name"))] = text
    if not isinstance(image, str):
        reading.skip(f"task {task['id']}", "it has no image")
    elif has_boxes and not boxes:
        reading.skip(f"task {task['id']}", "nobody has drawn a rectangle on it")
    else:
        for key, found in boxes.items() if has_boxes else [(None, None)]:
            yield Region(task["id"], image, _text(camera), found, values.get(key, {}))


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
    return (str(value).strip() or None) if isinstance(value, str | int | float) else None


def _class_controls(regions: list[Region]) -> set[str]:
    """Those that say "Person" or "Car", and not who it is."""
    return {name for region in regions for name, text in region.values.items() if _PERSON.fullmatch(text)}


def _people_only(regions: list[Region], reading: Reading) -> list[Region]:
    classes, kept = _class_controls(regions), []
    for region in regions:
        if other := [text for name, text in region.values.items() if name in classes and not _PERSON.match(text)]:
            reading.skip(f"a region of task {region.task}", f"it is labelled {other[0]}, not as a person")
        else:
            kept.append(region)
    return kept


def _identity_control(regions: list[Region], wanted: str | None, project: int) -> str | None:
    texts: dict[str, set[str]] = {}
    for region in regions:
        for name, text in region.values.items():
            texts.setdefault(name, set()).add(text)
    if wanted == NO_IDENTITY or wanted in texts:
        return wanted if wanted in texts else None
    possible = sorted(texts.keys() - _class_controls(regions))
    likely = [name for name in possible if _IDENTITY_CONTROL.fullmatch(name)]
    likely = likely or [
        name for name in possible if all(re.fullmatch(r"(?i)(person|id|p)[\W_]*\d+", t) for t in texts[name])
    ]
    if wanted is None and (len(likely) == 1 or not possible):
        return likely[0] if likely else None
    choices = "".join(f"--identity-from {name} (such as “{min(texts[name])}”), or " for name in possible)
    problem = f"has no labels from “{wanted}”" if wanted else "has labels that may or may not be identities"
    raise ReidError(f"Project {project} {problem}. Give {choices}--identity-from {NO_IDENTITY}.")


def _fetch(
    server: Server,
    root: str,
    regions: list[Region],
    control: str | None,
    is_known: Callable[[str], bool],
    reading: Reading,
) -> Iterator[Record]:
    pictures: dict[str, Image.Image | str] = {}
    for done, region in enumerate(regions, 1):
        address = urlsplit(region.image)
        # A signed address changes with each listing, and a pasted image has none.
        name = (address.query if "local-files" in address.path or "fileuri" in address.query else address.path)[-80:]
        source = f"{root}/data?task={region.task}#{name}" + (
            "@" + ",".join(f"{n:g}" for n in region.box) if region.box else ""
        )
        path = None
        if not is_known(source):
            if region.image not in pictures:
                pictures = {region.image: _picture(server, region.image)}
            picture = pictures[region.image]
            crop = picture if isinstance(picture, str) else _cut(picture, region.box)
            if isinstance(crop, str):
                reading.skip(source, crop)
                continue
            crop.save(path := reading.scratch / f"{done}.bmp")
        yield Record(path, region.values.get(control or ""), region.camera or reading.options.camera, origin=source)
        reading.progress("Fetching", done, len(regions))


def _picture(server: Server, url: str) -> Image.Image | str:
    """Or else why there is none."""
    try:
        return decode(io.BytesIO(server.download(url, MOST_BYTES)))
    except (UnreadableImageError, LabelStudioError, InvalidURL, ValueError) as error:
        return str(error)


def _cut(picture: Image.Image, box: tuple[float, ...] | None) -> Image.Image | str:
    if box is None:
        return picture
    left, top, width, height = (share * size / 100 for share, size in zip(box, picture.size * 2, strict=False))
    if box[4]:
        # A rectangle turns clockwise about its top left corner.
        picture = picture.rotate(box[4], Image.Resampling.BILINEAR, center=(left, top), fillcolor="grey")
    edges = [
        min(max(round(edge), 0), size)
        for edge, size in zip((left, top, left + width, top + height), picture.size * 2, strict=True)
    ]
    if min(edges[2] - edges[0], edges[3] - edges[1]) < 2:
        return "the rectangle is empty"
    return picture.crop((edges[0], edges[1], edges[2], edges[3]))
