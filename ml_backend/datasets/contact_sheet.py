"""Many crops in one picture, to be looked at before an import or an erasure."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from ml_backend.datasets.dataset import Dataset, Record
from ml_backend.datasets.images import UnreadableImageError, decode_file

MOST_GROUPS, MOST_IN_A_GROUP = 90, 8
_MOST_UNGROUPED = 120
_WIDTH, _GAP, _LINE = 1600, 12, 20
_CELL, _LARGE_CELL = (60, 120), (96, 192)
T = TypeVar("T")


def contact_sheet(dataset: Dataset, previews: list[Image.Image]) -> Image.Image:
    """What an import would bring: some frames with their boxes, and crops in their groups."""
    groups = _groups(dataset.pool)
    shown = _evenly(groups, MOST_GROUPS)
    title = f"{dataset.layout}: {len(dataset.pool):,} crops. This shows {len(shown):,} of {len(groups):,} groups."
    strips = [strip for own in shown for strip in _strips(own, len(groups))]
    frames = [ImageOps.contain(each, (_WIDTH // 4 - 2 * _GAP, 300)) for each in previews]
    return _sheet([*_heading(title), *_wrapped(frames), *_wrapped(strips)])


def sheet_of_crops(sections: Mapping[str, Mapping[str, Path]]) -> Image.Image:
    """Every crop that is given, under its section's title and its own caption."""
    rows = []
    for title, crops in sections.items():
        tiles = [_captioned(caption, *_LARGE_CELL) for caption in crops]
        for tile, path in zip(tiles, crops.values(), strict=True):
            with suppress(UnreadableImageError):
                tile.paste(ImageOps.pad(decode_file(path), _LARGE_CELL, color="white"), (0, _LINE))
        rows += [*_heading(title), *_wrapped(tiles)]
    return _sheet(rows)


def _heading(title: str) -> list[list[Image.Image]]:
    return [[_captioned(title, _WIDTH - 2 * _GAP, 0)]]


def _sheet(rows: list[list[Image.Image]]) -> Image.Image:
    heights = [max(tile.height for tile in row) + _GAP for row in rows]
    sheet = Image.new("RGB", (_WIDTH, _GAP + sum(heights)), "white")
    for number, row in enumerate(rows):
        left = _GAP
        for tile in row:
            sheet.paste(tile, (left, _GAP + sum(heights[:number])))
            left += tile.width + 2 * _GAP
    return sheet


def _groups(pool: list[Record]) -> list[list[Record]]:
    """By what one label will cover: a person, or else a track. The rest are grouped by camera."""
    groups: dict[tuple[str | None, ...], list[Record]] = defaultdict(list)
    for each in pool:
        groups[(each.person,) if each.person else (each.track, each.camera)].append(each)
    return list(groups.values())


def _caption(group: list[Record]) -> str:
    person, track = group[0].person, group[0].track
    label = f"Person {person}" if person else f"Track {track.rpartition(':')[2]}" if track else "No label"
    cameras = ", ".join(sorted({record.camera for record in group if record.camera}))
    return f"{label} ({len(group):,}){f', camera {cameras}' if cameras else ''}"


def _strips(records: list[Record], groups: int) -> Iterator[Image.Image]:
    is_grouped = records[0].person or records[0].track
    crops = []
    for record in _evenly(records, MOST_IN_A_GROUP if is_grouped else max(MOST_IN_A_GROUP, _MOST_UNGROUPED // groups)):
        with suppress(UnreadableImageError):
            crops += [ImageOps.pad(decode_file(record.path), _CELL, color="white")] if record.path else []
    across = (_WIDTH - 2 * _GAP) // (_CELL[0] + 2)
    for start in range(0, len(crops), across):
        row = crops[start : start + across]
        strip = _captioned(_caption(records), max(3, len(row)) * (_CELL[0] + 2), _CELL[1])
        for place, crop in enumerate(row):
            strip.paste(crop, (place * (_CELL[0] + 2), _LINE))
        yield strip


def _captioned(text: str, width: int, height: int) -> Image.Image:
    tile = Image.new("RGB", (width, _LINE + height), "white")
    ImageDraw.Draw(tile).text((0, 0), " ".join(text.split())[:200], "black", ImageFont.load_default(14))
    return tile


def _wrapped(tiles: list[Image.Image]) -> list[list[Image.Image]]:
    rows: list[list[Image.Image]] = []
    for tile in tiles:
        if not rows or sum(each.width + 2 * _GAP for each in rows[-1]) + tile.width + _GAP > _WIDTH:
            rows.append([])
        rows[-1].append(tile)
    return rows


def _evenly(things: Sequence[T], most: int) -> list[T]:
    return [things[place] for place in np.linspace(0, len(things) - 1, min(most, len(things))).round().astype(int)]
