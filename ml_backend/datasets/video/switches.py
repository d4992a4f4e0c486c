"""Telling from movement and the colours of clothes when a track has jumped to someone else.

A cut too many costs one more question. A cut too few puts two people under one answer, so doubt means a cut.
"""

from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from ml_backend.core.arrays import Floats

_BANDS, _LEVELS = 4, 6
_REMEMBERED = 3
# Between two looks, from 0 to 1.
_MOST_CHANGE = 0.38
# From where a steady walk would have led, in body heights.
_MOST_SWERVE = 0.45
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

    sightings: list[Sighting] = field(default_factory=list)
    looks: list[Floats] = field(default_factory=list)  # the last few clear ones
    rivals: dict[int, list[Floats]] = field(default_factory=dict)  # the looks of those met since then

    def meet(self, others: dict[int, "Walk"]) -> None:
        self.rivals = {track: other.looks for track, other in others.items() if other.looks} | self.rivals

    def add(self, sighting: Sighting) -> None:
        self.sightings.append(sighting)
        if sighting.look is not None:
            self.looks, self.rivals = [*self.looks, sighting.look][-_REMEMBERED:], {}

    def expected(self, frame: int) -> Floats:
        """Its box, if it goes on as it went."""
        before, last = self.sightings[-2:][0], self.sightings[-1]
        speed = (_centre(last.edges) - _centre(before.edges)) / max(1, last.frame - before.frame)
        return last.edges + np.tile(speed * (frame - last.frame), 2)

    def while_sure(self) -> list[Sighting]:
        """Up to the last clear sighting. The boxes after it could be anybody's."""
        clear = [place for place, each in enumerate(self.sightings) if each.look is not None]
        return self.sightings[: max(clear, default=-1) + 1]


def has_switched(walk: Walk, sighting: Sighting) -> bool:
    if len(walk.sightings) > 1:
        swerve = np.linalg.norm(_centre(walk.expected(sighting.frame)) - _centre(sighting.edges))
        if swerve > _MOST_SWERVE * (sighting.edges[3] - sighting.edges[1]):
            return True
    if sighting.look is None:
        return False
    if not walk.looks:
        return bool(walk.sightings)
    change = _distance(sighting.look, walk.looks)
    return change > _MOST_CHANGE or any(
        _distance(sighting.look, own) < _MARGIN * change for own in walk.rivals.values()
    )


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


def _centre(edges: Floats) -> Floats:
    return (edges[:2] + edges[2:]) / 2


def _distance(look: Floats, others: list[Floats]) -> float:
    """Hellinger's, to the nearest of the others."""
    return min(float(np.sqrt(max(0, 1 - (look * other).sum(axis=1).mean()))) for other in others)
