"""Pascal VOC's XML, a file for each image."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from ml_backend.datasets.boxes import Box, centre_turned, edges_of, stated_size
from ml_backend.datasets.dataset import BoxStyle, Dataset, Reading
from ml_backend.datasets.format import Candidate, Format
from ml_backend.datasets.images import is_image
from ml_backend.datasets.pictures import Pictures
from ml_backend.datasets.spelling import class_in, name_in
from ml_backend.datasets.survey import Survey
from ml_backend.datasets.texts import expecting, read_xml

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def find(survey: Survey) -> Iterator[Candidate]:
    if files := survey.files_with(".xml", rb"<annotation[\s>]"):
        yield Candidate(files[0], partial(_read, survey, files))


def _read(survey: Survey, files: list[Path], reading: Reading) -> Dataset:
    pictures, boxes, is_from_tool = Pictures(survey), list[Box](), False
    for done, path in enumerate(files, 1):
        root = read_xml(path)
        is_from_tool |= _text(root, "source/database") == "Unknown" and not _text(root, "source/flickrid")
        with expecting(path, "Pascal VOC"):
            boxes += _boxes(path, root, pictures)
        reading.progress("Reading boxes", done, len(files))
    # The format counts pixels from 1 and includes the last. labelImg and CVAT write them from 0 all the same.
    from_zero = is_from_tool or any(edge % 1 or edge == 0 for box in boxes for edge in box.edges[:2])
    reading.guess(f"Pixels count from {'0, as labelImg and CVAT write them' if from_zero else '1, as in Pascal VOC'}.")
    if not from_zero:
        boxes = [replace(box, edges=(box.edges[0] - 1, box.edges[1] - 1, *box.edges[2:])) for box in boxes]
    return pictures.dataset("Pascal VOC boxes", boxes, reading)


def _boxes(path: Path, root: Element, pictures: Pictures) -> Iterator[Box]:
    objects = [each for each in root.findall("object") if each.find("bndbox") is not None]
    stated = Path(_text(root, "filename"))
    # Files are renamed in pairs, and the name inside is left as it was.
    name = f"{path.stem}{stated.suffix if is_image(stated) else '.jpg'}" if pictures.has(path.stem) else str(stated)
    if not objects or (picture := pictures.find(f"{path.parent.name}/{name}", path)) is None:
        return
    for each in objects:
        attributes = {_text(one, "name"): _text(one, "value") for one in each.findall("attributes/attribute")}
        track = name_in(attributes.pop("track_id", _text(each, "trackid")))
        rotation = float(attributes.pop("rotation", 0))
        yield Box(
            picture,
            centre_turned(edges_of([_text(each, f"bndbox/{corner}") for corner in _CORNERS], BoxStyle.XYXY), rotation),
            stated_size=stated_size(_text(root, "size/width"), _text(root, "size/height")),
            rotation=rotation,
            kind=class_in(_text(each, "name")),
            attributes=attributes,
            track=track and f"{pictures.scope(path.parent, picture)}:{track}",
        )


def _text(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()


FORMATS = [Format("voc", find)]
