"""Tracks in MOT's format, with the identities that people settled as their ids."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from ml_backend.core.arrays import Ints
from ml_backend.datasets.dataset import Trail
from ml_backend.datasets.frames import is_video
from ml_backend.datasets.items import Item, Layout
from ml_backend.errors import ReidError

# A track that nobody has labelled is no identity, so its id lies above any identity's.
FIRST_UNLABELLED = 1_000_001


def lay_out(items: list[Item], _folder: Path) -> Layout:
    tracks: dict[int, list[Item]] = defaultdict(list)
    for item in items:
        if item.place and item.place.frame is not None:
            tracks[item.track].append(item)
    if not tracks:
        raise ReidError("No crop here was cut from a video or from frames, so there are no tracks to write.")
    sequences: dict[str, dict[tuple[int, int], str]] = defaultdict(dict)
    for track, own in sorted(tracks.items(), key=lambda each: each[1][0].confidence is not None):
        trail = own[0].trail or _trail_of_crops(own)
        lines = sequences[trail.sequence]
        for item, (frame, left, top, width, height) in _nearest_crops(own, _every_frame(trail)):
            # Loaders refuse an id that occurs twice in a frame.
            if item.identity is None or (frame, item.identity) in lines:
                number, weight = FIRST_UNLABELLED + track, 0.0
            else:
                number, weight = item.identity, 1 if item.confidence is None else min(item.confidence, 0.999)
            lines[frame, number] = f"{frame},{number},{left + 1},{top + 1},{width},{height},{weight:g},1,1\n"
    texts: dict[str, str] = {}
    for name, sequence in _folder_names(sorted(sequences)).items():
        lines = sequences[sequence]
        texts[f"{name}/gt/gt.txt"] = "".join(lines[key] for key in sorted(lines))
        texts[f"{name}/footage.txt"] = f"{sequence}\n"
    return Layout([f"crops/{item.crop:06}{item.mark}.png" for item in items], texts)


def _trail_of_crops(own: list[Item]) -> Trail:
    places = [item.place for item in own if item.place]
    footage = Path(places[0].footage)
    rows = sorted((place.frame or 0, *place.box) for place in places)
    return Trail(str(footage if is_video(footage) else footage.parent), np.array(rows))


def _every_frame(trail: Trail) -> Ints:
    """Between two frames that were looked at one after the other, the box moves in a straight line."""
    seen = trail.boxes[:, 0]
    between = [np.arange(one, other) for one, other in pairwise(seen) if other - one <= trail.stride]
    frames = np.unique(np.concatenate([seen, *between]))
    return np.column_stack([np.interp(frames, seen, column) for column in trail.boxes.T]).round().astype(np.int64)


def _nearest_crops(own: list[Item], boxes: Ints) -> Iterator[tuple[Item, list[int]]]:
    """A correction may have moved some of a track's crops, so each box follows the crop that is nearest in time."""
    frames = np.array([item.place.frame for item in own if item.place])
    return ((own[int(np.abs(frames - box[0]).argmin())], box) for box in boxes.tolist())


def _folder_names(sequences: list[str]) -> dict[str, str]:
    names: dict[str, str] = {}
    for sequence in sequences:
        path = Path(sequence)
        plain = path.stem if is_video(path) else path.parent.name if path.name == "img1" else path.name
        name = plain = re.sub(r"[^\w.-]+", "_", plain).strip("._")[:100] or "sequence"
        while name.casefold() in ("crops", "provenance.csv", "data_card.md", *map(str.casefold, names)):
            name = f"{plain}-{len(names) + 1}" if name == plain else f"{name}_"
        names[name] = sequence
    return names
