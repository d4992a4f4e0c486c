"""The SQLite connection and its schema."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ml_backend.workspace.damage import RESTORE, DamagedFileError

_SCHEMA = """
CREATE TABLE IF NOT EXISTS named (name TEXT PRIMARY KEY, value TEXT NOT NULL);
-- A crop's id is its row in every array, so ids run from 0 without gaps. A forgotten crop has no file.
CREATE TABLE IF NOT EXISTS crops (
    id INTEGER PRIMARY KEY, digest TEXT NOT NULL UNIQUE, file TEXT NOT NULL, camera INTEGER,
    track INTEGER REFERENCES tracks
);
-- Crops that were imported and erased after the backup that this workspace was restored from.
CREATE TABLE IF NOT EXISTS refused (digest TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS tracks (id INTEGER PRIMARY KEY, origin TEXT NOT NULL UNIQUE);
CREATE TABLE IF NOT EXISTS together (one INTEGER NOT NULL, other INTEGER NOT NULL, PRIMARY KEY (one, other));
CREATE TABLE IF NOT EXISTS cameras (number INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS sources (
    path TEXT NOT NULL, crop INTEGER NOT NULL REFERENCES crops, camera INTEGER, PRIMARY KEY (path, crop)
);
CREATE INDEX IF NOT EXISTS sources_by_crop ON sources (crop);
-- Where a source was cut. Frames count from 1, and pixels from 0.
CREATE TABLE IF NOT EXISTS places (
    source TEXT NOT NULL, crop INTEGER NOT NULL REFERENCES crops, footage TEXT NOT NULL, frame INTEGER,
    x INTEGER NOT NULL, y INTEGER NOT NULL, width INTEGER NOT NULL, height INTEGER NOT NULL, PRIMARY KEY (crop, source)
);
-- Every box of a track, as rows of five 32-bit numbers: frame, x, y, width and height.
CREATE TABLE IF NOT EXISTS trails (
    track INTEGER PRIMARY KEY REFERENCES tracks, sequence TEXT NOT NULL, boxes BLOB NOT NULL, stride INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS identities (
    number INTEGER PRIMARY KEY AUTOINCREMENT, origin TEXT UNIQUE, created_at REAL NOT NULL, label TEXT
);
-- A question's anchor is a crop or an identity. `version` is the one that its task holds.
CREATE TABLE IF NOT EXISTS questions (
    id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, crop INTEGER REFERENCES crops, identity INTEGER,
    cards TEXT NOT NULL, odds TEXT NOT NULL, round INTEGER NOT NULL, state TEXT NOT NULL, task INTEGER,
    version TEXT, served_at REAL, served_version TEXT
);
CREATE INDEX IF NOT EXISTS questions_by_state ON questions (state);
CREATE INDEX IF NOT EXISTS questions_by_kind ON questions (kind);
CREATE INDEX IF NOT EXISTS questions_by_crop ON questions (crop);
CREATE TABLE IF NOT EXISTS shown (
    question INTEGER NOT NULL REFERENCES questions, version TEXT NOT NULL, content TEXT NOT NULL,
    PRIMARY KEY (question, version)
);
CREATE TABLE IF NOT EXISTS log (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, facts TEXT NOT NULL, changes INTEGER NOT NULL,
    given_at REAL NOT NULL, recorded_at REAL NOT NULL,
    question INTEGER REFERENCES questions, annotation INTEGER, annotator INTEGER, verdict TEXT, version TEXT,
    seconds REAL, untouched INTEGER NOT NULL, action TEXT, author TEXT, undoes INTEGER
);
CREATE INDEX IF NOT EXISTS log_by_question ON log (question);
CREATE INDEX IF NOT EXISTS log_by_annotation ON log (annotation);
CREATE INDEX IF NOT EXISTS log_of_corrections ON log (seq) WHERE action IS NOT NULL;
CREATE TABLE IF NOT EXISTS outcomes (
    seq INTEGER PRIMARY KEY REFERENCES log, similarities BLOB NOT NULL, chosen INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS models (
    number INTEGER PRIMARY KEY, state TEXT NOT NULL, trains INTEGER NOT NULL, changes INTEGER NOT NULL,
    requested_at REAL NOT NULL, ended_at REAL, note TEXT
);
CREATE TABLE IF NOT EXISTS curve (
    model TEXT NOT NULL, answers INTEGER NOT NULL, queries INTEGER NOT NULL, rank1 REAL NOT NULL, map REAL NOT NULL,
    gain REAL NOT NULL, learnt INTEGER NOT NULL
);
"""


class Database:
    """One connection, which threads may share."""

    def __init__(self, path: Path) -> None:
        self.lock = threading.RLock()
        self._connection = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
        self._path = path
        self._run_script(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON"
        )

    def create_missing_tables(self) -> None:
        self._run_script(_SCHEMA)

    def drop_old_pages(self) -> None:
        """Deleted rows would otherwise linger in the write-ahead log."""
        self.rows("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. Inside another transaction, it is part of that one."""
        with self.lock:
            if self._connection.in_transaction:
                yield
            else:
                self._connection.execute("BEGIN IMMEDIATE")
                with self._connection:
                    yield

    def rows(self, sql: str, *values: object) -> list[Any]:
        with self.lock, self._naming_damage():
            return self._connection.execute(sql, values).fetchall()

    def value(self, sql: str, *values: object) -> Any:
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        with self.transaction():
            self._connection.executemany(sql, rows)

    def _run_script(self, sql: str) -> None:
        with self._naming_damage():
            self._connection.executescript(sql)

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise DamagedFileError(self._path, RESTORE) from error
            raise
