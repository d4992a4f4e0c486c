"""Writing a workspace's labels as a dataset. It appears whole, or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ml_backend.core.arrays import NO_CAMERA, NOBODY
from ml_backend.core.loop import Loop
from ml_backend.core.retrieval.guesses import guess_identities
from ml_backend.curation.data_card import CARD, data_card, provenance
from ml_backend.datasets.format import Writer
from ml_backend.datasets.formats import manifest
from ml_backend.datasets.images import decode
from ml_backend.datasets.items import Item, Layout
from ml_backend.datasets.registry import WRITERS
from ml_backend.datasets.splitting import split_items
from ml_backend.datasets.tables import to_csv
from ml_backend.errors import ReidError
from ml_backend.labelling.session import Session
from ml_backend.progress import Progress
from ml_backend.workspace.scratch import scratch_in
from ml_backend.workspace.workspace import Workspace

# Lists the entries that an export put in its folder.
_WRITTEN = ".reid-export"
_COLUMNS = ("source", "identity", "camera", "name", "split", "provenance", "confidence", "image")
_PLACE_COLUMNS = ("footage", "frame", "left", "top", "width", "height")


@dataclass(frozen=True)
class ExportOptions:
    format: str = "csv"
    split: bool | None = None  # by default, for the layouts whose loaders need one
    test_share: float = 0.3
    seed: int = 0
    model_labels: float | None = None  # the least confidence
    overwrite: bool = False


@dataclass(frozen=True)
class Exported:
    crops: int
    labelled: int  # by people or imports
    model_labelled: int
    identities: int


def export_dataset(session: Session, folder: Path, options: ExportOptions, progress: Progress) -> Exported:
    if (writer := WRITERS.get(options.format)) is None:
        raise ReidError(f"There is no format called {options.format}. Choose from {', '.join(WRITERS)}.")
    if not (0 < options.test_share < 1 and 0 <= (options.model_labels or 0) <= 1):
        raise ReidError("The test share and the confidence are between 0 and 1, such as 0.3.")
    with replacing_export(session.workspace, folder, CARD, options.overwrite) as scratch:
        return _write(session, writer, folder.expanduser().resolve(), scratch, options, progress)


def _write(
    session: Session, writer: Writer, folder: Path, scratch: Path, options: ExportOptions, progress: Progress
) -> Exported:
    is_table = options.format == "csv"
    with session.current() as loop:
        items = _items(session, loop, options.model_labels)
        if not writer.takes_unlabelled and not (items := [item for item in items if item.identity is not None]):
            raise ReidError("Nothing is labelled yet. --format csv lists the crops all the same.")
        is_split, declared = options.split, False
        if is_split is None:
            is_split = writer.needs_split
        if is_split and not writer.can_split:
            raise ReidError(f"--format {options.format} has no train, query and gallery. Leave the split out.")
        if is_split:
            items, declared = split_items(items, options.test_share, options.seed)
        layout = writer.lay_out(items, folder)
        rows = _rows(session, items, layout, is_split, declared)
        texts = {
            **layout.texts,
            "labels.csv" if is_table else manifest.PROVENANCE: to_csv(_COLUMNS + _PLACE_COLUMNS, rows),
            CARD: data_card(session, loop, items, options.format, options.seed if is_split else None, declared),
        }
    for done, (item, name) in enumerate(zip(items, layout.images, strict=True), 1):
        source, target = session.workspace.crops.sound_file(item.crop), scratch / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.suffix == source.suffix:
            shutil.copyfile(source, target)
        else:
            decode(source).save(target, quality=95, subsampling=0)
        progress("Exporting", done, len(items))
    for name, text in texts.items():
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / name).write_text(text, encoding="utf-8", newline="")
    guessed = sum(item.confidence is not None for item in items)
    identities = [item.identity for item in items if item.identity is not None]
    return Exported(len(items), len(identities) - guessed, guessed, len(set(identities)))


@contextmanager
def replacing_export(workspace: Workspace, folder: Path, marker: str, overwrite: bool) -> Iterator[Path]:
    """A scratch folder whose content moves into `folder`. Only an earlier export's own entries are ever replaced."""
    folder = folder.expanduser().resolve()
    earlier = folder / _WRITTEN
    if folder.exists() and any(folder.glob("[!.]*")):
        if not (earlier.is_file() and (folder / marker).is_file()):
            raise ReidError(f"{folder} holds other files. Give a new or empty folder.")
        if not overwrite:
            raise ReidError(f"{folder} holds an earlier export. Give another folder, or --overwrite.")
    with scratch_in(folder, workspace) as scratch:
        new, old = scratch / "new", scratch / "old"
        new.mkdir()
        old.mkdir()
        yield new
        ours = set(earlier.read_text(encoding="utf-8").splitlines()) if earlier.is_file() else set()
        names = sorted(path.name for path in new.iterdir())
        if foreign := [name for name in names if (folder / name).exists() and name not in ours]:
            raise ReidError(f"{folder / foreign[0]} is not from the earlier export. Move it, or give another folder.")
        for path in [path for path in folder.iterdir() if path.name in ours]:
            path.rename(old / path.name)
        earlier.write_text("\n".join(names), encoding="utf-8")
        for each in names:
            (new / each).rename(folder / each)


def _items(session: Session, loop: Loop | None, least_confidence: float | None) -> list[Item]:
    labels, cameras = session.labels, session.workspace.crops.cameras().tolist()
    identity, confidence = labels.identity.tolist(), {}
    places = {crop: place for (crop, _), place in session.workspace.places.all().items()}
    trails = session.workspace.places.trails()
    if least_confidence is not None:
        if loop is None:
            raise ReidError("Model labels need a model. Run `reid train` first.")
        assert session.published is not None
        guesses = guess_identities(loop, session.workspace.paths.version(session.published.model).features())
        for crop, person, chance in zip(*(part.tolist() for part in guesses), strict=True):
            if chance >= least_confidence:
                identity[crop], confidence[crop] = person, round(chance, 3)
    return [
        Item(
            crop=crop,
            identity=None if identity[crop] == NOBODY else identity[crop],
            camera=None if cameras[crop] == NO_CAMERA else cameras[crop],
            track=int(labels.tracks.lead[crop]),
            confidence=confidence.get(crop),
            place=places.get(crop),
            trail=trails.get(crop),
        )
        for crop in np.flatnonzero(~labels.erased).tolist()
    ]


def _rows(
    session: Session, items: list[Item], layout: Layout, is_split: bool, declared: bool
) -> list[tuple[object, ...]]:
    """One for each file that was imported."""
    placed = {item.crop: (item, image) for item, image in zip(items, layout.images, strict=True)}
    names = session.labels.names_over(session.workspace.identities.imported_labels())
    camera_names, places = session.workspace.crops.camera_names(), session.workspace.places.all()
    rows: list[tuple[object, ...]] = []
    for source in session.workspace.crops.sources():
        if source.crop in placed:
            item, image = placed[source.crop]
            camera = item.camera if declared else source.camera
            place = places.get((source.crop, source.path))
            rows.append(
                (
                    source.path,
                    item.identity,
                    camera_names.get(camera or 0, camera),
                    names.get(item.identity or NOBODY),
                    item.part if is_split else None,
                    provenance(session.labels, item),
                    item.confidence,
                    image,
                    *((place.footage, place.frame, *place.box) if place else [None] * len(_PLACE_COLUMNS)),
                )
            )
    return rows
