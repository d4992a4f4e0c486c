"""The pool: crops stored under their content hash, and where each came from."""

import hashlib
import io
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from ml_backend.core.arrays import NO_CAMERA, Ints
from ml_backend.datasets.dataset import camera_number
from ml_backend.datasets.images import UnreadableImageError, decode, read_image_bytes
from ml_backend.workspace.damage import lost_crop
from ml_backend.workspace.database import Database
from ml_backend.workspace.files import replacing
from ml_backend.workspace.paths import Paths

LONGEST_SIDE = 512


@dataclass(frozen=True)
class Source:
    path: str
    crop: int
    camera: int | None


def _is_sound(path: Path) -> bool:
    try:
        with Image.open(path) as image:
            image.verify()
    except (OSError, SyntaxError, ValueError):
        return False
    return True


class CropStore:
    def __init__(self, database: Database, paths: Paths) -> None:
        self._database, self._paths = database, paths

    def __len__(self) -> int:
        return int(self._database.value("SELECT coalesce(max(id) + 1, 0) FROM crops"))

    def files(self) -> list[str]:
        """A forgotten crop's is empty."""
        return [file for (file,) in self._database.rows("SELECT file FROM crops ORDER BY id")]

    def cameras(self) -> Ints:
        rows = self._database.rows("SELECT coalesce(camera, ?) FROM crops ORDER BY id", NO_CAMERA)
        return np.array(rows, dtype=np.int64).reshape(-1)

    def sources(self) -> list[Source]:
        return [Source(*row) for row in self._database.rows("SELECT * FROM sources ORDER BY path")]

    def file_of(self, crop: int) -> str:
        return str(self._database.value("SELECT file FROM crops WHERE id = ?", crop) or "")

    def units(self) -> int:
        """How many questions the pool holds: a track is one."""
        return int(self._database.value("SELECT count(*) - count(track) + count(DISTINCT track) FROM crops"))

    def camera_names(self) -> dict[int, str]:
        return dict(self._database.rows("SELECT * FROM cameras"))

    def camera_count(self) -> int:
        return int(self._database.value("SELECT count(DISTINCT camera) FROM sources"))

    def sources_of(self, crop: int) -> list[Source]:
        return [Source(*row) for row in self._database.rows("SELECT * FROM sources WHERE crop = ? ORDER BY path", crop)]

    def crop_from(self, source: str) -> int | None:
        crop: int | None = self._database.value("SELECT crop FROM sources WHERE path = ?", source)
        return crop

    def erase(self, crops: Collection[int]) -> None:
        """The digest stays, so that a second import of the same folder does not bring the crop back."""
        self._database.many("DELETE FROM sources WHERE crop = ?", [(crop,) for crop in crops])
        self._database.many("UPDATE crops SET file = '', camera = NULL WHERE id = ?", [(crop,) for crop in crops])

    def erased_digests(self) -> set[str]:
        rows = self._database.rows("SELECT digest FROM crops WHERE file = '' UNION SELECT digest FROM refused")
        return {digest for (digest,) in rows}

    def refuse(self, digests: Collection[str]) -> set[int]:
        """No import brings these in from now on. Returns the crops among them that the pool still shows."""
        self._database.many("INSERT OR IGNORE INTO refused VALUES (?)", [(digest,) for digest in digests])
        return {crop for (crop,) in self._database.rows("SELECT id FROM crops NATURAL JOIN refused WHERE file != ''")}

    def lost(self) -> set[int]:
        """The crops whose file is missing or damaged."""
        folder = self._paths.crops
        return {crop for crop, file in enumerate(self.files()) if file and not _is_sound(folder / file)}

    def sound_file(self, crop: int) -> Path:
        if not _is_sound(path := self._paths.crops / self.file_of(crop)):
            raise lost_crop(path, crop, self.sources_of(crop)[0].path)
        return path

    def store_file(self, path: Path) -> tuple[str, str]:
        """Copy an image in, unless a sound copy is there. Returns its digest and its stored name."""
        content = read_image_bytes(path)
        digest = hashlib.sha256(content).hexdigest()[:24]
        known = self._database.value("SELECT file FROM crops WHERE digest = ?", digest)
        if known == "" or self._database.value("SELECT 1 FROM refused WHERE digest = ?", digest):
            raise UnreadableImageError("it was erased with `reid forget`")
        if known and _is_sound(self._paths.crops / known):
            return digest, known
        # Written anew, so that browsers show what the model sees and no EXIF location travels along.
        image = decode(io.BytesIO(content))
        image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        image.info.clear()
        name = known or f"{digest[:2]}/{digest[2:]}.png"
        self._paths.crops.mkdir(parents=True, exist_ok=True)
        with replacing(self._paths.crops / name, flush=False) as file:
            image.save(file, "PNG", compress_level=1)
        return digest, name

    def add(self, digest: str, file: str, source: str, camera_name: str | None, track: int | None = None) -> int:
        """Enter a stored file in the pool. Identical files are one crop with several sources."""
        camera = None if camera_name is None else camera_number(camera_name)
        with self._database.transaction():
            if camera_name is not None and not camera_name.isdecimal():
                self._database.rows("INSERT OR IGNORE INTO cameras VALUES (?, ?)", camera, camera_name)
            crop: int = self._database.value(
                "INSERT INTO crops VALUES (?, ?, ?, ?, ?) "
                "ON CONFLICT (digest) DO UPDATE SET camera = coalesce(camera, excluded.camera) RETURNING id",
                len(self),
                digest,
                file,
                camera,
                track,
            )
            # A file that was overwritten no longer shows its earlier crop, so that one's source is our copy.
            self._database.rows(
                "UPDATE OR REPLACE sources SET path = ? || (SELECT file FROM crops WHERE id = crop) "
                "WHERE path = ? AND crop != ?",
                f"{self._paths.crops}/",
                source,
                crop,
            )
            self._database.rows(
                "INSERT INTO sources VALUES (?, ?, ?) "
                "ON CONFLICT DO UPDATE SET camera = coalesce(excluded.camera, camera)",
                source,
                crop,
                camera,
            )
        return crop
