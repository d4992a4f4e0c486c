"""Identity numbers, and where each began. A number is never used twice."""

import time

from ml_backend.core.questions.question import Verdict
from ml_backend.workspace.database import Database
from ml_backend.workspace.log import Log

_RECOVERED = "recovered"


class IdentityStore:
    def __init__(self, database: Database, log: Log) -> None:
        self._database, self._log = database, log

    def __contains__(self, number: int) -> bool:
        """It was handed out, and not forgotten."""
        found = "SELECT 1 FROM identities WHERE number = ? AND origin IS NOT NULL"
        return 0 < number < 2**63 and bool(self._database.value(found, number))

    def number_of(self, origin: str) -> int | None:
        number: int | None = self._database.value("SELECT number FROM identities WHERE origin = ?", origin)
        return number

    def number_for(self, origin: str, label: str | None = None) -> int:
        with self._database.transaction():
            insert = "INSERT INTO identities (origin, created_at, label) VALUES (?, ?, ?) RETURNING number"
            return int(self.number_of(origin) or self._database.value(insert, origin, time.time(), label))

    def imported_labels(self) -> dict[int, str]:
        """What each imported person was called in their dataset."""
        return dict(self._database.rows("SELECT number, label FROM identities WHERE label IS NOT NULL"))

    def new_person(self, question: int) -> int:
        """For the answer "new person". Saving it again keeps the number; after any other answer, it is someone else."""
        origin = f"question:{question}:"
        with self._database.transaction():
            given = [entry.person for entry in self._log.about(question) if entry.verdict is not Verdict.SKIPPED]
            latest = given[-1] if given else None
            began = self._database.value("SELECT origin FROM identities WHERE number = ?", latest) or ""
            if latest and began.startswith(origin):
                return latest
            recovered = self.number_of(origin + _RECOVERED)
            if recovered and recovered not in given:
                return recovered
            return self.number_for(f"{origin}{self._log.last_seq()}")

    def highest(self) -> int:
        return int(self._database.value("SELECT coalesce(max(number), 0) FROM identities"))

    def made_after(self, number: int) -> bool:
        """Other than by an answer, or by recovering."""
        later = "SELECT 1 FROM identities WHERE number > ? AND origin NOT LIKE 'question:%' AND created_at"
        return bool(self._database.value(later, number))

    def recover(self, number: int, question: int | None) -> None:
        """Enter a number that was given out after a backup, for this question's "new person" if that is known."""
        origin = f"question:{question}:{_RECOVERED}" if question else f"{_RECOVERED}:{number}"
        self._database.rows("INSERT OR IGNORE INTO identities VALUES (?, ?, 0, NULL)", number, origin)

    def retire(self, numbers: set[int]) -> None:
        """Those of them that are free will never be given out."""
        self._database.many("INSERT OR IGNORE INTO identities VALUES (?, NULL, 0, NULL)", [(n,) for n in numbers])

    def forget(self, numbers: set[int]) -> None:
        self._database.many(
            "UPDATE identities SET origin = NULL, label = NULL WHERE number = ?", [(n,) for n in numbers]
        )
