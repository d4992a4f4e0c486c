"""What every layout is read into."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Record:
    path: Path
    person: str | None = None  # as the layout names them; None in a gallery marks a distractor
    camera: int | None = None


@dataclass(frozen=True)
class Dataset:
    layout: str
    root: Path
    pool: list[Record]
    query: list[Record] = field(default_factory=list)
    gallery: list[Record] = field(default_factory=list)
