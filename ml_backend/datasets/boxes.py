"""A box on a frame, which every reader of boxes gives, and how its class and attributes become a person."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ml_backend.datasets.classes import choose_classes
from ml_backend.datasets.dataset import BoxStyle, Reading
from ml_backend.datasets.images import is_image
from ml_backend.datasets.spelling import name_in, refuse_two_spellings
from ml_backend.errors import ReidError

Edges = tuple[float, float, float, float]  # left, top, right and bottom, from 0
NO_IDENTITY, LABEL = "none", "label"
IDENTITY_FIELD = re.compile(r"(re|person|p|global)?[\W_]*id(entity)?|person|who|name", re.IGNORECASE)
NUMBERED_PERSON = re.compile(r"(person|pedestrian|id|p)[\W_]*\d+", re.IGNORECASE)
_FARTHEST = 1e7


@dataclass(frozen=True, slots=True)
class Box:
    picture: Path  # an image or a video
    edges: Edges
    in_shares: bool = False  # of the picture's width and height, and not in pixels
    stated_size: tuple[float, float] | None = None  # of the picture that it was drawn on
    rotation: float = 0  # in degrees, clockwise about its top left corner
    frame: int | None = None  # from 1; an image's is by default its place in its folder
    kind: str | None = None  # its class
    attributes: Mapping[str, object] | None = None
    person: str | None = None
    camera: str | None = None
    track: str | None = None  # what its number holds within, a colon, and that number
    is_hidden: bool = False  # it is part of its track, but not worth cutting

    @property
    def sequence(self) -> Path:
        return self.picture.parent if is_image(self.picture) else self.picture


def edges_of(numbers: Sequence[object], style: BoxStyle) -> Edges:
    """Raises ValueError for anything but four numbers."""
    x, y, third, fourth = values = [float(str(number).replace(",", ".")) for number in numbers]
    if not all(math.isfinite(value) and abs(value) < _FARTHEST for value in values):
        raise ValueError(f"{values} is no box")
    if style is BoxStyle.CXCYWH:
        return x - third / 2, y - fourth / 2, x + third / 2, y + fourth / 2
    right, bottom = (third, fourth) if style is BoxStyle.XYXY else (x + third, y + fourth)
    # A box that was dragged up or to the left has its corners the other way round.
    return min(x, right), min(y, bottom), max(x, right), max(y, bottom)


def around(points: Iterable[Sequence[float]]) -> Edges:
    xs, ys = zip(*((float(x), float(y)) for x, y in points), strict=True)
    return edges_of((min(xs), min(ys), max(xs), max(ys)), BoxStyle.XYXY)


def centre_turned(edges: Edges, rotation: float) -> Edges:
    """For a box that turns about its centre: the edges from which it turns about its top left corner."""
    if not rotation:
        return edges
    left, top, right, bottom = edges
    width, height, turn = right - left, bottom - top, math.radians(rotation)
    left += (width - width * math.cos(turn) + height * math.sin(turn)) / 2
    top += (height - width * math.sin(turn) - height * math.cos(turn)) / 2
    return edges_of((left, top, width, height), BoxStyle.XYWH)


def stated_size(width: str | float | None, height: str | float | None) -> tuple[float, float] | None:
    """Tools write 0 where they do not know it."""
    size = float(width or 0), float(height or 0)
    return size if all(0 < side < _FARTHEST for side in size) else None


def people_among(boxes: list[Box], where: object, reading: Reading) -> list[Box]:
    """The boxes that show people, each with its person if the file says who."""
    wanted = reading.options.identity_from
    if wanted == LABEL and not any(box.person for box in boxes):
        boxes = [replace(box, person=name_in(box.kind), kind=None) for box in boxes]
    elif not wanted and len(named := {b.kind for b in boxes if b.kind and NUMBERED_PERSON.fullmatch(b.kind)}) > 1:
        reading.guess(f"Labels such as “{min(named)}” are identities. If not, give --hide-labels.")
        boxes = [replace(box, person=box.kind, kind="person") if box.kind in named else box for box in boxes]
    kept = choose_classes((box.kind for box in boxes), where, reading)
    boxes = [box for box in boxes if box.kind is None or box.kind in kept]
    if reading.options.hide_labels or wanted == NO_IDENTITY:
        return [replace(box, person=None) for box in boxes]
    if not any(box.person for box in boxes) and (name := _identity_attribute(boxes, where, reading)):
        boxes = [replace(box, person=name_in((box.attributes or {}).get(name))) for box in boxes]
    refuse_two_spellings((box.person for box in boxes), where)
    if not wanted:
        _refuse_twins(boxes, where)
    return boxes


def _identity_attribute(boxes: list[Box], where: object, reading: Reading) -> str | None:
    values: dict[str, set[str]] = defaultdict(set)
    for box in boxes:
        for name, value in (box.attributes or {}).items():
            if not isinstance(value, bool) and (text := name_in(value)):
                values[name].add(text)
    wanted, likely = reading.options.identity_from, sorted(filter(IDENTITY_FIELD.fullmatch, values))
    if wanted in values:
        return wanted
    if wanted or len(likely) > 1:
        raise identity_question(where, wanted, values)
    if likely:
        reading.guess(f"The attribute “{likely[0]}” is the identity. If not, give --identity-from {NO_IDENTITY}.")
    elif unused := [name for name, texts in values.items() if len(texts) > 1]:
        reading.skip(f"the attributes {', '.join(unused)} in {where}", "if one names people, give --identity-from")
    return likely[0] if likely else None


def identity_question(where: object, wanted: str | None, values: Mapping[str, set[str]]) -> ReidError:
    choices = "".join(f"--identity-from {name} (such as “{min(values[name])}”), or " for name in sorted(values))
    problem = f"has no labels from “{wanted}”" if wanted else "has labels that may or may not be identities"
    return ReidError(f"{where} {problem}. Give {choices}--identity-from {NO_IDENTITY}.")


def _refuse_twins(boxes: list[Box], where: object) -> None:
    """A tool's default value, or a class, gives one identity to everybody."""
    drawn = {(box.picture, box.frame, box.person, box.edges) for box in boxes if box.person}
    twins = [key for key, count in Counter(each[:3] for each in drawn).items() if count > 1]
    if 10 * len(twins) > len({each[:2] for each in drawn}):
        picture, _, person = min(twins, key=str)
        raise ReidError(
            f"In {where}, several boxes on {picture.name} have the identity “{person}”, so that may be a class or "
            f"a default value. Mend it, or give --identity-from {NO_IDENTITY}."
        )
