"""Format 1's answers become entries with facts, and its questions get anchors and cards.

It writes plain JSON and SQL, so that it stays right when the product's types change.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from ml_backend.workspace.database import Database
from ml_backend.workspace.paths import Paths

# The version of a question whose cards format 1 did not store.
FORMAT_1_VERSION = "format-1"
_WEIGHTS = {0: 1, 1: 2, 2: 4}
_VERDICTS = {"person": "ticked", "same": "ticked", "different": "none"}
_Pair = frozenset[int]
_BEFORE = """
DROP INDEX answers_by_crop; DROP INDEX answers_by_question; DROP INDEX answers_by_annotation;
ALTER TABLE answers RENAME TO log;
ALTER TABLE log RENAME COLUMN verdict TO said;
ALTER TABLE log ADD COLUMN verdict TEXT;
ALTER TABLE log ADD COLUMN facts TEXT NOT NULL DEFAULT '[]';
ALTER TABLE log ADD COLUMN changes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE log ADD COLUMN version TEXT;
ALTER TABLE log ADD COLUMN undoes INTEGER;
ALTER TABLE questions ADD COLUMN identity INTEGER;
ALTER TABLE questions ADD COLUMN cards TEXT NOT NULL DEFAULT '[]';
ALTER TABLE questions ADD COLUMN version TEXT;
ALTER TABLE questions ADD COLUMN served_version TEXT;
CREATE TABLE shown (
    question INTEGER NOT NULL REFERENCES questions, version TEXT NOT NULL, content TEXT NOT NULL,
    PRIMARY KEY (question, version)
)"""


class _Row(NamedTuple):
    seq: int
    crop: int | None
    said: str
    identity: int
    others: list[int]
    weight: int
    name: str
    question: int | None
    annotation: int | None
    annotator: int | None
    said_new: bool
    correction: int | None
    action: str | None


def to_format_2(database: Database, _paths: Paths) -> None:
    for statement in _BEFORE.split(";"):
        database.rows(statement)
    _convert_log(database, _convert_questions(database))
    _convert_state(database)
    for column in ("crop", "said", "identity", "others", "weight", "name", "said_new", "correction"):
        database.rows(f"ALTER TABLE log DROP COLUMN {column}")
    database.rows("ALTER TABLE questions DROP COLUMN lineup")
    database.rows("ALTER TABLE identities DROP COLUMN creator")


def _convert_questions(database: Database) -> dict[int | None, list[int]]:
    """Returns the candidates of each merge question. A crop's cards are not known, so none counts as seen."""
    candidates: dict[int | None, list[int]] = {}
    for question, crop, lineup, task in database.rows("SELECT id, crop, lineup, task FROM questions"):
        numbers = list(map(int, (lineup or "").split()))
        identity, candidates[question] = numbers[0] if numbers else None, numbers[1:]
        cards, version = [[True, number] for number in candidates[question]], task and FORMAT_1_VERSION
        update = "UPDATE questions SET identity = ?, cards = ?, version = ?, served_version = ? WHERE id = ?"
        database.rows(update, identity, json.dumps(cards), version, version, question)
        if version:
            anchor = [True, identity] if lineup else [False, crop]
            shown = [version, [anchor, [], 0], [[card, [], 0] for card in cards], None]
            database.rows("INSERT INTO shown VALUES (?, ?, ?)", question, version, json.dumps(shown))
    return candidates


def _convert_log(database: Database, candidates: dict[int | None, list[int]]) -> None:
    read = (_Row(*row) for row in database.rows(f"SELECT {', '.join(_Row._fields)} FROM log ORDER BY seq"))
    rows = [row._replace(others=list(map(int, str(row.others).split()))) for row in read]
    merged = _merged_pairs(rows)
    # A correction had a row for each crop, and went by the first.
    for _, group in groupby(rows, lambda row: (row.correction, row.action) if row.correction else row.seq):
        first, *rest = own = list(group)
        facts: dict[tuple[Any, ...], list[int]] = defaultdict(list)
        for row in own:
            for fact in _facts_of(row, candidates.get(row.question, []), merged):
                facts[fact] += [] if row.crop is None else [row.crop]
        verdict = "none" if first.said == "person" and first.said_new else _VERDICTS.get(first.said, first.said)
        database.rows(
            "UPDATE log SET facts = ?, verdict = ?, changes = ?, undoes = ? WHERE seq = ?",
            json.dumps([[*fact[:2], crops, *fact[2:]] for fact, crops in facts.items()]),
            first.question and verdict,
            sum(row.said not in ("skipped", "void", "named") for row in own),
            first.correction if first.action == "undo" else None,
            first.seq,
        )
        database.many("DELETE FROM log WHERE seq = ?", [(row.seq,) for row in rest])


def _facts_of(row: _Row, candidates: list[int], merged: dict[_Pair, int]) -> Iterator[tuple[Any, ...]]:
    """Each without its crops. The cards that a crop's answer listed were guessed, so they give no fact."""
    others: list[int] = []
    if row.said == "same":
        others = row.others
    elif row.said == "different":
        # Where it was outvoted, the merge stays.
        others = [other for other in row.others if row.correction or frozenset((row.identity, other)) not in merged]
    elif row.said == "unsure":
        others = candidates
    elif row.said == "named":
        others = sorted(_group(row.identity, [pair for pair, seq in merged.items() if seq < row.seq]) - {row.identity})
    if row.said not in ("skipped", "void", "deleted") and (others or row.crop is not None or row.said == "named"):
        relation = "same" if row.said == "person" else row.said
        yield relation, row.identity, tuple(others), _WEIGHTS[row.weight], row.name


def _merged_pairs(rows: list[_Row]) -> dict[_Pair, int]:
    """The pairs that format 1 took for one person, each with its first entry. A ruling held, or else the majority."""
    standing = {(row.question, row.annotation, row.correction): row for row in rows if row.crop is None}
    votes: dict[_Pair, list[_Row]] = defaultdict(list)
    for row in sorted(standing.values()):
        for other in row.others if row.said in ("same", "different") else ():
            votes[frozenset((row.identity, other))].append(row)
    merged = {}
    for pair, own in votes.items():
        rulings = [row for row in own if row.correction]
        tally = Counter(row.said for row in rulings[-1:] or {row.annotator: row for row in own}.values())
        if tally["same"] > tally["different"]:
            merged[pair] = min(row.seq for row in own if row.said == "same")
    return merged


def _group(number: int, pairs: list[_Pair]) -> set[int]:
    group = {number}
    while more := set().union(*(pair for pair in pairs if pair & group)) - group:
        group |= more
    return group


def _convert_state(database: Database) -> None:
    erasure = json.loads(database.value("SELECT value FROM named WHERE name = 'erasure'") or "{}")
    erasure["in_project"] = bool(erasure.pop("files_in_project", None))
    erasure.pop("identities_in_project", None)
    database.rows("DELETE FROM named WHERE name = 'relinking'")
    state = [("erasure", json.dumps(erasure)), ("screen_is_outdated", "true")]
    database.many("INSERT OR REPLACE INTO named VALUES (?, ?)", state)
