"""What every layout is written from."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from ml_backend.datasets.dataset import MODEL_LABELLED, Place, Trail


class Part(StrEnum):
    TRAIN = "train"
    QUERY = "query"
    GALLERY = "gallery"


# Validation crops are labelled crops like any other, so they join the pool.
_PARTS = {
    Part.TRAIN: "train|training|trainval|val|valid|validation|dev|database|default",
    Part.QUERY: "query|queries|probe",
    Part.GALLERY: "gallery|test|testing",
}


def part_called(name: str) -> Part | None:
    """What a split's name or folder stands for, such as `val`, `image_query` or `bounding_box_test`."""
    word = re.sub(r"^(bounding_box|bbox|images?)_|[_ -]?set$", "", name.strip().lower())
    return next((part for part, names in _PARTS.items() if word in names.split("|")), None)


@dataclass(frozen=True)
class Item:
    crop: int
    identity: int | None
    camera: int | None
    track: int  # the first crop of its track, or itself
    part: Part = Part.TRAIN
    confidence: float | None = None  # only a model-labelled crop has one
    place: Place | None = None
    trail: Trail | None = None

    @property
    def mark(self) -> str:
        return "" if self.confidence is None else MODEL_LABELLED


@dataclass(frozen=True)
class Layout:
    images: list[str]  # a path in the export for each item
    texts: dict[str, str] = field(default_factory=dict)


def numbered(values: Iterable[int | None], start: int = 1) -> dict[int | None, int]:
    """Numbers without gaps, in the same order. None comes last."""
    ordered = sorted(set(values), key=lambda value: (value is None, value))
    return {value: number for number, value in enumerate(ordered, start)}
