"""Lists, manifests and tracks, as text."""

from pathlib import Path

from ml_backend.errors import ReidError

MOST_BYTES = 500_000_000


def read_text(path: Path) -> str:
    if not path.is_file():
        raise ReidError(f"{path} is not a file.")
    if path.stat().st_size > MOST_BYTES:
        raise ReidError(f"{path} is over the limit of {MOST_BYTES // 1_000_000} MB. Import it in parts.")
    try:
        return path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ReidError(f"{path} is not UTF-8 text. Save it as UTF-8; in Excel that is “CSV UTF-8”.") from None
