"""Decoding image files to the same pixels however they were saved."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from pi_heif import register_heif_opener
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from ml_backend.datasets.files import walk
from ml_backend.errors import ReidError

SUFFIXES = {
    ".jpg",
    ".jpeg",
    ".jfif",
    ".png",
    ".webp",
    ".bmp",
    ".tif",
    ".tiff",
    ".heic",
    ".heif",
    ".avif",
    ".ppm",
    ".pgm",
}
# Pictures too, so they are named when they are passed over.
UNREAD_SUFFIXES = {
    *(".gif", ".jxl", ".jp2", ".jpe", ".psd", ".tga", ".exr", ".dcm", ".hif"),
    *(".raw", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2"),
}
MOST_BYTES = 100_000_000
MOST_PIXELS = 80_000_000
MOST_SIDE = 30_000
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "AVIF", "HEIF", "PPM")
_DEAD_PIXELS = 8

register_heif_opener(thumbnails=False)


class UnreadableImageError(ReidError):
    pass


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def image_files(folder: Path) -> list[Path]:
    return list(filter(is_image, walk(folder)[1]))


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
    with _opened(file) as opened:
        if opened.mode == "RGB" and any(";16" in str(tile.args) for tile in opened.tile) and opened.format != "BMP":
            return _deep_colour(file)
        return to_rgb(ImageOps.exif_transpose(opened))


def size_of(path: Path) -> tuple[int, int] | None:
    """Upright, from the header alone. None if it cannot be read."""
    try:
        with _opened(io.BytesIO(read_image_bytes(path))) as opened:
            is_turned = opened.format == "JPEG" and opened.getexif().get(0x0112) in (5, 6, 7, 8)
            return (opened.height, opened.width) if is_turned else opened.size
    except UnreadableImageError:
        return None


@contextmanager
def _opened(file: Path | BinaryIO) -> Iterator[ImageFile.ImageFile]:
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(file, formats=_FORMATS) as opened,
        ):
            if opened.width * opened.height > MOST_PIXELS:
                raise UnreadableImageError(f"it has over {MOST_PIXELS:,} pixels")
            if max(opened.size) > MOST_SIDE:
                raise UnreadableImageError(
                    f"it is {opened.width:,} by {opened.height:,} pixels, and a side may have up to {MOST_SIDE:,}"
                )
            yield opened
    except UnidentifiedImageError:
        raise UnreadableImageError("it is not a JPEG, PNG, WebP, BMP, TIFF, HEIC, AVIF or PPM image") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, Image.DecompressionBombError) as error:
        raise UnreadableImageError(str(error).strip()) from None


def to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _in_8_bits(np.asarray(image))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "grey"), image.convert("RGBA"))
    return image.convert("RGB")


def _deep_colour(file: Path | BinaryIO) -> Image.Image:
    """Pillow keeps only the high byte of 16-bit colour."""
    import cv2

    if not isinstance(file, Path):
        file.seek(0)
    content = np.frombuffer(file.read_bytes() if isinstance(file, Path) else file.read(), np.uint8)
    if (pixels := cv2.imdecode(content, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)) is None:
        raise UnreadableImageError("its pixels are damaged")
    return _in_8_bits(pixels[..., ::-1])


def _in_8_bits(values: NDArray[Any]) -> Image.Image:
    """A sensor's raw values fill a sliver of their scale, so that sliver is stretched."""
    finite = values[np.isfinite(values)]
    if not finite.size:
        raise UnreadableImageError("it holds no numbers")
    least, most = float(finite.min()), float(finite.max())
    spare = min(_DEAD_PIXELS, finite.size // 100)
    low, high = map(float, np.partition(finite, [spare, -1 - spare])[[spare, -1 - spare]])
    if values.dtype.kind != "f" and least >= 0 and most < 2**16 and high - low >= 2**15:
        return Image.fromarray((values >> 8).astype(np.uint8))
    if low == high:
        low, high = least, most
    scaled = (np.nan_to_num(values.astype(np.float32), nan=low) - low) * (255 / (high - low or 1))
    return Image.fromarray(scaled.clip(0, 255).round().astype(np.uint8))
