"""Make three pools from Market-1501 on which clustering can go wrong, each as a CSV manifest.

    .venv/bin/python scripts/make_hard_pools.py MARKET OUT

`hard.csv` keeps cameras 1 and 6, which match worst, with at most five crops of a person in each. Camera 6 gets other
colours and another cut. `one-camera.csv` has only camera 3 in its pool, and `no-cameras.csv` has no camera column.
Each is scored on a third of the test people. OUT holds Market-1501's pictures, so it must not be passed on.
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

FOLDERS = {"train": "bounding_box_train", "query": "query", "gallery": "bounding_box_test"}
KEPT_CAMERA, SPOILT_CAMERA, ONLY_CAMERA, MOST_VIEWS = 1, 6, 3, 5


class Row(NamedTuple):
    path: Path
    identity: int
    split: str
    camera: int


def spoil(image: Image.Image) -> Image.Image:
    """Other colours, by no linear map, and another cut. ImageNet's features then match 4.7% across the two cameras."""
    red, green, blue = np.moveaxis(np.asarray(image.convert("RGB")) / 255, 2, 0)
    changed = np.stack([green**0.5, blue**2, np.sin(red * np.pi / 2)], axis=2)
    width, height = image.size
    return Image.fromarray((255 * changed).astype(np.uint8)).crop((0, height * 3 // 32, width, height * 7 // 8))


def hard_rows(rows: list[Row], folder: Path) -> list[Row]:
    views = defaultdict(list)
    for row in rows:
        if row.camera in (KEPT_CAMERA, SPOILT_CAMERA):
            views[row.identity, row.split, row.camera].append(row)
    kept = [row for own in views.values() for row in own[:: max(1, len(own) // MOST_VIEWS)][:MOST_VIEWS]]
    folder.mkdir(parents=True, exist_ok=True)
    for place, row in enumerate(kept):
        if row.camera == SPOILT_CAMERA:
            kept[place] = row._replace(path=folder / f"{place}.png")
            spoil(Image.open(row.path)).save(kept[place].path)
    return kept


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("market", type=lambda text: Path(text).resolve())
    parser.add_argument("out", type=lambda text: Path(text).resolve())
    options = parser.parse_args()
    rows = [
        Row(path, int(path.name[:4]), split, int(path.name[6]))
        for split, folder in FOLDERS.items()
        for path in sorted((options.market / folder).glob("[0-9]*.jpg"))
    ]
    rows = [row for row in rows if row.split == "train" or (row.identity and row.identity % 3 == 0)]
    for name, own, columns in (
        ("hard", hard_rows(rows, options.out / "spoilt"), 4),
        ("one-camera", [row for row in rows if row.split != "train" or row.camera == ONLY_CAMERA], 4),
        ("no-cameras", rows, 3),
    ):
        with (options.out / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(row[:columns] for row in [Row._fields, *own])


if __name__ == "__main__":
    main()
