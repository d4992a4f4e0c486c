"""A labelled dataset as a pool to label and a test split to score on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ml_backend.core.arrays import NO_CAMERA, NOBODY, Ints
from ml_backend.datasets.dataset import Dataset, Options, Record, camera_number
from ml_backend.datasets.formats import cuhk03
from ml_backend.datasets.layouts import read_dataset, reading_with
from ml_backend.errors import ReidError
from ml_backend.progress import Progress

_VALIDATION_SHARE = 0.25


@dataclass(frozen=True)
class Split:
    images: list[Path]
    sources: list[str]
    people: Ints
    cameras: Ints


@dataclass(frozen=True)
class Splits:
    pool: Split
    test: Split  # the queries, then the gallery
    queries: int
    description: str
    single_shot: bool


def each_split(path: Path, options: Options, validate: bool, progress: Progress) -> Iterator[tuple[str | None, Splits]]:
    """One, or for the split "all" each of CUHK03's twenty. Its files last until the next is asked for."""
    for name in map(str, range(1, cuhk03.SPLITS + 1)) if options.split == "all" else [options.split]:
        with reading_with(replace(options, split=name), progress) as reading:
            yield name, split_dataset(read_dataset(path, reading), validate=validate)


def split_dataset(dataset: Dataset, *, validate: bool = False) -> Splits:
    """The dataset's own test split, or else a quarter of the pool's people, always the same ones."""
    pool = [record for record in dataset.pool if record.person is not None]
    if not pool:
        raise ReidError(
            f"{dataset.root} has no labels to score against. docs/importing.md shows the layouts that have some."
        )
    query, gallery, description = dataset.query, dataset.gallery, "the dataset's test split"
    if validate or not (query and gallery):
        pool, query, gallery = _hold_out(pool)
        description = "a quarter of the training identities, held out"
    # The frames of a query's own track are too alike to count as its matches. A camera, if known, rules them out.
    asking = {record.track for record in query if record.track and not record.camera}
    gallery = [record for record in gallery if record.track not in asking]
    cameras_of: dict[str | None, set[str]] = {}
    for record in gallery:
        cameras_of.setdefault(record.person, set()).add(record.camera or record.source)
    if not pool or not any(r.person and cameras_of.get(r.person, set()) - {r.camera or r.source} for r in query):
        raise ReidError(
            f"{dataset.root} cannot be scored: it needs people to train on, "
            "and a test person with a match from another camera."
        )
    return Splits(_arrays(pool), _arrays(query + gallery), len(query), description, dataset.single_shot)


def _hold_out(records: list[Record]) -> tuple[list[Record], list[Record], list[Record]]:
    people = sorted({str(record.person) for record in records})
    count = max(1, round(_VALIDATION_SHARE * len(people)))
    held = set(np.random.default_rng(0).choice(people, count, replace=False).tolist())
    gallery = [record for record in records if record.person in held]
    first_of_view = {(record.person, record.camera): record for record in reversed(gallery)}
    # The rule that ignores matches from the query's camera cannot ignore the query itself where there is none.
    gallery = [r for r in gallery if r.camera or first_of_view[r.person, None] is not r]
    return [record for record in records if record.person not in held], [*first_of_view.values()], gallery


def _arrays(records: list[Record]) -> Split:
    names = sorted({record.person for record in records if record.person is not None})
    numbers = {name: number for number, name in enumerate(names)}
    return Split(
        [record.path or Path() for record in records],
        [record.source for record in records],
        np.array([NOBODY if r.person is None else numbers[r.person] for r in records]),
        np.array([NO_CAMERA if r.camera is None else camera_number(r.camera) for r in records]),
    )
