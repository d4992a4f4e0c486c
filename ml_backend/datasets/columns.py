"""What a table's headers mean, and which of its columns hold a box."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ml_backend.datasets.boxes import Edges, edges_of
from ml_backend.datasets.dataset import BoxStyle, Reading
from ml_backend.errors import ReidError

FRAME = ("frame", "frameid", "frameidx", "frameindex", "framenumber", "framenum", "frameno", "framenr", "fid")
TRACK = ("track", "trackid", "tracklet", "trackletid", "trackerid", "trackingid", "tid")
CLASS = ("classname", "categoryname", "labelname", "class", "category", "classid", "categoryid", "cls", "clsid")
_LEFT, _TOP = "left|xmin|minx|xtl|tlx|xleft|x0|x1|x|l", "top|ymin|miny|ytl|tly|ytop|y0|y1|y|t"
_SIZE = "w|width", "h|height"
_FOUR = (
    (BoxStyle.XYXY, ("x0", "y0", "x1", "y1")),
    (BoxStyle.XYXY, (_LEFT, _TOP, "right|xmax|maxx|xbr|brx|xright|x2", "bottom|ymax|maxy|ybr|bry|ybottom|y2")),
    (BoxStyle.CXCYWH, ("cx|xc|xcenter|centerx|xcentre|centrex", "cy|yc|ycenter|centery|ycentre|centrey", *_SIZE)),
    (BoxStyle.XYWH, (_LEFT, _TOP, *_SIZE)),
)
_ONE = {"xyxy": BoxStyle.XYXY, "tlbr": BoxStyle.XYXY, "tlwh": BoxStyle.XYWH, "ltwh": BoxStyle.XYWH}
_ONE_UNSTATED = ("bbox", "box", "boundingbox", "xywh")
_NUMBER = re.compile(r"(?<![\w.])-?\d+\.?\d*(?:e[-+]?\d+)?")
# A box may reach past the frame.
_LARGEST_SHARE = 1.5


@dataclass(frozen=True)
class BoxColumns:
    places: tuple[int, ...]  # four, or one that holds all four numbers
    style: BoxStyle
    is_stated: bool = True  # by the header

    def numbers(self, cells: Sequence[str]) -> Edges:
        """As they stand. Raises ValueError or IndexError for anything but four numbers."""
        texts = [cells[place] for place in self.places]
        one, two, three, four = (
            float(t.replace(",", ".")) for t in (texts if texts[1:] else _NUMBER.findall(texts[0]))
        )
        edges_of((one, two, three, four), self.style)
        return one, two, three, four


def letters(header: str) -> str:
    """Headers are compared by their letters and digits alone."""
    return re.sub(r"[\W_]", "", header).lower()


def place_of(names: Sequence[str], header: Sequence[str]) -> int | None:
    """Of the earliest of `names` that the header has."""
    return next((header.index(name) for name in names if name in header), None)


def box_columns(header: Sequence[str]) -> BoxColumns | None:
    bare = [re.sub(r"(px|pixels|norm|normali[sz]ed)$", "", name) for name in header]
    for style, sides in _FOUR:
        # `width` may be the picture's, where `bbox_width` or `w` is the box's.
        found = [
            place_of([start + name for start in ("bbox", "box", "bb", "") for name in side.split("|")], bare)
            for side in sides
        ]
        if len(places := tuple(place for place in found if place is not None)) == 4:
            return BoxColumns(places, style, is_stated=style is not BoxStyle.XYWH or bare[places[0]][-1] != "x")
    if (place := place_of([*_ONE, *_ONE_UNSTATED], bare)) is not None:
        return BoxColumns((place,), _ONE.get(bare[place], BoxStyle.XYWH), is_stated=bare[place] in _ONE)
    return None


def settle_style(
    columns: BoxColumns, rows: list[Edges], size: tuple[int, int] | None, where: object, reading: Reading
) -> tuple[BoxStyle, bool]:
    """What the numbers are, and whether they are shares of the frame. `size` is a frame's."""
    numbers = np.array(rows)
    in_shares = bool(np.abs(numbers).max() <= _LARGEST_SHARE)
    if reading.options.boxes or columns.is_stated:
        return reading.options.boxes or columns.style, in_shares
    if in_shares or _may_be_corners(numbers, size):
        raise ReidError(
            f"The boxes in {where}, such as {', '.join(f'{number:g}' for number in rows[0])}, can be read in more "
            "than one way. Give --boxes xyxy for two corners, xywh for the top left corner and the size, or cxcywh "
            "for the centre and the size."
        )
    reading.guess("A box is its left, top, width and height. If not, give --boxes.")
    return BoxStyle.XYWH, False


def _may_be_corners(numbers: np.ndarray, size: tuple[int, int] | None) -> bool:
    """A size that always exceeds the position, and that grows with it or runs off the frame."""
    start, end = numbers[:, :2], numbers[:, 2:]
    if not (end > start).all():
        return False
    grows = (end.std(axis=0) > 2 * (end - start).std(axis=0) + 1).any()
    return bool(grows or (size and (start + end > np.array(size) + 1).any(axis=1).mean() > 0.5))
