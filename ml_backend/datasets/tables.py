"""CSV files as spreadsheets save them."""

import csv
import io
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ml_backend.datasets.columns import letters
from ml_backend.datasets.texts import MOST_BYTES, read_text
from ml_backend.errors import ReidError

_FORMULA = tuple("=+-@\t\r\n'")
_TITLE_ROWS = 20
# One cell may hold all the boxes of a crowd.
csv.field_size_limit(MOST_BYTES)


@dataclass(frozen=True)
class Table:
    path: Path
    text: str
    delimiter: str
    title_rows: int
    header: list[str]

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each with its line, and as long as the header. Empty rows and repeats of the header are passed over."""
        reader = csv.reader(_lines(self.text), delimiter=self.delimiter, skipinitialspace=True, strict=True)
        width = len(self.header)
        try:
            for cells in islice(reader, self.title_rows + 1, None):
                if any(cell.strip() for cell in cells[width:]):
                    raise ReidError(
                        f"Line {reader.line_num} of {self.path} has more cells than the header. "
                        f"Quote any “{self.delimiter}” in a cell."
                    )
                row = [*map(_unguarded, cells[:width]), *[""] * (width - len(cells))]
                if any(row) and not all(letters(a) == letters(b) for a, b in zip(row, self.header, strict=True)):
                    yield reader.line_num, row
        except csv.Error as error:
            raise ReidError(f"Line {reader.line_num} of {self.path} is not valid CSV: {error}.") from None


def read_table(path: Path, needed: Collection[str], known: Collection[str]) -> Table | None:
    """The header is the row that has one of the `needed` columns, and the most of the `known` ones."""
    text, found = read_text(path), []
    for delimiter in ",;\t|":
        rows = csv.reader(_lines(text[:20_000]), delimiter=delimiter, skipinitialspace=True)
        for skipped, cells in enumerate(islice(rows, _TITLE_ROWS)):
            if (names := set(map(letters, cells))).intersection(needed):
                header = [cell.strip() for cell in cells]
                found.append((len(names.intersection(known)), Table(path, text, delimiter, skipped, header)))
    return max(found, key=lambda each: each[0])[1] if found else None


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A cell that a spreadsheet would run as a formula gets an apostrophe, which the reader takes off."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows([f"'{c}" if isinstance(c, str) and c.startswith(_FORMULA) else c for c in row] for row in rows)
    return text.getvalue()


def _lines(text: str) -> io.StringIO:
    return io.StringIO(text, newline=None)


def _unguarded(cell: str) -> str:
    return cell.strip().removeprefix("'")
