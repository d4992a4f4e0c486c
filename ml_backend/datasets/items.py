"""What every layout is written from."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from ml_backend.datasets.dataset import MODEL_LABELLED


class Part(StrEnum):
    TRAIN = "train"
    QUERY = "query"
    GALLERY = "gallery"


@dataclass(frozen=True)
class Item:
    crop: int
    identity: int | None
    camera: int | None
    track: int  # the first crop of its track, or itself
    part: Part = Part.TRAIN
    confidence: float | None = None  # only a model-labelled crop has one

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
