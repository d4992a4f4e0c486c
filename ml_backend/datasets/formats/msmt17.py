"""MSMT17's layout, V1 and V2: folders of crops, and a list for each split with lines like `path person`."""

from functools import partial
from pathlib import Path

from ml_backend.datasets.dataset import Dataset, Reading, Record
from ml_backend.datasets.format import Candidate, Format, Writer
from ml_backend.datasets.items import Item, Layout, Part, numbered
from ml_backend.datasets.survey import Survey
from ml_backend.datasets.texts import read_text
from ml_backend.errors import ReidError

MARKER = "list_train.txt"
_FOLDERS = {"V1": ("train", "test"), "V2": ("mask_train_v2", "mask_test_v2")}


def find(survey: Survey) -> list[Candidate]:
    return [Candidate(place, partial(read, place)) for place in survey.places if (place / MARKER).is_file()]


def read(root: Path, reading: Reading) -> Dataset:
    version = "V2" if (root / _FOLDERS["V2"][0]).is_dir() else "V1"
    train, test = (root / name for name in _FOLDERS[version])
    # The validation list holds more crops of the training people.
    pool = _listed(root / MARKER, train, reading) + _listed(root / "list_val.txt", train, reading)
    query, gallery = (_listed(root / f"list_{name}.txt", test, reading) for name in ("query", "gallery"))
    return Dataset(f"MSMT17 {version}", str(root), pool, query, gallery)


def _listed(listing: Path, folder: Path, reading: Reading) -> list[Record]:
    if not listing.exists():
        reading.skip(listing, "it is missing")
        return []
    records = []
    for number, line in enumerate(read_text(listing).splitlines(), 1):
        match line.strip().replace("\\", "/").rsplit(maxsplit=1):
            case []:
                pass
            case [name, person] if person.isdecimal() and (camera := _camera_in(name)):
                records.append(Record(folder / name, person.lstrip("0") or "0", camera))
            case _:
                raise ReidError(f"Line {number} of {listing} is not like “0000/0000_000_01_0303morning_0015_0.jpg 0”.")
    return records


def _camera_in(name: str) -> str | None:
    fields = name.split("_")
    stays_inside = not name.startswith("/") and ".." not in name.split("/")
    return fields[2] if stays_inside and len(fields) > 3 and fields[2].isdecimal() else None


def lay_out(items: list[Item], _folder: Path) -> Layout:
    """People count from 0 on each side, as loaders need."""
    cameras = numbered(item.camera for item in items)
    if all(camera in range(1, 100) for camera in cameras):
        cameras = {camera: camera or 0 for camera in cameras}
    people = {
        side: numbered((item.identity for item in items if (item.part is Part.TRAIN) == (side == "train")), start=0)
        for side in _FOLDERS["V1"]
    }
    lists: dict[str, list[str]] = {name: [] for name in (*Part, "val")}
    images, root = [], "msmt17/MSMT17_V1"
    for item in items:
        side = "train" if item.part is Part.TRAIN else "test"
        person = people[side][item.identity]
        name = f"{person:04}/{person:04}_{item.crop:06}_{cameras[item.camera]:02}_0{item.mark}.jpg"
        images.append(f"{root}/{side}/{name}")
        lists[item.part].append(f"{name} {person}\n")
    return Layout(images, {f"{root}/list_{name}.txt": "".join(lines) for name, lines in lists.items()})


FORMATS = [Format("msmt17", find, Writer(lay_out, needs_split=True))]
