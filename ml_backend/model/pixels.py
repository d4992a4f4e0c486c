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


def resized(image: Image.Image, height: int) -> Image.Image:
    return image.resize((height // 2, height), Image.Resampling.BILINEAR)


def decoded(images: Sequence[Path | None], height: int, folder: Path, progress: Progress) -> Pixels:
    """(N, height, height / 2, 3). A folder serves one list of images, which may only grow. None is black."""
    shape = (height, height // 2, 3)
    row_bytes = int(np.prod(shape))
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{height}.rgb"
    with FileLock(folder / "lock"), path.open("ab") as file:
        done = path.stat().st_size // row_bytes
        file.truncate(done * row_bytes)
        for row in range(done, len(images)):
            try:
                source = images[row]
                image = decode(source) if source else Image.new("RGB", (1, 1))
            except UnreadableImageError as error:
                raise ReidError(f"Could not read {images[row]}: {error}.") from None
            file.write(resized(image, height).tobytes())
            progress("Decoding", row + 1, len(images))
    return np.memmap(path, dtype=np.uint8, mode="r", shape=(len(images), *shape))
