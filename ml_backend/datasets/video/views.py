"""Choosing a few clear and different views of each detected track."""

import numpy as np

from ml_backend.datasets.boxes import Box
from ml_backend.datasets.dataset import Reading, Trail
from ml_backend.datasets.frames import frame_files
from ml_backend.datasets.video.detections import Detections
from ml_backend.datasets.video.switches import Sighting
from ml_backend.datasets.video.tracking import follow

MOST_VIEWS = 6
_LEAST_VIEWS = 2
_LEAST_HEIGHT = 32
# A video's stated length is an estimate.
_MOSTLY = 0.95


def views_and_trails(detections: Detections, camera: str, reading: Reading) -> tuple[list[Box], dict[str, Trail]]:
    footage, views, trails, brief = detections.search.footage, list[Box](), dict[str, Trail](), 0
    files = frame_files(footage.path) if footage.path.is_dir() else None
    for track in follow(detections, reading.skip):
        clear = [each for each in track.sightings if _is_clear(each)]
        if len(clear) < (1 if track.is_still else _LEAST_VIEWS):
            brief += bool(clear)
            continue
        name = f"{footage.path.name}:{detections.folder.name}:{len(trails) + 1}"
        trails[name] = Trail(str(footage.path), np.array(list(map(_row, track.sightings)), np.int32), footage.stride)
        for view in _spread_out(clear):
            left, top, right, bottom = view.edges.tolist()
            picture = files[view.frame - 1] if files else footage.path
            views.append(Box(picture, (left, top, right, bottom), frame=view.frame, camera=camera, track=name))
        reading.progress(*footage.step("Tracking", clear[-1].frame))
    reading.progress(*footage.step("Tracking"))
    if not files and (last := detections.last_frame()) + footage.stride < _MOSTLY * footage.length:
        reading.skip(
            f"frames {last + 1:,} to {footage.length:,} of {footage.path}", "the video is damaged or cut short"
        )
    if brief:
        reading.skip(f"{brief:,} tracks in {footage.path}", "they were seen clearly only once")
    return views, trails


def _is_clear(sighting: Sighting) -> bool:
    return sighting.look is not None and sighting.edges[3] - sighting.edges[1] >= _LEAST_HEIGHT


def _spread_out(clear: list[Sighting]) -> list[Sighting]:
    """The best of each stretch of the track: the surest and tallest. Half a person is the last resort."""
    whole = [each for each in clear if not each.at_edge] or clear
    stretches = np.array_split(np.arange(len(whole)), min(len(whole), MOST_VIEWS))
    return [
        max((whole[place] for place in stretch), key=lambda each: each.confidence**4 * (each.edges[3] - each.edges[1]))
        for stretch in stretches
    ]


def _row(sighting: Sighting) -> tuple[int, ...]:
    left, top, right, bottom = map(round, sighting.edges.tolist())
    return sighting.frame, left, top, right - left, bottom - top
