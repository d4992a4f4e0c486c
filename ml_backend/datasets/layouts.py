"""Telling which layout a path has, and reading it. Where two readings are possible, it asks."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ml_backend.datasets.archives import unpack
from ml_backend.datasets.dataset import MODEL_LABELLED, Dataset, Options, Reading, Record
from ml_backend.datasets.format import Candidate, Evidence
from ml_backend.datasets.frames import is_video
from ml_backend.datasets.images import SUFFIXES, UNREAD_SUFFIXES, size_of
from ml_backend.datasets.registry import FORMATS
from ml_backend.datasets.spelling import tidied
from ml_backend.datasets.survey import Survey
from ml_backend.datasets.video.detections import Detections
from ml_backend.errors import ReidError
from ml_backend.progress import Progress, unwatched


@contextmanager
def reading_with(
    options: Options, progress: Progress = unwatched, detect: Callable[[Path, Options], Detections] | None = None
) -> Iterator[Reading]:
    """Crops that are cut or unpacked lie in a scratch folder until this ends."""
    with tempfile.TemporaryDirectory(prefix="reid-") as scratch:
        yield Reading(options, Path(scratch).resolve(), progress, detect)


def read_dataset(path: Path, reading: Reading) -> Dataset:
    if not os.path.lexists(path):
        raise ReidError(f"{path} does not exist. Give a folder, a video, a zip, a manifest or a file of boxes.")
    if not path.exists():
        raise ReidError(f"{path} is a link that loops, or that leads to nothing.")
    path = path.resolve()
    dataset = _read_archive(path, reading) if path.suffix.lower() == ".zip" and path.is_file() else _read(path, reading)
    if not dataset.pool:
        raise ReidError(f"{path} holds no crops to label. {_why_empty(dataset, reading)}")
    if reading.options.split and not dataset.root.endswith(".mat"):
        raise ReidError(f"--split is for CUHK03's .mat file, and {path} is {dataset.layout}.")

    def tidy(record: Record) -> Record:
        person, camera = (name and tidied(name) for name in (record.person, record.camera))
        return (
            record
            if (person, camera) == (record.person, record.camera)
            else replace(record, person=person, camera=camera)
        )

    def finished(record: Record) -> Record:
        is_hidden = reading.options.hide_labels or (
            record.path is not None and record.path.stem.endswith(MODEL_LABELLED)
        )
        return replace(
            record, person=None if is_hidden else record.person, camera=record.camera or reading.options.camera
        )

    pool, query, gallery = (list(map(tidy, part)) for part in (dataset.pool, dataset.query, dataset.gallery))
    return replace(dataset, pool=list(map(finished, pool)), query=query, gallery=gallery)


def _why_empty(dataset: Dataset, reading: Reading) -> str:
    if dataset.query or dataset.gallery:
        return "It has only query and gallery crops, which are kept for scoring."
    reasons = " ".join(f"Skipped {what}: {why}." for what, why in reading.skipped[:3])
    return reasons or f"Looked for videos, and for {', '.join(sorted(SUFFIXES))}."


def _read_archive(archive: Path, reading: Reading) -> Dataset:
    folder = reading.scratch / "zip" / archive.stem
    allowed = [folder, *([reading.options.images.resolve()] if reading.options.images else [])]

    def inside(text: str) -> str:
        return text.replace(str(folder), f"{archive}!")

    def traced(record: Record) -> Record:
        if not any(record.source.startswith((f"{each}/", f"{each}#")) for each in allowed):
            raise ReidError(
                f"{archive} lists {record.source}, which is outside it. Unpack it yourself if you trust it."
            )
        place = record.place and replace(record.place, footage=inside(record.place.footage))
        return replace(record, origin=inside(record.source), place=place, track=record.track and inside(record.track))

    folder.mkdir(parents=True)
    unpack(archive, folder, reading)
    try:
        dataset = _read(folder, reading)
    except ReidError as error:
        raise ReidError(inside(str(error))) from None
    reading.skipped[:] = [(inside(what), inside(why)) for what, why in reading.skipped]
    reading.guesses[:] = map(inside, reading.guesses)
    pool, query, gallery = (list(map(traced, part)) for part in (dataset.pool, dataset.query, dataset.gallery))
    trails = {track: replace(trail, sequence=inside(trail.sequence)) for track, trail in dataset.trails.items()}
    return replace(dataset, root=inside(dataset.root), pool=pool, query=query, gallery=gallery, trails=trails)


def _read(path: Path, reading: Reading) -> Dataset:
    survey = Survey(path, replace(reading.options, format=_wanted(reading.options)), reading.skip)
    wanted = survey.options.format
    found = [(name, each) for name in ([wanted] if wanted else FORMATS) for each in FORMATS[name].find(survey)]
    if not found:
        raise ReidError(f"{path} is not laid out as {wanted or 'any dataset'}. docs/importing.md shows each layout.")
    dataset = _choose(survey, found).read(reading)
    _note_passed_over(survey, dataset, reading)
    return dataset


def _note_passed_over(survey: Survey, dataset: Dataset, reading: Reading) -> None:
    seen = {record.place.footage for record in dataset.pool if record.place} | {what for what, _ in reading.skipped}
    for path in survey.others:
        if path.suffix.lower() in UNREAD_SUFFIXES:
            reading.skip(path, f"{path.suffix.lower()} files are not read, so convert it to JPEG or PNG")
        elif not path.suffix and size_of(path):
            reading.skip(path, "it is a picture without an extension, so give it one")
        elif is_video(path) and str(path) not in seen and path != survey.path:
            reading.skip(path, "nothing was cut from this video; to detect people in it, import it by itself")


def _wanted(options: Options) -> str | None:
    if options.format and options.format not in FORMATS:
        raise ReidError(f"There is no format called {options.format}. Choose from {', '.join(FORMATS)}.")
    if options.pattern and options.format not in (None, "plain"):
        raise ReidError(f"--pattern is for a plain folder, not for --format {options.format}.")
    return "mot" if options.tracks else "plain" if options.pattern else options.format


def _choose(survey: Survey, found: list[tuple[str, Candidate]]) -> Candidate:
    if survey.options.hide_labels and not survey.options.format:
        # Without the labels, the next reading gives the same pool.
        found = [(name, each) for name, each in found if not (each.doubt and each.evidence is Evidence.FOLDERS)]
    found = sorted(found, key=lambda pair: -pair[1].evidence)
    best = found[0][1]
    rivals = [(name, each) for name, each in found if each.evidence == best.evidence]
    if len(dict(rivals)) < len(rivals):
        places = " and ".join(str(each.place) for _, each in rivals)
        raise ReidError(f"{survey.path} holds several datasets: {places}. Give one.")
    if len(rivals) == 1 and (survey.options.format or not best.doubt):
        return best
    readings = (
        f"{each.meaning or each.place.name} with --format {name}" for name, each in found[: max(2, len(rivals))]
    )
    why = f" ({best.doubt})" if best.doubt else ""
    raise ReidError(f"{survey.path} can be read in more than one way{why}: {', or '.join(readings)}. Say which.")
