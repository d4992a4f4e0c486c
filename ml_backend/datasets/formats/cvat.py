"""CVAT's own XML: boxes on images, or tracks through a video or its frames."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from ml_backend.datasets.boxes import Box, around, centre_turned, edges_of, stated_size
from ml_backend.datasets.dataset import BoxStyle, Dataset, Reading
from ml_backend.datasets.files import in_natural_order
from ml_backend.datasets.format import Candidate, Format
from ml_backend.datasets.frames import is_video
from ml_backend.datasets.pictures import Pictures
from ml_backend.datasets.spelling import class_in
from ml_backend.datasets.survey import Survey
from ml_backend.datasets.texts import expecting, read_xml
from ml_backend.errors import ReidError


def find(survey: Survey) -> Iterator[Candidate]:
    if files := survey.files_with(".xml", rb"<annotations[\s>]"):
        yield Candidate(files[0], partial(_read, survey, files))


def _read(survey: Survey, files: list[Path], reading: Reading) -> Dataset:
    pictures, boxes = Pictures(survey), list[Box]()
    for path in files:
        root = read_xml(path)
        with expecting(path, "CVAT's XML"):
            boxes += [*_on_images(path, root, pictures), *_in_tracks(path, root, pictures)]
    return pictures.dataset("CVAT boxes", boxes, reading)


def _on_images(path: Path, root: Element, pictures: Pictures) -> Iterator[Box]:
    for image in root.findall("image"):
        name, size = image.attrib["name"], stated_size(image.get("width"), image.get("height"))
        # The frames of a video are called frame_000000, whether or not they were saved.
        video = None if pictures.has(Path(name).stem) or not name.startswith("frame_") else _video(path, root, pictures)
        if (shapes := _shapes(image)) and (picture := video or pictures.find(name, path)):
            frame = int(Path(name).stem.removeprefix("frame_")) + 1 if video else None
            yield from (replace(_box(shape, picture), stated_size=size, frame=frame) for shape in shapes)


def _in_tracks(path: Path, root: Element, pictures: Pictures) -> Iterator[Box]:
    if not (tracks := root.findall("track")):
        return
    picture_of = _frames(path, root, pictures)
    sizes = {(each.findtext("width"), each.findtext("height")) for each in root.iter("original_size")}
    size = stated_size(*sizes.pop()) if len(sizes) == 1 else None
    for track in tracks:
        for shape in _shapes(track):
            frame = int(shape.attrib["frame"])
            if shape.get("outside") != "1" and (picture := picture_of(frame)):
                yield replace(
                    _box(shape, picture),
                    stated_size=size,
                    frame=frame + 1,
                    kind=class_in(track.get("label")),
                    camera=picture.stem if is_video(picture) else None,
                    track=f"{pictures.scope(path, picture)}:{track.attrib['id']}",
                )


def _frames(path: Path, root: Element, pictures: Pictures) -> Callable[[int], Path | None]:
    """Frames count from 0 in the whole video, wherever the task starts."""
    images = in_natural_order([each for each in pictures.files if not is_video(each)])
    if any(image.stem.startswith("frame_") for image in images):
        return lambda frame: pictures.find(f"frame_{frame:06}.PNG", path)
    if video := _video(path, root, pictures):
        return lambda _: video
    if str(len(images)) != root.findtext("meta/*/size", "").strip() or len({image.parent for image in images}) != 1:
        raise ReidError(f"{path} has tracks, and {pictures.folder} has neither their video nor all their frames.")
    return dict(enumerate(images, int(root.findtext("meta/*/start_frame") or 0))).get


def _video(path: Path, root: Element, pictures: Pictures) -> Path | None:
    if len(root.findall("meta/project/tasks/task")) > 1:
        return None
    videos, sources = (
        list(filter(is_video, pictures.files)),
        {(each.text or "").strip() for each in root.iter("source")},
    )
    named = [video for video in videos if video.name in sources or video.stem == path.stem]
    beside = [video for video in named or videos if video.parent == path.parent]
    return next((found[0] for found in (named, beside, videos) if len(found) == 1), None)


def _shapes(parent: Element) -> list[Element]:
    return [each for each in parent if each.tag in ("box", "polygon")]


def _box(shape: Element, picture: Path) -> Box:
    rotation = float(shape.get("rotation") or 0)
    if shape.tag == "box":
        edges = centre_turned(
            edges_of([shape.attrib[n] for n in ("xtl", "ytl", "xbr", "ybr")], BoxStyle.XYXY), rotation
        )
    else:
        edges = around([float(n) for n in point.split(",")] for point in shape.attrib["points"].split(";"))
    attributes = {each.attrib["name"]: each.text for each in shape.findall("attribute")}
    return Box(picture, edges, rotation=rotation, kind=class_in(shape.get("label")), attributes=attributes)


FORMATS = [Format("cvat", find)]
