"""COCO's JSON, with the tracks and attributes that CVAT and video datasets add. COCO's own library drops those."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from ml_backend.datasets.boxes import Box, centre_turned, edges_of, stated_size
from ml_backend.datasets.dataset import BoxStyle, Dataset, Reading
from ml_backend.datasets.format import Candidate, Format
from ml_backend.datasets.pictures import Pictures
from ml_backend.datasets.spelling import class_in, name_in
from ml_backend.datasets.survey import Survey
from ml_backend.datasets.texts import expecting, read_json

_SIGNATURE = rb'(?s)^[^\[]*?\{.*"(categories|images|annotations|licenses)"\s*:\s*\['
_OWN_KEYS = {"id", "image_id", "category_id", "bbox", "area", "iscrowd", "segmentation", "keypoints", "num_keypoints"}
_NO_ATTRIBUTES = {*_OWN_KEYS, "attributes", "track_id", "instance_id", "rotation", "score", "ignore"}


def find(survey: Survey) -> Iterator[Candidate]:
    if files := list(filter(_has_boxes, survey.files_with(".json", _SIGNATURE))):
        yield Candidate(files[0], partial(_read, survey, files))


def _has_boxes(path: Path) -> bool:
    content = read_json(path)
    is_coco = isinstance(content, dict) and "images" in content and isinstance(content.get("annotations"), list)
    return is_coco and any(isinstance(each, dict) and "bbox" in each for each in content["annotations"])


def _read(survey: Survey, files: list[Path], reading: Reading) -> Dataset:
    pictures, boxes = Pictures(survey), list[Box]()
    for path in files:
        with expecting(path, "COCO"):
            boxes += _boxes(path, read_json(path), pictures, reading)
    return pictures.dataset("COCO boxes", boxes, reading)


def _boxes(path: Path, content: dict[str, Any], pictures: Pictures, reading: Reading) -> Iterator[Box]:
    classes = {class_in(each["id"]): class_in(each["name"]) for each in content.get("categories") or []}
    images, found, crowds = {name_in(each["id"]): each for each in content["images"]}, {}, 0
    for each in content["annotations"]:
        image, kind = images[name_in(each["image_id"])], class_in(each.get("category_id"))
        if int(each.get("iscrowd") or 0) or int(each.get("ignore") or 0) or not each.get("bbox"):
            crowds += 1
            continue
        if (name := image["file_name"]) not in found:
            found[name] = pictures.find(name, path)
        if picture := found[name]:
            fields = each | (each["attributes"] if isinstance(each.get("attributes"), dict) else {})
            track = name_in(fields.get("track_id", fields.get("instance_id")))
            rotation = float(fields.get("rotation") or 0)
            yield Box(
                picture,
                centre_turned(edges_of(each["bbox"], reading.options.boxes or BoxStyle.XYWH), rotation),
                stated_size=stated_size(image.get("width"), image.get("height")),
                rotation=rotation,
                kind=classes.get(kind, kind),
                attributes={key: value for key, value in fields.items() if key not in _NO_ATTRIBUTES},
                camera=name_in(image.get("camera", image.get("camera_id", image.get("cam_id")))),
                track=track and f"{pictures.scope(path, picture)}:{image.get('video_id')}:{track}",
            )
    if crowds:
        reading.skip(f"{crowds:,} annotations in {path}", "they are crowds, are marked as ignored, or have no box")


FORMATS = [Format("coco", find)]
