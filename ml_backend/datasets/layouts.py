"""Telling which layout a path has, and reading it. Where two readings are possible, it asks."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ml_backend.datasets.archives import unpack
from ml_backend.datasets.dataset import MODEL_LABELLED, Dataset, Options, Reading, Record
from ml_backend.datasets.format import Candidate
from ml_backend.datasets.frames import VIDEO_SUFFIXES
from ml_backend.datasets.images import SUFFIXES
from ml_backend.datasets.registry import FORMATS
from ml_backend.datasets.survey import Survey
from ml_backend.errors import ReidError
from ml_backend.progress import Progress, unwatched


@contextmanager
def reading_with(options: Options, progress: Progress = unwatched) -> Iterator[Reading]:
    """Crops that are cut or unpacked lie in a scratch folder until this ends."""
    with tempfile.TemporaryDirectory(prefix="reid-") as scratch:
        yield Reading(options, Path(scratch).resolve(), progress)


def read_dataset(path: Path, reading: Reading) -> Dataset:
    if not path.exists():
        raise ReidError(f"{path} does not exist. Give a folder, a zip or a CSV manifest.")
    path = path.resolve()
    dataset = _read_archive(path, reading) if path.suffix.lower() == ".zip" and path.is_file() else _read(path, reading)
    if not dataset.pool:
        why = (
            "Skipped {}: {}.".format(*reading.skipped[0])
            if reading.skipped
            else f"Looked for {', '.join(sorted(SUFFIXES))}."
        )
        raise ReidError(f"{path} holds no crops to label. {why}")
    if reading.options.split and not dataset.root.endswith(".mat"):
        raise ReidError(f"--split is for CUHK03's .mat file, and {path} is {dataset.layout}.")

    def finished(record: Record) -> Record:
        is_hidden = reading.options.hide_labels or (
            record.path is not None and record.path.stem.endswith(MODEL_LABELLED)
        )
        return replace(
            record, person=None if is_hidden else record.person, camera=record.camera or reading.options.camera
        )

    return replace(dataset, pool=list(map(finished, dataset.pool)))


def _read_archive(archive: Path, reading: Reading) -> Dataset:
    folder = reading.scratch / "zip" / archive.stem
    folder.parent.mkdir()

    def inside(text: str) -> str:
        return text.replace(str(folder), f"{archive}!")

    def traced(records: list[Record]) -> list[Record]:
        if outside := next((r for r in records if r.path and not r.path.is_relative_to(reading.scratch)), None):
            raise ReidError(f"{archive} lists {outside.path}, which is outside it. Unpack it yourself if you trust it.")
        return [replace(record, origin=inside(record.source)) for record in records]

    folder.mkdir()
    unpack(archive, folder, reading)
    try:
        dataset = _read(folder, reading)
    except ReidError as error:
        raise ReidError(inside(str(error))) from None
    reading.skipped[:] = [(inside(what), why) for what, why in reading.skipped]
    pool, query, gallery = map(traced, (dataset.pool, dataset.query, dataset.gallery))
    return replace(dataset, root=inside(dataset.root), pool=pool, query=query, gallery=gallery)


def _read(path: Path, reading: Reading) -> Dataset:
    survey = Survey(path, replace(reading.options, format=_wanted(reading.options)))
    wanted = survey.options.format
    found = [(name, each) for name in ([wanted] if wanted else FORMATS) for each in FORMATS[name].find(survey)]
    if not found and path.suffix.lower() in VIDEO_SUFFIXES:
        raise ReidError(f"A video needs its tracks in MOT's format. Give them as --tracks, beside {path}.")
    if not found:
        raise ReidError(f"{path} is not laid out as {wanted or 'any dataset'}. docs/importing.md shows each layout.")
    return _choose(survey, found).read(reading)


def _wanted(options: Options) -> str | None:
    if options.format and options.format not in FORMATS:
        raise ReidError(f"There is no format called {options.format}. Choose from {', '.join(FORMATS)}.")
    if options.pattern and options.format not in (None, "plain"):
        raise ReidError(f"--pattern is for a plain folder, not for --format {options.format}.")
    return "mot" if options.tracks else "plain" if options.pattern else options.format


def _choose(survey: Survey, found: list[tuple[str, Candidate]]) -> Candidate:
    if survey.options.hide_labels and not survey.options.format:
        # Without the labels, the next reading gives the same pool.
        found = [(name, each) for name, each in found if not each.doubt]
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
