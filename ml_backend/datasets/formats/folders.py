"""A folder for each identity, on its own or under train/, query/ and gallery/."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ml_backend.datasets.classes import is_class
from ml_backend.datasets.dataset import Dataset, Reading, Record
from ml_backend.datasets.file_names import named, names_fit, records, without_junk
from ml_backend.datasets.format import Candidate, Evidence, Format, Writer
from ml_backend.datasets.frames import are_frames
from ml_backend.datasets.items import Item, Layout, Part, part_called
from ml_backend.datasets.survey import Survey

_TRACKS = r"(track|tracklet)s?([\W_]*(id|crops))?"
_OCCASION = re.compile(
    rf"(c|cam|camera|day|seq|sequence|scene|vid|video|clip|batch|part|set|session|run|exp|view|{_TRACKS})[\W_]*\d.*"
    r"|cam[\W_].*|.*camera.*|\d{4}-\d\d-\d\d.*|20\d\d[01]\d[0-3]\d"
    r"|images|crops|frames|(single|multi)_shot|rgb|ir|infrared|thermal|visible|depth|sketch"
    r"|day|night|indoor|outdoor|front|back|side|left|right",
    re.IGNORECASE,
)
_HEAP = re.compile(
    r"unlabell?ed|unknown|unsorted|misc|others?|junk|distractors?|male|female|pos|neg|positives?|negatives?"
    r"|(no|non|not)[\W_]*(person|people|human)",
    re.IGNORECASE,
)
_NUMBERED_PERSON = re.compile(r"((person|identity|id|pid|p)[\W_]*)?\d+|(00)?-1", re.IGNORECASE)
_CAMERA = re.compile(r"(?:c|cam|camera)[\W_]*(\d+)|cam(?:era)?[\W_].+", re.IGNORECASE)
_FRAME = re.compile(r"(?:frame[\W_]*)?([0-9]{1,9})", re.IGNORECASE)
_MOST_CROPS_OF_MOST_PEOPLE = 1000


def find(survey: Survey) -> Iterator[Candidate]:
    root, paths = survey.root, survey.images
    if not survey.path.is_dir():
        return
    folders = by_folder(root, paths)
    pools = [name for name in folders if part_called(name) is Part.TRAIN]
    if pools or survey.asks_for("folders") or len(folders.keys() - {""}) > 1:
        sides = [(root / name, folders[name]) for name in pools] or [(root, paths)]
        doubt = next(filter(None, (_doubt(*side) for side in sides)), None)
        reader = partial(_read_splits if pools else _read, root, paths)
        yield Candidate(root, reader, Evidence.FOLDERS, "a folder for each person", doubt)


def by_folder(root: Path, paths: list[Path]) -> dict[str, list[Path]]:
    """Under the folder right below `root`. Files that lie in `root` itself are under ""."""
    grouped: dict[str, list[Path]] = {}
    depth = len(root.parts)
    for path in paths:
        grouped.setdefault(path.parts[depth] if len(path.parts) > depth + 1 else "", []).append(path)
    return grouped


def _read(root: Path, paths: list[Path], reading: Reading) -> Dataset:
    return Dataset("a folder for each identity", str(root), _records(root, paths, reading))


def _read_splits(root: Path, paths: list[Path], reading: Reading) -> Dataset:
    parts: dict[Part, list[Record]] = {part: [] for part in Part}
    folders = by_folder(root, paths)
    for top, own in folders.items():
        if part := part_called(top):
            parts[part] += _records(root / top, own, reading)
        else:
            reading.skip(root / top, "it is not train, val, query, gallery or test")
    if len(pools := [top for top in folders if part_called(top) is Part.TRAIN]) > 1:
        reading.guess(f"{' and '.join(pools)} are one pool, in which the same name is the same person.")
    return Dataset(
        "a folder for each identity, in splits", str(root), parts[Part.TRAIN], parts[Part.QUERY], parts[Part.GALLERY]
    )


def _records(root: Path, paths: list[Path], reading: Reading) -> list[Record]:
    folders = by_folder(root, paths)
    if list(folders) == [""] and names_fit(paths):
        return records(paths, reading)
    if loose := folders.get(""):
        reading.guess(f"{len(loose):,} images in {root} are in nobody's folder, so they get no label.")
    found = []
    for name, own in folders.items():
        for path in own:
            record = named(path) or Record(path, camera=_camera_folder(path, root / name, reading))
            found.append(Record(path, name or None, record.camera, record.track))
    return without_junk(found, reading)


def _camera_folder(path: Path, person: Path, reading: Reading) -> str | None:
    match = next(filter(None, map(_CAMERA.fullmatch, path.parts[len(person.parts) : -1])), None)
    if match:
        reading.guess("The folders inside each person's that are named like cam1 are cameras.")
    return match and (match[1] or match[0])


def _doubt(root: Path, paths: list[Path]) -> str | None:
    """Why the folders may be something other than people."""
    folders = by_folder(root, paths)
    if list(folders) == [""]:
        return "the images look like whole frames" if are_frames(paths) and not names_fit(paths) else None
    if loose := folders.get(""):
        return f"{loose[0].name} is in no folder"
    for name in folders:
        if is_class(name):
            return f"“{name}” sounds like a detector's class"
        if _OCCASION.fullmatch(name) or _HEAP.fullmatch(name) or part_called(name):
            return f"“{name}” does not sound like a person{_pattern_hint(root, paths)}"
    if names_fit(paths):
        pairs = {(name, record.person) for name, own in folders.items() for record in map(named, own) if record}
        differ = any(Counter(side).most_common(1)[0][1] > 1 for side in zip(*pairs, strict=True))
        return "the file names give other people than the folders" if differ else None
    if sorted(map(len, folders.values()))[len(folders) // 2] > _MOST_CROPS_OF_MOST_PEOPLE:
        return f"most folders hold over {_MOST_CROPS_OF_MOST_PEOPLE:,} crops"
    if all(map(_NUMBERED_PERSON.fullmatch, folders)):
        if _may_be_tracks(root, folders):
            return "the numbers may be a tracker's, and --pattern '{track}/*' reads them as tracks"
    elif inner := _people_inside(root, folders):
        return f"“{inner}” may be the person or the track{_pattern_hint(root, paths)}"
    return "the images look like whole frames" if all(map(are_frames, list(folders.values())[:5])) else None


def _may_be_tracks(root: Path, folders: dict[str, list[Path]]) -> bool:
    """They lie in the folder of a class or of tracks, or their files are named by frames that several share."""
    if root.name.lower() in ("person", "0") or any(re.fullmatch(_TRACKS, part.lower()) for part in root.parts[-3:]):
        return True
    matches = (_FRAME.fullmatch(path.stem) for own in folders.values() for path in own)
    frames = Counter(int(match[1]) for match in matches if match)
    # Files that are only counted start at 0 or 1 in every folder.
    return max(frames.values(), default=0) > 1 and max(frames[0], frames[1]) < len(folders) / 2


def _people_inside(root: Path, folders: dict[str, list[Path]]) -> str | None:
    """A folder in a folder that is numbered, or whose name recurs in another, as people do from camera to camera."""
    depth = len(root.parts)
    inner = {(top, name) for top, own in folders.items() for path in own for name in path.parts[depth + 1 : -1]}
    counts = Counter(name for _, name in inner if not _OCCASION.fullmatch(name))
    likely = [
        (top, name) for top, name in inner if counts[name] > 1 or (_NUMBERED_PERSON.fullmatch(name) and counts[name])
    ]
    return "/".join(min(likely)) if likely else None


def _pattern_hint(root: Path, paths: list[Path]) -> str:
    is_nested = len(paths[0].parts) - len(root.parts) > 2
    return "; --pattern '{camera}/{person}/*' reads people inside cameras" if is_nested else ""


def lay_out(items: list[Item], _folder: Path) -> Layout:
    is_split = any(item.part is not Part.TRAIN for item in items)
    return Layout(
        [
            f"{f'{item.part}/' if is_split else ''}{item.identity:04}/"
            f"{item.identity:04}{'' if item.camera is None else f'_c{item.camera}'}_{item.crop:06}{item.mark}.png"
            for item in items
        ]
    )


FORMATS = [Format("folders", find, Writer(lay_out))]
