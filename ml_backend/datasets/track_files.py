"""A tracker's output or tracking ground truth, as lines of text: in MOT's order, KITTI's, or a header's."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ml_backend.datasets import columns
from ml_backend.datasets.boxes import Edges
from ml_backend.datasets.classes import choose_classes
from ml_backend.datasets.columns import BoxColumns, box_columns, letters, place_of
from ml_backend.datasets.dataset import BoxStyle, Reading
from ml_backend.datasets.files import head_of
from ml_backend.datasets.spelling import class_in
from ml_backend.datasets.texts import read_text
from ml_backend.errors import ReidError

_LEAST_VISIBILITY = 0.25
_IDS = (*columns.TRACK, "id", "objectid", "objid", "targetid", "personid", "pid", "identity")
_FLAGS = ("notignored", "flag", "conf", "confidence", "score")
_KITTI_COLUMNS = 17
_MOST_FRAMES = 2**31 - 2


@dataclass(frozen=True)
class _Order:
    """Where each thing stands in a line."""

    frame: int = 0
    track: int = 1
    box: BoxColumns = BoxColumns((2, 3, 4, 5), BoxStyle.XYWH, is_stated=False)  # noqa: RUF009
    flag: int | None = None  # a confidence, or ground truth's 0 for a box to ignore
    kind: int | None = None
    visibility: int | None = None
    has_usual_classes: bool = True  # or else they may be no classes at all


@dataclass(frozen=True, slots=True)
class Line:
    frame: int
    track: int
    box: Edges  # as the numbers stand
    flag: float | None
    kind: str | None
    visibility: float | None

    @property
    def is_hidden(self) -> bool:
        return self.visibility is not None and 0 <= self.visibility < _LEAST_VISIBILITY


def holds_tracks(path: Path) -> bool:
    if path.suffix.lower() not in (".txt", ".csv", ".tsv"):
        return False
    rows = [cells for _, cells in _rows(head_of(path, 2000).decode("utf-8-sig", errors="replace"))][:20]
    return any(
        _named_order(cells) or (sum(map(_is_number, cells)) >= 6 and all(map(_is_whole, cells[:2]))) for cells in rows
    )


def read_lines(path: Path, text: str, reading: Reading) -> tuple[list[Line], BoxColumns]:
    """The lines that are of people in a track, and how their boxes are given."""
    order, rows = _split_header(path, list(_rows(text)))
    lines = [_line(cells, order, f"Line {number} of {path}") for number, cells in rows]
    tracked = [line for line in lines if line.track >= 0]
    if lines and not tracked:
        raise ReidError(
            f"{path} holds detections and no tracks, since each id is -1. Give a tracker's output as --tracks, or "
            "have people detected and tracked with --format video."
        )
    is_truth = {line.flag for line in tracked} in ({1}, {0, 1})
    wanted = [line for line in tracked if not (is_truth and line.flag == 0)]
    # People are 0 among COCO's classes, and 1 in MOT's ground truth, which has no 0.
    has_zero = any(line.kind == "0" for line in wanted)
    usual = "0" if has_zero else "1" if is_truth else None
    people = _people(wanted, path, reading, usual if order.has_usual_classes else None)
    # A tracker puts other things where ground truth has its visibility, and its classes count from 0.
    if order.box is _Order.box and (has_zero or not is_truth):
        people = [replace(line, visibility=None) for line in people]
    for count, why in (
        (len(lines) - len(tracked), "they are in no track"),
        (len(tracked) - len(wanted), "they are marked as ignored"),
        (sum(line.is_hidden for line in people), f"under {_LEAST_VISIBILITY:.0%} of the person is visible"),
    ):
        if count:
            reading.skip(f"{count:,} boxes in {path}", why)
    if not lines:
        reading.skip(path, "it holds no tracks")
    return people, order.box


def _people(lines: list[Line], path: Path, reading: Reading, usual: str | None) -> list[Line]:
    # CVAT numbers its classes by labels.txt, from 1.
    labels = path.with_name("labels.txt")
    if labels.is_file() and labels != path:
        names = {str(n): name for n, name in enumerate(filter(None, map(str.strip, read_text(labels).splitlines())), 1)}
        lines = [replace(line, kind=names.get(line.kind or "", line.kind)) for line in lines]
    kept = choose_classes((line.kind for line in lines), path, reading, usual)
    return [line for line in lines if line.kind is None or line.kind in kept]


def _rows(text: str) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(text.splitlines(), 1):
        is_comment, line = line.startswith("#"), line.lstrip("#").rstrip(" \t,;|").lstrip(" ")
        unquoted = re.sub('"[^"]*"', "", line)
        delimiter = next((each for each in ";\t|," if unquoted.count(each) >= 2), None)
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) if delimiter else line.split()
        cells = [cell.strip().strip("'\"") for cell in cells]
        if any(cells) and (not is_comment or _named_order(cells)):
            yield number, cells


def _split_header(path: Path, rows: list[tuple[int, list[str]]]) -> tuple[_Order, list[tuple[int, list[str]]]]:
    """Titles and a header are the rows above the first that has numbers."""
    if rows and (counted := [cell for cell in rows[0][1] if cell]) == list(map(str, range(max(6, len(counted))))):
        # pandas numbers the columns of a table that has no names, and leaves the corner above its index empty.
        start = len(rows[0][1]) - len(counted)
        rows = [(number, cells[start:]) for number, cells in rows[1:]]
    first = next((n for n, (_, cells) in enumerate(rows) if sum(map(_is_number, cells)) >= 2), len(rows))
    above = [cells for _, cells in rows[:first]]
    rows = [(number, cells) for number, cells in rows[first:] if cells not in above]
    if order := next(filter(None, map(_named_order, reversed(above))), None):
        return order, rows
    if above and len(header := list(map(letters, above[-1]))) >= 6:
        if place_of(columns.FRAME, header) not in (0, None) or place_of(_IDS, header) not in (1, None):
            raise ReidError(f"The header of {path} is not understood. Name the columns frame, id, x, y, w and h.")
        return replace(_usual_order(path, [cells for _, cells in rows]), box=box_columns(header) or _Order.box), rows
    return _usual_order(path, [cells for _, cells in rows]), rows


def _named_order(cells: list[str]) -> _Order | None:
    header = list(map(letters, cells))
    frame, track = place_of(columns.FRAME, header), place_of(_IDS, header)
    if frame is None or track is None or (box := box_columns(header)) is None:
        return None
    kind = place_of((*columns.CLASS[:3], "label", "type", *columns.CLASS[3:], "name"), header)
    return _Order(frame, track, box, place_of(_FLAGS, header), kind, place_of(("visibility", "vis"), header))


def _usual_order(path: Path, rows: list[list[str]]) -> _Order:
    first = rows[0] if rows else []
    if len(first) >= _KITTI_COLUMNS and not _is_number(first[2]):
        return _Order(box=BoxColumns((6, 7, 8, 9), BoxStyle.XYXY), kind=2)
    kind = next(
        (place for place in range(6, len(first)) if first[place][:1].isalpha() and not _is_number(first[place])), None
    )
    last = {cells[-1] for cells in rows}
    if len(first) == 7 and path.stem != "gt" and "0" in last and len(last) > 1 and all(map(_is_whole, last)):
        return _Order(kind=6, has_usual_classes=False)
    # Ten columns may end in a position in the world.
    if kind is None and all(_is_whole(cells[7]) for cells in rows if len(cells) > 7):
        kind = 7
    return _Order(flag=None if kind == 6 else 6, kind=kind, visibility=8 if len(first) == 9 else None)


def _line(cells: list[str], order: _Order, where: str) -> Line:
    def cell(place: int | None) -> str:
        return cells[place] if place is not None and place < len(cells) else ""

    try:
        frame, track, box = _number(cell(order.frame)), _number(cell(order.track) or "-1"), order.box.numbers(cells)
        if frame % 1 or track % 1 or not 0 <= frame < _MOST_FRAMES:
            raise ValueError
    except (ValueError, IndexError):
        raise ReidError(
            f"{where} is not frame,id,left,top,width,height. If the columns differ, name them in a header."
        ) from None
    flag, visibility = (
        _number(text) if _is_number(text) else None for text in map(cell, (order.flag, order.visibility))
    )
    kind = str(int(_number(cell(order.kind)))) if _is_whole(cell(order.kind)) else cell(order.kind)
    return Line(int(frame), int(track), box, flag, class_in(kind), visibility)


def _number(cell: str) -> float:
    return float(cell.replace(",", "."))


def _is_number(cell: str) -> bool:
    try:
        _number(cell)
    except ValueError:
        return False
    return True


def _is_whole(cell: str) -> bool:
    return _is_number(cell) and _number(cell).is_integer()
