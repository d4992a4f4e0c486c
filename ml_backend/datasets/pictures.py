"""Finding the picture that a file of boxes names, and making a dataset of the boxes on them."""

import re
from collections import defaultdict
from functools import cached_property
from os.path import relpath
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from ml_backend.datasets.boxes import Box, people_among
from ml_backend.datasets.cutting import cut_dataset
from ml_backend.datasets.dataset import Dataset, Reading
from ml_backend.datasets.files import walk
from ml_backend.datasets.frames import is_video
from ml_backend.datasets.images import is_image
from ml_backend.datasets.spelling import tidied
from ml_backend.datasets.survey import Survey
from ml_backend.errors import ReidError

BOX_FOLDERS = ("annotations", "annotation", "labels", "gt", "det")
IMAGE_FOLDERS = ("images", "jpegimages", "img", "imgs", "img1", "frames")
# Label Studio puts it before the name of each upload.
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")


class Pictures:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._claims: dict[Path, tuple[str, ...]] = {}
        self._missing: dict[str, None] = {}

    @cached_property
    def folder(self) -> Path:
        path, given = self._survey.path, self._survey.options.images
        if given and not given.is_dir():
            raise ReidError(f"--images {given} is no folder.")
        folder = path if path.is_dir() else path.parent
        return given.resolve() if given else folder.parent if folder.name.lower() in BOX_FOLDERS else folder

    @cached_property
    def files(self) -> list[Path]:
        """Images and videos."""
        survey = self._survey
        found = survey.images + survey.others if self.folder == survey.path else walk(self.folder)[1]
        return [path for path in found if is_image(path) or is_video(path)]

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        stems = defaultdict(list)
        for path in self.files:
            stems[_plain(path.stem)].append(path)
        return dict(stems)

    def has(self, stem: str) -> bool:
        return any(map(is_image, self._by_stem.get(_plain(stem), ())))

    def find(self, name: str, listed_in: Path) -> Path | None:
        """By its name, with or without an extension. Of several, the one whose folders fit best."""
        named = PurePosixPath(name.strip().replace("\\", "/"))
        stem = _plain(named.stem if is_image(Path(named)) or is_video(Path(named)) else named.name)
        spellings = stem, unquote(stem), _UPLOAD_PREFIX.sub("", unquote(stem))
        found = next((self._by_stem[each] for each in spellings if each in self._by_stem), [])
        if not (found := [path for path in found if is_video(path) == is_video(Path(named))]):
            self._missing[name] = None
            return None
        folders = tuple(map(_plain, reversed(named.parts[:-1])))

        def fit(path: Path) -> tuple[int, ...]:
            own = tuple(map(_plain, reversed(path.parts[:-1])))
            return (
                _in_common(folders, own),
                _in_common(listed_in.parts, path.parts),
                own[0] in listed_in.stem.casefold(),
                path.suffix.lower() == named.suffix.lower(),
                any(folder in IMAGE_FOLDERS for folder in own[:2]),
            )

        best, *rest = sorted(found, key=fit, reverse=True)
        if rest and fit(rest[0]) == fit(best):
            raise ReidError(f"“{name}” in {listed_in} could be {best} or {rest[0]}. Give the folder as --images.")
        if self._claims.setdefault(best, (stem, *folders)) != (stem, *folders):
            raise ReidError(f"{listed_in} lists “{name}”, and the only such picture, {best}, fits another name too.")
        return best

    def scope(self, listed_in: Path, picture: Path) -> str:
        """What a track's number holds within."""
        sequence = picture if is_video(picture) else picture.parent
        return f"{relpath(listed_in, self.folder)}:{relpath(sequence, self.folder)}"

    def dataset(self, layout: str, boxes: list[Box], reading: Reading) -> Dataset:
        where = self._survey.path
        self.note_missing(bool(boxes), reading)
        if not boxes:
            raise ReidError(f"{where} holds {layout}, but not one box.")
        # COCO's own files list each person twice, with and without key points.
        boxes = list({(box.picture, box.frame, box.edges, box.kind, box.track): box for box in boxes}.values())
        if where.is_dir() and (bare := len(set(self._survey.images) - {box.picture for box in boxes})):
            reading.skip(f"{bare:,} images in {where}", "they have no boxes")
        return cut_dataset(layout, where, people_among(boxes, where, reading), reading)

    def note_missing(self, has_others: bool, reading: Reading) -> None:
        if not self._missing:
            return
        what = f"{len(self._missing):,} pictures that have boxes, such as “{next(iter(self._missing))}”"
        if not has_others:
            raise ReidError(
                f"{self._survey.path} lists {what}, and {self.folder} holds none of them. Give their folder as "
                "--images. To pass over the boxes, give --format plain."
            )
        reading.skip(what, f"they are not in {self.folder}")


def _in_common(one: tuple[str, ...], other: tuple[str, ...]) -> int:
    return next(
        (n for n, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]), min(len(one), len(other))
    )


def _plain(name: str) -> str:
    return tidied(name).casefold()
