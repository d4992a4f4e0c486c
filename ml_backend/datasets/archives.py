"""Unpacking a zip. It is checked whole before anything is written."""

import re
import shutil
import unicodedata
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from ml_backend.datasets.dataset import Reading
from ml_backend.datasets.files import MOST_DEPTH
from ml_backend.errors import ReidError

MOST_FILES = 2_000_000
MOST_BYTES = 100_000_000_000
# Images and video hardly shrink. Small archives are exempt, since text and flat colours do.
MOST_RATIO, _RATIO_FROM_BYTES = 100, 1_000_000_000
_NAMED_IN_UTF_8 = 0x800
# Other scripts come out of code page 437 as symbols, or as runs of accented letters.
_NOT_WESTERN = re.compile(r"[^\x00-\x7fÀ-ÖØ-öø-ÿ]|[^\x00-\x7f]{3}")


def unpack(archive: Path, folder: Path, reading: Reading) -> None:
    try:
        with _opened(archive, reading) as opened:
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


def _opened(archive: Path, reading: Reading) -> zipfile.ZipFile:
    """macOS and Linux write names as UTF-8, and Windows in its region's code page. Neither says so."""
    given = reading.options.zip_encoding
    try:
        return zipfile.ZipFile(archive, metadata_encoding=given or "utf-8")
    except LookupError:
        raise ReidError(f"There is no encoding called {given}.") from None
    except UnicodeDecodeError:
        if given:
            raise ReidError(f"The names in {archive} are not in {given}. Give another --zip-encoding.") from None
    opened = zipfile.ZipFile(archive)
    names = [member.filename for member in opened.infolist() if not member.flag_bits & _NAMED_IN_UTF_8]
    if odd := next(filter(_NOT_WESTERN.search, names), None):
        opened.close()
        raise ReidError(
            f"{archive} does not say how its names are encoded, and one reads as “{odd}”. Give --zip-encoding, "
            "such as cp850 (Western Europe), cp866 (Cyrillic), gbk (Chinese) or cp932 (Japanese)."
        )
    example = next((name for name in names if not name.isascii()), "")
    reading.guess(f"The zip's names are in code page 437, as in “{example}”. If not, give --zip-encoding.")
    return opened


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
    name = PurePosixPath(unicodedata.normalize("NFC", member.filename.replace("\\", "/")))
    if name.is_absolute() or ".." in name.parts or not name.parts or name.parts[0].endswith(":"):
        raise ReidError(f"{archive} holds the path {member.filename}, which leaves its folder. Nothing was unpacked.")
    if len(name.parts) > MOST_DEPTH:
        raise ReidError(f"{name.parts[0]} in {archive} is over {MOST_DEPTH} folders deep. Nothing was unpacked.")
    return name
