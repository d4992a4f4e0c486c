"""A labelled dataset as a pool to label and a test split to score on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ml_backend.core.arrays import NO_CAMERA, NOBODY, Ints
from ml_backend.datasets.dataset import Dataset, Record
from ml_backend.errors import ReidError

_VALIDATION_SHARE = 0.25


@dataclass(frozen=True)
class Split:
    images: list[Path]
    people: Ints
    cameras: Ints


@dataclass(frozen=True)
class Splits:
    pool: Split
    test: Split  # the queries, then the gallery
    queries: int
    description: str


def split_dataset(dataset: Dataset, *, validate: bool = False) -> Splits:
    """The dataset's own test split, or else a quarter of the pool's people, always the same ones."""
    pool = [record for record in dataset.pool if record.person is not None]
    if not pool:
        raise ReidError(
            f"{dataset.root} has no labels to score against. "
            "Name the crops like Market-1501's: 0002_c1s1_000451_03.jpg is person 2 on camera 1."
        )
    query, gallery, description = dataset.query, dataset.gallery, "the dataset's test split"
    if validate or not (query and gallery):
        pool, query, gallery = _hold_out(pool)
        description = "a quarter of the training identities, held out"
    cameras_of: dict[str | None, set[int | None]] = {}
    for record in gallery:
        cameras_of.setdefault(record.person, set()).add(record.camera)
    if not pool or not any(r.person and cameras_of.get(r.person, set()) - {r.camera} for r in query):
        raise ReidError(
            f"{dataset.root} cannot be scored: it needs people to train on, and a test person whom two cameras saw."
        )
    return Splits(_arrays(pool), _arrays(query + gallery), len(query), description)


def _hold_out(records: list[Record]) -> tuple[list[Record], list[Record], list[Record]]:
    people = sorted({str(record.person) for record in records})
    count = max(1, round(_VALIDATION_SHARE * len(people)))
    held = set(np.random.default_rng(0).choice(people, count, replace=False).tolist())
    gallery = [record for record in records if record.person in held]
    first_of_view = {(record.person, record.camera): record for record in reversed(gallery)}
    return [record for record in records if record.person not in held], [*first_of_view.values()], gallery


def _arrays(records: list[Record]) -> Split:
    names = sorted({record.person for record in records if record.person is not None})
    numbers = {name: number for number, name in enumerate(names)}
    return Split(
        [record.path for record in records],
        np.array([NOBODY if r.person is None else numbers[r.person] for r in records]),
        np.array([NO_CAMERA if r.camera is None else r.camera for r in records]),
    )
