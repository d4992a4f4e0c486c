"""Unpacking a zip. It is checked whole before anything is written."""

import shutil
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from ml_backend.datasets.dataset import Reading
from ml_backend.errors import ReidError

MOST_FILES = 2_000_000
MOST_BYTES = 100_000_000_000
# Images and video hardly shrink. Small archives are exempt, since text and flat colours do.
MOST_RATIO, _RATIO_FROM_BYTES = 100, 1_000_000_000


def unpack(archive: Path, folder: Path, reading: Reading) -> None:
    try:
        with zipfile.ZipFile(archive) as opened:
            members = [member for member in opened.infolist() if not member.filename.endswith(("/", "\\"))]
            _check_size(archive, members, folder)
            targets = [folder / _name_of(archive, member) for member in members]
            for done, (member, target) in enumerate(zip(members, targets, strict=True), 1):
                target.parent.mkdir(parents=True, exist_ok=True)
                try:
                    # A link comes out as a plain file, and zipfile reads no more than the stated size.
                    with opened.open(member) as packed, target.open("wb") as file:
                        shutil.copyfileobj(packed, file)
                except (zipfile.BadZipFile, zlib.error, EOFError):
                    target.unlink(missing_ok=True)
                    reading.skip(target, "it is damaged in the archive")
                reading.progress("Unpacking", done, len(members))
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError) as error:
        raise ReidError(
            f"Could not read {archive} as a zip: {error}. Unpack it yourself, and give the folder."
        ) from None


def _check_size(archive: Path, members: list[zipfile.ZipInfo], folder: Path) -> None:
    size = sum(member.file_size for member in members)
    if len(members) > MOST_FILES or size > MOST_BYTES:
        problem = f"holds over {MOST_FILES:,} files or {MOST_BYTES // 10**9} GB"
    elif size > max(_RATIO_FROM_BYTES, MOST_RATIO * archive.stat().st_size):
        problem = f"would unpack to over {MOST_RATIO} times its size"
    elif size > shutil.disk_usage(folder.parent).free:
        problem = f"does not fit in {folder.parents[1]}, where TMPDIR points"
    elif any(member.flag_bits & 1 for member in members):
        problem = "has a password"
    else:
        return
    raise ReidError(f"{archive} {problem}. If you trust it, unpack it yourself and give the folder.")


def _name_of(archive: Path, member: zipfile.ZipInfo) -> PurePosixPath:
    name = PurePosixPath(member.filename.replace("\\", "/"))
    if name.is_absolute() or ".." in name.parts or not name.parts or name.parts[0].endswith(":"):
        raise ReidError(f"{archive} holds the path {member.filename}, which leaves its folder. Nothing was unpacked.")
    return name
