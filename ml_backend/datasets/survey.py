"""What lies under a path, for each format to look through."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ml_backend.datasets.dataset import Options
from ml_backend.datasets.files import head_of, walk
from ml_backend.datasets.images import is_image

TABLE_SUFFIXES = (".csv", ".tsv")


@dataclass(frozen=True)
class Survey:
    path: Path
    options: Options
    skip: Callable[[Path, str], None]

    def asks_for(self, name: str) -> bool:
        """A format that was named may read what it would not recognise."""
        return self.options.format == name

    @cached_property
    def _listing(self) -> tuple[list[Path], list[Path]]:
        return walk(self.path, self.skip) if self.path.is_dir() else ([], [self.path])

    @cached_property
    def images(self) -> list[Path]:
        return list(filter(is_image, self._listing[1]))

    @cached_property
    def others(self) -> list[Path]:
        """The files that are no images."""
        return [path for path in self._listing[1] if not is_image(path)]

    @cached_property
    def image_folders(self) -> dict[Path, list[Path]]:
        folders = defaultdict(list)
        for path in self.images:
            folders[path.parent].append(path)
        return dict(folders)

    @cached_property
    def places(self) -> list[Path]:
        """Where a layout may begin. Archives unpack into folders of their own, so that may be three folders down."""
        return [folder for folder in self._listing[0] if len(folder.parts) - len(self.path.parts) <= 3]

    @cached_property
    def root(self) -> Path:
        """Past folders that hold only another, as an unpacked archive does. One person's folder is no wrapper."""
        subfolders = defaultdict(list)
        for each in self._listing[0]:
            subfolders[each.parent].append(each)
        with_tables = {path.parent for path in self.others if path.suffix.lower() in TABLE_SUFFIXES}
        folder = self.path
        while len(inner := subfolders[folder]) == 1 and folder not in with_tables and folder not in self.image_folders:
            if not (subfolders[inner[0]] or inner[0] in with_tables):
                break
            folder = inner[0]
        return folder

    def files_with(self, suffix: str, signature: bytes) -> list[Path]:
        """Those whose beginning matches a regular expression."""
        return [path for path in self.others if path.suffix.lower() == suffix and re.search(signature, head_of(path))]
