"""Crops decoded once, at the network's size, into one file that is mapped into memory."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from PIL import Image

from ml_backend.datasets.images import UnreadableImageError, decode
from ml_backend.errors import ReidError
from ml_backend.progress import Progress

Pixels = NDArray[np.uint8]
_ASPECTS = np.array([0.5, 1, 1.5, 2])
_ASPECT_SAMPLE = 200


class UnreadableCropError(ReidError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"Could not read {path}: {cause}.")
        self.path = path


def usual_aspect(images: Sequence[Path | None]) -> float:
    """The width over the height that suits a pool, so that cars or cows are not squeezed into a person's shape."""
    present = list(filter(None, images))
    sizes = np.array([_decode(path).size for path in present[:: max(1, len(present) // _ASPECT_SAMPLE)]])
    return float(_ASPECTS[np.abs(np.log(_ASPECTS / np.median(sizes[:, 0] / sizes[:, 1]))).argmin()])


def resized(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    return image.resize(size[::-1], Image.Resampling.BILINEAR)


def decoded(images: Sequence[Path | None], size: tuple[int, int], folder: Path, progress: Progress) -> Pixels:
    """(N, height, width, 3). A folder serves one list of images, which may only grow. None is black."""
    shape = (*size, 3)
    row_bytes = int(np.prod(shape))
    folder.mkdir(exist_ok=True)
    path = folder / (f"{size[0]}.rgb" if size[0] == 2 * size[1] else f"{size[0]}x{size[1]}.rgb")
    with FileLock(folder / "lock"), path.open("ab") as file:
        done = path.stat().st_size // row_bytes
        file.truncate(done * row_bytes)
        for row in range(done, len(images)):
            source = images[row]
            file.write(resized(_decode(source) if source else Image.new("RGB", (1, 1)), size).tobytes())
            progress("Decoding", row + 1, len(images))
    return np.memmap(path, dtype=np.uint8, mode="r", shape=(len(images), *shape))


def _decode(path: Path) -> Image.Image:
    try:
        return decode(path)
    except UnreadableImageError as error:
        raise UnreadableCropError(path, str(error)) from None
