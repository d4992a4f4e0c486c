"""The CSV layout: one row for each source file."""

import csv
import io
from collections.abc import Iterable

COLUMNS = ("source", "identity", "camera")


def to_csv(rows: Iterable[tuple[str, int | None, int | None]]) -> bytes:
    """Sources are absolute paths, so no cell begins like a spreadsheet formula."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(COLUMNS)
    writer.writerows(rows)
    return text.getvalue().encode()
