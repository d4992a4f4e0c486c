"""Each version of each question, as it went on screen."""

import json
from collections.abc import Callable

from pydantic import TypeAdapter

from ml_backend.core.questions.question import Card, Shown
from ml_backend.workspace.database import Database

SHOWN = TypeAdapter(Shown)


class ShownStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, question: int, shown: Shown) -> None:
        self._database.rows("INSERT OR IGNORE INTO shown VALUES (?, ?, ?)", question, shown.version, _text(shown))

    def get(self, question: int, version: str | None) -> Shown | None:
        text = self._database.value("SELECT content FROM shown WHERE question = ? AND version = ?", question, version)
        return SHOWN.validate_json(text) if text else None

    def blank(self, what_stays: Callable[[Card], Card]) -> None:
        """Every card keeps its place, since an answer may yet name the page that it was on."""
        for (row,) in self._database.rows("SELECT rowid FROM shown"):
            shown = SHOWN.validate_json(self._database.value("SELECT content FROM shown WHERE rowid = ?", row))
            blanked = shown._replace(anchor=what_stays(shown.anchor), cards=tuple(map(what_stays, shown.cards)))
            if blanked != shown:
                self._database.rows("UPDATE shown SET content = ? WHERE rowid = ?", _text(blanked), row)


def _text(shown: Shown) -> str:
    return json.dumps(shown, separators=(",", ":"))
