"""What lies under a path, for each format to look through."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ml_backend.datasets.dataset import Options
from ml_backend.datasets.images import SUFFIXES, WORKSPACE_MARKER, image_files

TABLE_SUFFIXES = (".csv", ".tsv")


@dataclass(frozen=True)
class Survey:
    path: Path
    options: Options

    def asks_for(self, name: str) -> bool:
        """A format that was named may read what it would not recognise."""
        return self.options.format == name

    @cached_property
    def images(self) -> list[Path]:
        return image_files(self.path)

    @cached_property
    def places(self) -> list[Path]:
        """Where a layout may begin. Archives unpack into folders of their own, so that may be three folders down."""
        level = [self.path] if self.path.is_dir() else []
        found = list(level)
        for _ in range(3):
            level = [inner for folder in level for inner in _subfolders(folder)]
            found += level
        return sorted(found)

    @cached_property
    def root(self) -> Path:
        """Past folders that hold only another, as an unpacked archive does. One person's folder is no wrapper."""
        folder = self.path
        while len(inner := _subfolders(folder)) == 1 and not any(map(_is_content, folder.iterdir())):
            if not (_subfolders(inner[0]) or any(path.suffix.lower() in TABLE_SUFFIXES for path in inner[0].iterdir())):
                break
            folder = inner[0]
        return folder


def _subfolders(folder: Path) -> list[Path]:
    with os.scandir(folder) as entries:
        found = (
            Path(entry.path) for entry in entries if entry.is_dir() and not entry.name.startswith((".", "__MACOSX"))
        )
        return sorted(path for path in found if not (path / WORKSPACE_MARKER).exists())


def _is_content(path: Path) -> bool:
    return path.suffix.lower() in (*SUFFIXES, *TABLE_SUFFIXES) and not path.name.startswith(".")
