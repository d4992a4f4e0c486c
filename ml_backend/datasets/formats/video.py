"""Raw footage: a video, or a folder of videos or frames, in which people are detected and tracked."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ml_backend.datasets.cutting import Cutter, together_in
from ml_backend.datasets.dataset import Dataset, Reading, Record, Trail
from ml_backend.datasets.format import Candidate, Evidence, Format
from ml_backend.datasets.formats.mot import sequence_name, without_repeats
from ml_backend.datasets.frames import UnreadableVideoError, are_frames, are_scenes, is_video
from ml_backend.datasets.pictures import BOX_FOLDERS, IMAGE_FOLDERS
from ml_backend.datasets.survey import Survey
from ml_backend.errors import ReidError

_MEANING = "whole frames in which to detect people"
_BOX_SUFFIXES = (".json", ".jsonl", ".ndjson", ".odgt", ".xml", ".txt", ".csv", ".tsv", ".mat", ".xlsx", ".tfrecord")
_NOTES = re.compile(r"readme|licen[cs]e|notes?\b", re.IGNORECASE)
_CAMERA = re.compile(r"(c|cam|camera|ch|channel)[\W_]*\d+|cam(era)?[\W_].+", re.IGNORECASE)
_THUMBNAILS_A_VIDEO = 2


def find(survey: Survey) -> Iterator[Candidate]:
    videos, folders = list(filter(is_video, survey.others)), survey.image_folders
    if videos and len(survey.images) <= _THUMBNAILS_A_VIDEO * len(videos):
        yield Candidate(survey.path, partial(_read, survey, videos), Evidence.CONTENT, "videos")
    elif survey.asks_for("video") and survey.path.is_dir():
        frames = [folder for folder, own in folders.items() if not videos or are_frames(own)]
        yield Candidate(survey.path, partial(_read, survey, videos + frames))
    elif survey.path.is_dir() and are_scenes(survey.images):
        yield Candidate(
            survey.path, partial(_read, survey, [*videos, *folders]), Evidence.FRAMES, _MEANING, _doubt(survey)
        )


def _doubt(survey: Survey) -> str | None:
    for images in (survey.path, survey.path.parent):
        beside = images.parent.iterdir() if images.name.lower() in IMAGE_FOLDERS else ()
        if boxes := [each for each in beside if each.name.lower() in BOX_FOLDERS]:
            return f"{boxes[0]} may hold its boxes, which are read if you give {images.parent}"
    if unread := [
        each for each in survey.others if each.suffix.lower() in _BOX_SUFFIXES and not _NOTES.match(each.name)
    ]:
        return f"{unread[0].name} may hold boxes, in a format that is not read"
    return None if all(map(are_frames, survey.image_folders.values())) else "the images look like whole pictures"


def _read(survey: Survey, footage: list[Path], reading: Reading) -> Dataset:
    if reading.detect is None:
        raise ReidError(f"{survey.path} is raw footage, which has no labels to score against.")
    if all(map(is_video, footage)) and survey.images:
        reading.skip(f"{len(survey.images):,} images in {survey.path}", "they lie among videos")
    if not (survey.options.format or all(map(is_video, footage))):
        reading.guess("The images are whole frames, in which people are detected. For crops, give --format plain.")
    records: list[Record] = []
    trails: dict[str, Trail] = {}
    for path in without_repeats(footage, reading):
        try:
            detections = reading.detect(path, reading.options)
        except UnreadableVideoError:
            if path == survey.path:
                raise
            reading.skip(path, "it cannot be opened as a video")
            continue
        # The tracker is part of the video extra, whose absence `detect` has reported by now.
        from ml_backend.datasets.video.views import views_and_trails

        views, own = views_and_trails(detections, reading.options.camera or _camera(path, survey, reading), reading)
        if not views:
            reading.skip(path, f"no {detections.search.label} was seen clearly in it")
        records += Cutter(reading).cut(views, path)
        trails |= own
    return Dataset(
        "footage, with detected tracks", str(survey.path), records, together=together_in(trails), trails=trails
    )


def _camera(path: Path, survey: Survey, reading: Reading) -> str:
    """A recorder has a folder for each camera, and names its files by their time."""
    is_timed = not re.search(r"[^\W\d_]{2}", path.stem) and path.parent != survey.path
    by_folder = is_video(path) and path != survey.path and bool(is_timed or _CAMERA.fullmatch(path.parent.name))
    if path != survey.path:
        what = "folder" if by_folder or path.is_dir() else "video"
        reading.guess(f"Each {what} is a camera, of its own name. For one camera, give --camera.")
    return path.parent.name if by_folder else sequence_name(path)


FORMATS = [Format("video", find)]
