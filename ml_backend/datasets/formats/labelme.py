"""LabelMe's JSON, a file for each image, with rectangles or outlines."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ml_backend.datasets.boxes import Box, around, stated_size
from ml_backend.datasets.dataset import Dataset, Reading
from ml_backend.datasets.format import Candidate, Format
from ml_backend.datasets.pictures import Pictures
from ml_backend.datasets.spelling import class_in
from ml_backend.datasets.survey import Survey
from ml_backend.datasets.texts import expecting, read_json


def find(survey: Survey) -> Iterator[Candidate]:
    if files := survey.files_with(".json", rb'"shapes"\s*:\s*\[|"imageData"\s*:'):
        yield Candidate(files[0], partial(_read, survey, files))


def _read(survey: Survey, files: list[Path], reading: Reading) -> Dataset:
    pictures, boxes = Pictures(survey), list[Box]()
    for path in files:
        with expecting(path, "LabelMe's JSON"):
            content = read_json(path)
            shapes = [s for s in content["shapes"] if s.get("shape_type") in (None, "rectangle", "polygon")]
            name = f"{path.parent.name}/{path.stem}.jpg" if pictures.has(path.stem) else content["imagePath"]
            if shapes and (picture := pictures.find(name, path)):
                size = stated_size(content.get("imageWidth"), content.get("imageHeight"))
                for shape in shapes:
                    attributes = {key: shape.get(key) for key in ("group_id", "description")}
                    edges, kind = around(shape["points"]), class_in(shape["label"])
                    boxes.append(Box(picture, edges, stated_size=size, kind=kind, attributes=attributes))
    return pictures.dataset("LabelMe boxes", boxes, reading)


FORMATS = [Format("labelme", find)]
