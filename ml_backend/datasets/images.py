"""Finding image files, and decoding them to the same pixels however they were saved."""

import io
import os
import warnings
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from ml_backend.errors import ReidError

SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff"}
WORKSPACE_MARKER = "reid-workspace.json"
MOST_BYTES = 100_000_000
MOST_PIXELS = 80_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF")


class UnreadableImageError(ReidError):
    pass


def image_files(folder: Path) -> list[Path]:
    """Images at any depth, in a fixed order. Hidden files and folders are left out."""

    def refuse(error: OSError) -> None:
        raise error

    found: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=refuse) if folder.is_dir() else []:
        # A workspace inside the folder holds copies of these same crops.
        if WORKSPACE_MARKER in names:
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__MACOSX"]
        paths = (Path(parent, name) for name in names if not name.startswith("."))
        found += (path for path in paths if path.suffix.lower() in SUFFIXES)
    return sorted(found, key=lambda path: path.parts)


def read_image_bytes(path: Path) -> bytes:
    try:
        str(path).encode()
        if not path.is_file():
            raise UnreadableImageError("it is not a file")
        if path.stat().st_size > MOST_BYTES:
            raise UnreadableImageError(f"it is over {MOST_BYTES // 1_000_000} MB")
        return path.read_bytes()
    except UnicodeEncodeError:
        raise UnreadableImageError("its name is not UTF-8, so rename it") from None
    except OSError as error:
        raise UnreadableImageError(str(error.strerror)) from None


def decode_file(path: Path) -> Image.Image:
    return decode(io.BytesIO(read_image_bytes(path)))


def decode(file: Path | BinaryIO) -> Image.Image:
    """Upright 8-bit RGB. Transparent parts become grey."""
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(file, formats=_FORMATS) as opened,
        ):
            if opened.width * opened.height > MOST_PIXELS:
                raise UnreadableImageError(f"it has over {MOST_PIXELS:,} pixels")
            return to_rgb(ImageOps.exif_transpose(opened))
    except UnidentifiedImageError:
        raise UnreadableImageError("it is not a JPEG, PNG, WebP, BMP or TIFF image") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UnreadableImageError(str(error)) from None


def to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):
        # Pillow clips 16-bit grey where it should scale it.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "grey"), image.convert("RGBA"))
    return image.convert("RGB")
