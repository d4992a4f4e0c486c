"""The one cutter: from boxes on frames to crops."""

import math
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from ml_backend.core.arrays import Floats
from ml_backend.datasets.boxes import Box, Edges, around
from ml_backend.datasets.dataset import Dataset, Place, Reading, Record, Trail
from ml_backend.datasets.frames import frame_files, video_frames
from ml_backend.datasets.images import UnreadableImageError, decode_file, is_image

MOST_A_TRACK = 20
LEAST_SIDE = 8
TOO_SMALL = f"under {LEAST_SIDE} pixels lie inside the frame"
MOST_PREVIEWS = 4
# The mean difference of two crops at 8x16 pixels, out of 255, below which the second adds nothing.
_LEAST_CHANGE = 6
_SAME_SHAPE = 0.02
Size = tuple[int, int]


def cut_dataset(layout: str, root: Path, boxes: list[Box], reading: Reading) -> Dataset:
    cutter, boxes = Cutter(reading), _numbered(boxes)
    tracks: dict[str, list[Box]] = defaultdict(list)
    for box in sorted((box for box in boxes if box.track), key=lambda box: box.frame or 0):
        tracks[str(box.track)].append(box)
    wanted = [box for box in boxes if not (box.track or box.is_hidden)]
    for own in tracks.values():
        visible = [box for box in own if not box.is_hidden]
        places = np.unique(np.linspace(0, len(visible) - 1, min(len(visible), MOST_A_TRACK)).round().astype(int))
        wanted += [visible[place] for place in places]
    cutter.thinned = sum(not box.is_hidden for box in boxes) - len(wanted)
    records = cutter.cut(wanted, root)
    trails = {
        track: Trail(str(own[0].sequence), np.array([(box.frame, *_trail_box(box, size)) for box in own], np.int32))
        for track, own in tracks.items()
        if (size := cutter.sizes.get(own[0].sequence))
    }
    return Dataset(layout, str(root), records, together=together_in(trails), trails=trails)


def together_in(trails: Mapping[str, Trail]) -> set[tuple[str, str]]:
    """The tracks that share a frame."""
    pairs: set[tuple[str, str]] = set()
    present: list[tuple[str, Trail]] = []
    for track, trail in sorted(trails.items(), key=lambda each: (each[1].sequence, each[1].boxes[0, 0])):
        frames = trail.boxes[:, 0]
        present = [(name, t) for name, t in present if t.sequence == trail.sequence and t.boxes[-1, 0] >= frames[0]]
        pairs |= {(min(name, track), max(name, track)) for name, t in present if np.isin(frames, t.boxes[:, 0]).any()}
        present.append((track, trail))
    return pairs


def cut(picture: Image.Image, box: Box) -> tuple[Image.Image, tuple[int, int, int, int]] | None:
    """The crop, and the upright box around it as a place has it. None if too little is inside the picture."""
    exact = _in_pixels(box, picture.size)
    if box.rotation:
        return _cut_turned(picture, exact, box.rotation)
    left, top, width, height = inside = _whole_pixels(exact, picture.size)
    return (picture.crop((left, top, left + width, top + height)), inside) if min(width, height) >= LEAST_SIDE else None


class Cutter:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._folder = reading, Path(tempfile.mkdtemp(dir=reading.scratch))
        self._last_look: dict[str, Floats] = {}
        self._left_out = Counter[str]()
        self.sizes: dict[Path, Size] = {}  # of each sequence's frames
        self.thinned = 0

    def cut(self, boxes: list[Box], where: Path) -> list[Record]:
        """Each picture is decoded once. A track's box that looks like the last one kept is dropped."""
        frames: dict[tuple[Path, int], list[Box]] = defaultdict(list)
        for box in sorted(boxes, key=lambda box: (box.sequence.parts, box.frame or 0)):
            frames[box.picture, box.frame or 0].append(box)
        previewed, records = set(np.linspace(1, len(frames), MOST_PREVIEWS + 2).round()[1:-1]), list[Record]()
        for done, (picture, own) in enumerate(self._pictures(frames), 1):
            self.sizes[own[0].sequence], places = picture.size, []
            for box in own:
                if found := self._crop(picture, box):
                    places.append(found[1])
                    if self._is_new_view(found[0], box.track):
                        found[0].save(path := self._folder / f"{len(records)}.bmp")
                        records.append(_record(path, box, found[1]))
            if done in previewed and len(self._reading.previews) < MOST_PREVIEWS:
                self._reading.previews.append(_preview(picture, places))
            self._reading.progress(f"Cutting {where.name}", done, len(frames))
        self._left_out["their tracks were thinned out"] = self.thinned
        for why, count in (+self._left_out).items():
            self._reading.skip(f"{count:,} boxes in {where}", why)
        return records

    def _pictures(self, frames: dict[tuple[Path, int], list[Box]]) -> Iterator[tuple[Image.Image, list[Box]]]:
        numbers: dict[Path, list[int]] = defaultdict(list)
        for path, number in frames:
            numbers[path].append(number)
        for path, wanted in numbers.items():
            if not is_image(path):
                reached = 0
                for reached, (number, picture) in enumerate(video_frames(path, wanted), 1):  # noqa: B007
                    yield picture, frames[path, number]
                if missed := wanted[reached:]:
                    self._reading.skip(f"frames {missed[0]} to {missed[-1]} of {path}", "the video ends before them")
                continue
            try:
                yield decode_file(path), [box for number in wanted for box in frames[path, number]]
            except UnreadableImageError as error:
                self._reading.skip(path, str(error))

    def _crop(self, picture: Image.Image, box: Box) -> tuple[Image.Image, tuple[int, int, int, int]] | None:
        if (stated := box.stated_size) and stated != picture.size:
            sizes = "{:g}x{:g}, and the picture is {}x{}".format(*stated, *picture.size)
            if abs(stated[0] * picture.height / (stated[1] * picture.width) - 1) > _SAME_SHAPE:
                self._left_out[f"they were drawn at {sizes}, which is another shape"] += 1
                return None
            self._reading.guess("Boxes that were drawn on a picture of another size are scaled to fit.")
        found = cut(picture, box)
        self._left_out[TOO_SMALL] += found is None
        return found

    def _is_new_view(self, crop: Image.Image, track: str | None) -> bool:
        if track is None:
            return True
        look = np.asarray(crop.resize((8, 16), Image.Resampling.BOX), dtype=np.float32)
        if track in self._last_look and np.abs(look - self._last_look[track]).mean() < _LEAST_CHANGE:
            self.thinned += 1
            return False
        self._last_look[track] = look
        return True


def _numbered(boxes: list[Box]) -> list[Box]:
    folders = {box.sequence for box in boxes if box.frame is None}
    numbers = {path: number for folder in folders for number, path in enumerate(frame_files(folder), 1)}
    return [box if box.frame is not None else replace(box, frame=numbers.get(box.picture, 1)) for box in boxes]


def _record(path: Path, box: Box, inside: tuple[int, int, int, int]) -> Record:
    if box.track:
        origin = f"{box.sequence}#frame={box.frame}&track={box.track.rpartition(':')[2]}"
    else:
        frame = "" if is_image(box.picture) else f"frame={box.frame}&"
        origin = f"{box.picture}#{frame}box={','.join(map(str, inside))}"
    return Record(path, box.person, box.camera, box.track, origin, Place(str(box.picture), box.frame, inside))


def _in_pixels(box: Box, size: Size) -> Edges:
    drawn_at = (1, 1) if box.in_shares else box.stated_size or size
    across, down = size[0] / drawn_at[0], size[1] / drawn_at[1]
    left, top, right, bottom = box.edges
    return left * across, top * down, right * across, bottom * down


def _whole_pixels(edges: Edges, size: Size) -> tuple[int, int, int, int]:
    left, top, right, bottom = (min(max(round(edge), 0), side) for edge, side in zip(edges, size * 2, strict=True))
    return left, top, right - left, bottom - top


def _trail_box(box: Box, size: Size) -> tuple[int, int, int, int]:
    """It may leave the frame, as the tracker's did."""
    left, top, right, bottom = map(round, _upright(_in_pixels(box, size), box.rotation))
    return left, top, right - left, bottom - top


def _upright(edges: Edges, rotation: float) -> Edges:
    if not rotation:
        return edges
    left, top, right, bottom = edges
    cos, sin = math.cos(math.radians(rotation)), math.sin(math.radians(rotation))
    corners = [(x, y) for x in (0, right - left) for y in (0, bottom - top)]
    return around((left + x * cos - y * sin, top + x * sin + y * cos) for x, y in corners)


def _cut_turned(
    picture: Image.Image, edges: Edges, turn: float
) -> tuple[Image.Image, tuple[int, int, int, int]] | None:
    inside = _whole_pixels(_upright(edges, turn), picture.size)
    size = [min(round(side), sum(picture.size)) for side in (edges[2] - edges[0], edges[3] - edges[1])]
    if min(*inside[2:], *size) < LEAST_SIDE:
        return None
    cos, sin = math.cos(math.radians(turn)), math.sin(math.radians(turn))
    to_picture = cos, -sin, edges[0], sin, cos, edges[1]
    resample = Image.Resampling.BILINEAR
    return picture.transform((size[0], size[1]), Image.Transform.AFFINE, to_picture, resample, fillcolor="grey"), inside


def _preview(picture: Image.Image, places: list[tuple[int, int, int, int]]) -> Image.Image:
    preview = picture.copy()
    preview.thumbnail((640, 480))
    scale, pen = preview.width / picture.width, ImageDraw.Draw(preview)
    for left, top, width, height in places:
        pen.rectangle([edge * scale for edge in (left, top, left + width, top + height)], outline="yellow", width=2)
    return preview
