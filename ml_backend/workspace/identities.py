"""Identity numbers, and where each began. A number is never used twice."""

import time

from ml_backend.core.answers import Verdict
from ml_backend.workspace.database import Database
from ml_backend.workspace.log import AnswerLog


class IdentityStore:
    def __init__(self, database: Database, log: AnswerLog) -> None:
        self._database, self._log = database, log

    def __contains__(self, number: int) -> bool:
        """It was handed out, and not forgotten."""
        found = "SELECT 1 FROM identities WHERE number = ? AND origin IS NOT NULL"
        return 0 < number < 2**63 and bool(self._database.value(found, number))

    def number_of(self, origin: str) -> int | None:
        number: int | None = self._database.value("SELECT number FROM identities WHERE origin = ?", origin)
        return number

    def number_for(self, origin: str, creator: int | None = None, label: str | None = None) -> int:
        with self._database.transaction():
            insert = "INSERT INTO identities (origin, creator, created_at, label) VALUES (?, ?, ?, ?) RETURNING number"
            return int(self.number_of(origin) or self._database.value(insert, origin, creator, time.time(), label))

    def imported_labels(self) -> dict[int, str]:
        """What each imported person was called in their dataset."""
        return dict(self._database.rows("SELECT number, label FROM identities WHERE label IS NOT NULL"))

    def new_person(self, question: int, annotator: int | None) -> int:
        """For the answer "new person". Saving it again keeps the number; after any other answer, it is someone else."""
        origin = f"question:{question}:"
        with self._database.transaction():
            latest = self._database.value(
                "SELECT identity FROM answers WHERE question = ? AND verdict != ? ORDER BY seq DESC LIMIT 1",
                question,
                Verdict.SKIPPED,
            )
            began = self._database.value("SELECT origin FROM identities WHERE number = ?", latest) or ""
            if began.startswith(origin):
                return int(latest)
            return self.number_for(f"{origin}{self._log.last_seq()}", annotator)

    def created_by_colleagues(self, annotator: int | None, since: float) -> set[int]:
        rows = self._database.rows(
            "SELECT number FROM identities WHERE created_at >= ? AND creator != ?", since, annotator
        )
        return {number for (number,) in rows}

    def forget(self, numbers: set[int]) -> None:
        self._database.many(
            "UPDATE identities SET origin = NULL, label = NULL WHERE number = ?", [(n,) for n in numbers]
        )
