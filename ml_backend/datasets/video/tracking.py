"""Following people from one searched frame to the next. Only the tracks that are under way are held in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image
from supervision import Detections as Boxes
from trackers import CBIoUTracker

from ml_backend.core.arrays import Floats
from ml_backend.datasets.video.detections import Detections
from ml_backend.datasets.video.switches import Sighting, Walk, has_switched, look_of

# Below it, a box can carry a track on, but does not start one and is no view of it.
_CONFIDENT = 0.7
_LOST_SECONDS = 1.5
# Someone who sits all day would otherwise fill the memory.
_MOST_SIGHTINGS = 1000
# The share of a box that another covers.
_CROWDED, _PART_OF_ANOTHER = 0.2, 0.85
# The mean change of a coarse frame, out of 255, that marks a cut in the film or an unrelated photograph.
_NEW_SHOT = 25


@dataclass(frozen=True)
class Track:
    sightings: list[Sighting]
    is_still: bool = False  # its shot has only one frame


def follow(detections: Detections, skip: Callable[[Path, str], None]) -> Iterator[Track]:
    """Each track as it ends. One that probably jumped to someone else ends there."""
    footage = detections.search.footage
    searched, shot, before = iter(detections), None, None
    for number, frame in footage.frames(count(1, footage.stride), skip):
        boxes = next((own for each, own in searched if each == number), np.empty((0, 5), np.float32))
        coarse = np.asarray(frame.resize((32, 18), Image.Resampling.BOX), dtype=np.int16)
        if shot is None or before is None or np.abs(coarse - before).mean() > _NEW_SHOT:
            yield from shot.end() if shot else ()
            shot = _Shot(footage.rate, footage.stride)
        before = coarse
        yield from shot.step(number, frame, boxes)
    yield from shot.end() if shot else ()


class _Shot:
    def __init__(self, rate: float, stride: int) -> None:
        # Buffered boxes still overlap when someone has walked their own width between two looks.
        self._tracker = CBIoUTracker(
            frame_rate=rate / stride,
            lost_track_buffer=round(30 * _LOST_SECONDS),
            track_activation_threshold=_CONFIDENT,
            high_conf_det_threshold=_CONFIDENT,
            minimum_consecutive_frames=1,
            buffer_ratio_first=1.0,
            buffer_ratio_second=1.0,
            minimum_iou_threshold_first_assoc=0.15,
            minimum_iou_threshold_unconfirmed_assoc=0.15,
        )
        self._stride, self._patience = stride, rate * _LOST_SECONDS + 2 * stride
        self._walks: dict[int, Walk] = {}
        self._steps = 0

    def step(self, number: int, frame: Image.Image, boxes: Floats) -> Iterator[Track]:
        self._steps += 1
        boxes = _whole_people(boxes)
        found = self._tracker.update(Boxes(xyxy=boxes[:, :4], confidence=boxes[:, 4]))
        ids = [] if found.tracker_id is None else found.tracker_id.tolist()
        confidences = np.ones(len(ids)) if found.confidence is None else found.confidence
        # Someone who has just gone missing is probably inside another's box.
        missing = {
            track: walk.expected(number)
            for track, walk in self._walks.items()
            if track not in ids and number - walk.sightings[-1].frame == self._stride
        }
        edges = np.array([*found.xyxy, *missing.values()], dtype=np.float32).reshape(-1, 4)
        covered, everyone = _covered(edges), [*ids, *missing]
        for place, track in enumerate(ids):
            if track >= 0:
                is_clear = confidences[place] >= _CONFIDENT and covered[place].max() < _CROWDED
                look = look_of(frame, edges[place]) if is_clear else None
                at_edge = bool((edges[place, :2] < 2).any() or (edges[place, 2:] > np.array(frame.size) - 2).any())
                near = [everyone[other] for other in np.flatnonzero(covered[place] > 0)]
                yield from self._extend(track, Sighting(number, edges[place], confidences[place], at_edge, look), near)
        for track in [each for each, walk in self._walks.items() if number - walk.sightings[-1].frame > self._patience]:
            yield Track(self._walks.pop(track).while_sure())

    def _extend(self, track: int, sighting: Sighting, near: list[int]) -> Iterator[Track]:
        walk = self._walks.setdefault(track, Walk())
        # Whoever was lost may have been hidden by anyone, or have left as another came.
        was_lost = walk.sightings and sighting.frame - walk.sightings[-1].frame > self._stride
        walk.meet({other: own for other, own in self._walks.items() if other != track and (was_lost or other in near)})
        if has_switched(walk, sighting) or len(walk.sightings) >= _MOST_SIGHTINGS:
            yield Track(walk.while_sure())
            walk = self._walks[track] = Walk()
        walk.add(sighting)

    def end(self) -> Iterator[Track]:
        return (Track(walk.while_sure(), is_still=self._steps == 1) for walk in self._walks.values())


def _covered(edges: Floats) -> Floats:
    """(boxes, boxes): the share of each row's box that each other box covers."""
    sides = np.minimum(edges[:, None, 2:], edges[None, :, 2:]) - np.maximum(edges[:, None, :2], edges[None, :, :2])
    shared = sides.clip(0).prod(axis=2)
    return np.asarray(shared * (1 - np.eye(len(edges))) / shared.diagonal().clip(1)[:, None])


def _whole_people(boxes: Floats) -> Floats:
    """Without the doubtful boxes around half a person, or around two."""
    covered, confidence = _covered(boxes[:, :4]), boxes[:, 4]
    nested = (covered > _PART_OF_ANOTHER) | (covered.T > _PART_OF_ANOTHER)
    is_doubtful = (nested & (confidence[None, :] > confidence[:, None])).any(axis=1) & (confidence < 0.9)
    return np.asarray(boxes[~is_doubtful & (boxes[:, 2:4] - boxes[:, :2] >= 1).all(axis=1)])
