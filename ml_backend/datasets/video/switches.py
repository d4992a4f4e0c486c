"""Telling from the colours of clothes when a track has jumped to someone else.

A cut too many costs one more question. A cut too few puts two people under one answer, so doubt means a cut.
"""

from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from ml_backend.core.arrays import Floats

_BANDS, _LEVELS = 4, 6
_REMEMBERED = 3
# Distances between looks, from 0 to 1: after a crossing or a gap, and in plain view.
_MOST_CHANGE_IN_DOUBT, _MOST_CHANGE = 0.40, 0.50
# How much farther anyone else who was near must look.
_MARGIN = 1.25


@dataclass(frozen=True, slots=True)
class Sighting:
    frame: int
    edges: Floats
    confidence: float
    at_edge: bool  # of the frame, so perhaps only partly in it
    look: Floats | None  # None unless the person is seen clearly and alone


@dataclass
class Walk:
    """A track under way."""

    last_step: int
    sightings: list[Sighting] = field(default_factory=list)
    looks: list[Floats] = field(default_factory=list)  # the last few clear ones
    rivals: dict[int, list[Floats]] = field(default_factory=dict)  # the looks of those met since then
    is_in_doubt: bool = False

    def meet(self, others: dict[int, "Walk"], was_lost: bool) -> None:
        self.rivals = {track: other.looks for track, other in others.items() if other.looks} | self.rivals
        self.is_in_doubt |= was_lost or bool(others)

    def add(self, sighting: Sighting, step: int) -> None:
        self.sightings.append(sighting)
        self.last_step, self.is_in_doubt = step, sighting.look is None
        if sighting.look is not None:
            self.looks, self.rivals = [*self.looks, sighting.look][-_REMEMBERED:], {}

    def while_sure(self) -> list[Sighting]:
        """Up to the last clear sighting. The boxes after it could be anybody's."""
        clear = [place for place, each in enumerate(self.sightings) if each.look is not None]
        return self.sightings[: max(clear, default=-1) + 1]


def has_switched(walk: Walk, sighting: Sighting) -> bool:
    if sighting.look is None:
        return False
    if not walk.looks:
        return bool(walk.sightings)
    change = _distance(sighting.look, walk.looks)
    if any(_distance(sighting.look, looks) < _MARGIN * change for looks in walk.rivals.values()):
        return True
    return change > (_MOST_CHANGE_IN_DOUBT if walk.is_in_doubt else _MOST_CHANGE)


def look_of(frame: Image.Image, edges: Floats) -> Floats:
    """(bands, colours): the square root of a soft histogram for each band of the body, from shoulders to knees."""
    left, top, right, bottom = edges.tolist()
    width, height = right - left, bottom - top
    body = left + 0.25 * width, top + 0.15 * height, right - 0.25 * width, bottom - 0.15 * height
    patch = frame.transform((8, 8 * _BANDS), Image.Transform.EXTENT, body, Image.Resampling.BILINEAR)
    levels = np.asarray(patch, dtype=np.float32).reshape(_BANDS, -1, 3, 1) * ((_LEVELS - 1) / 255)
    red, green, blue = np.moveaxis((1 - np.abs(levels - np.arange(_LEVELS))).clip(0), 2, 0)
    counts = np.einsum("bpi,bpj,bpk->bijk", red, green, blue).reshape(_BANDS, -1)
    return np.asarray(np.sqrt(counts / counts.sum(axis=1, keepdims=True)), dtype=np.float32)


def _distance(look: Floats, others: list[Floats]) -> float:
    """Hellinger's, to the nearest of the others."""
    return min(float(np.sqrt(max(0, 1 - (look * other).sum(axis=1).mean()))) for other in others)
