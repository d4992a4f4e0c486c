"""Telling which layout a path has, and reading it. Where two readings are possible, it asks."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ml_backend.datasets.archives import unpack
from ml_backend.datasets.dataset import MODEL_LABELLED, Dataset, Format, Options, Reading, Record
from ml_backend.datasets.formats import cuhk03, folders, manifest, market1501, mot, msmt17, plain
from ml_backend.datasets.frames import VIDEO_SUFFIXES
from ml_backend.datasets.images import SUFFIXES, WORKSPACE_MARKER, image_files
from ml_backend.errors import ReidError
from ml_backend.progress import Progress, unwatched

# An export's list of where each crop came from. It is no second dataset.
PROVENANCE = "provenance.csv"


@dataclass(frozen=True)
class Candidate:
    format: Format
    place: Path
    read: Callable[[Reading], Dataset]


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
    options = reading.options
    if options.tracks:
        frames = path / "img1" if (path / "img1").is_dir() else path
        name = path.parent.name if path.name == "img1" else path.name if path.is_dir() else path.stem
        return mot.read(path, [mot.Sequence(name, frames, options.tracks)], reading)
    wanted = options.format or (Format.PLAIN if options.pattern else None)
    if options.pattern and wanted is not Format.PLAIN:
        raise ReidError(f"--pattern is for a plain folder, not for --format {wanted}.")
    if path.is_dir() and wanted in (Format.PLAIN, Format.FOLDERS):
        return _read_images(path, wanted, reading)
    candidates = [each for each in _candidates(path, wanted) if wanted in (None, each.format)]
    if len(candidates) > 1:
        if len({each.format for each in candidates}) < len(candidates):
            raise ReidError(
                f"{path} holds several datasets: {' and '.join(str(c.place) for c in candidates)}. Give one."
            )
        raise _two_readings(path, [f"{each.place.name} with --format {each.format}" for each in candidates])
    if candidates:
        return candidates[0].read(reading)
    if path.is_dir() and wanted in (None, Format.MARKET1501):
        return _read_images(path, wanted, reading)
    if path.suffix.lower() in VIDEO_SUFFIXES:
        raise ReidError(f"A video needs its tracks in MOT's format. Give them as --tracks, beside {path}.")
    raise ReidError(f"{path} is not laid out as {wanted or 'any dataset'}. docs/importing.md shows each layout.")


def _candidates(path: Path, wanted: Format | None) -> Iterator[Candidate]:
    """The layouts that a marker gives away. Archives unpack into folders of their own, so it may lie deeper."""
    places = list(_folders_near(path)) if path.is_dir() else []
    variants = {"detected": Format.CUHK03_DETECTED, "labeled": Format.CUHK03_LABELED}
    for mat in [path] if path.suffix.lower() == ".mat" else [place / cuhk03.MARKER for place in places]:
        if mat.is_file():
            yield from (Candidate(form, mat, partial(cuhk03.read, mat, boxes)) for boxes, form in variants.items())
    for place in places:
        if (place / market1501.TRAIN).is_dir():
            form = Format.MARKET1501 if wanted is Format.MARKET1501 else variants.get(place.name, Format.MARKET1501)
            yield Candidate(form, place, partial(market1501.read, place))
        if (place / msmt17.MARKER).is_file():
            yield Candidate(Format.MSMT17, place, partial(msmt17.read, place))
    if sequences := list(filter(None, map(mot.sequence_in, places))) if wanted in (None, Format.MOT) else []:
        yield Candidate(Format.MOT, path, partial(mot.read, path, sequences))
    if path.is_file() and (wanted is Format.CSV or path.suffix.lower() in manifest.SUFFIXES):
        yield Candidate(Format.CSV, path, partial(manifest.read, path))
    for table in sorted(_unwrapped(path).glob("[!.]*")) if path.is_dir() else []:
        if table.suffix.lower() in manifest.SUFFIXES and table.name != PROVENANCE and manifest.is_manifest(table):
            yield Candidate(Format.CSV, table, partial(manifest.read, table))


def _read_images(folder: Path, wanted: Format | None, reading: Reading) -> Dataset:
    root, paths = _unwrapped(folder), image_files(folder)
    if wanted is Format.PLAIN:
        return plain.read(folder, paths, reading)
    subfolders = len(folders.by_folder(root, paths).keys() - {""})
    if wanted is Format.FOLDERS or (wanted is None and folders.has_splits(root, paths)):
        return folders.read(root, paths, reading)
    has_names = market1501.names_fit(paths)
    if wanted is None and subfolders > 1:
        if (doubt := folders.doubt(root, paths)) is None:
            return folders.read(root, paths, reading)
        # Without the labels, both readings give the same pool.
        if not reading.options.hide_labels:
            other = (
                "people from the file names with --format market1501"
                if has_names
                else "unlabelled crops with --format plain"
            )
            raise _two_readings(folder, ["a folder for each person with --format folders", other], f" ({doubt})")
    return market1501.read_names(folder, paths, reading) if has_names or wanted else plain.read(folder, paths, reading)


def _two_readings(path: Path, readings: list[str], why: str = "") -> ReidError:
    return ReidError(f"{path} can be read in more than one way{why}: {', or '.join(readings)}. Say which.")


def _subfolders(folder: Path) -> list[Path]:
    with os.scandir(folder) as entries:
        found = (
            Path(entry.path) for entry in entries if entry.is_dir() and not entry.name.startswith((".", "__MACOSX"))
        )
        return sorted(path for path in found if not (path / WORKSPACE_MARKER).exists())


def _folders_near(folder: Path, depth: int = 3) -> Iterator[Path]:
    yield folder
    for subfolder in _subfolders(folder) if depth else []:
        yield from _folders_near(subfolder, depth - 1)


def _unwrapped(folder: Path) -> Path:
    """Past folders that hold only another, as an unpacked archive does. One person's folder is no wrapper."""
    while len(inner := _subfolders(folder)) == 1 and not any(map(_is_content, folder.iterdir())):
        if not (_subfolders(inner[0]) or any(path.suffix.lower() in manifest.SUFFIXES for path in inner[0].iterdir())):
            break
        folder = inner[0]
    return folder


def _is_content(path: Path) -> bool:
    return path.suffix.lower() in (*SUFFIXES, *manifest.SUFFIXES) and not path.name.startswith(".")
