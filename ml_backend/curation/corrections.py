"""The lead's corrections. Each is one or more entries in the log, under one number, with who and when."""

import time
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from ml_backend.core.arrays import NOBODY
from ml_backend.core.identities.answers import Verdict, Weight
from ml_backend.core.identities.labels import Labels
from ml_backend.curation.history import Action, read_history
from ml_backend.errors import ReidError
from ml_backend.labelling.session import Session
from ml_backend.workspace.log import Entry

LONGEST_NAME = 80
NEW, UNUSABLE = "new", "unusable"


def current_identity(labels: Labels, number: int) -> int:
    """The number that this one goes by, after merges."""
    if (current := labels.merges.current(number)) not in labels.members:
        raise ReidError(f"There is no identity #{number}.")
    return current


def check_crops(labels: Labels, crops: Sequence[int]) -> None:
    if not crops:
        raise ReidError("Choose at least one crop.")
    for crop in crops:
        if not 0 <= crop < len(labels.erased) or labels.erased[crop]:
            raise ReidError(f"There is no crop {crop}.")


class Corrector:
    """Each method returns the correction's number, which `undo` takes."""

    def __init__(self, session: Session, author: str) -> None:
        self._session, self._workspace, self._author = (
            session,
            session.workspace,
            _short_text(author, "The author's name"),
        )

    def merge(self, first: int, second: int) -> int:
        with self._labels() as labels:
            kept, joined = sorted(current_identity(labels, number) for number in (first, second))
            if kept == joined:
                raise ReidError(f"#{first} and #{second} are one identity already.")
            return self._write(Action.MERGE, [Entry(None, Verdict.SAME, joined, others=(kept,))])

    def split(self, number: int, crops: Sequence[int]) -> int:
        """The crops become a new identity, which is known to differ from the rest."""
        with self._labels() as labels:
            identity = current_identity(labels, number)
            check_crops(labels, crops)
            if strays := set(crops) - labels.members[identity]:
                raise ReidError(f"Crop {min(strays)} is not in #{identity}.")
            if set(crops) == labels.members[identity]:
                raise ReidError(f"Those are all the crops of #{identity}. Leave at least one in it.")
            new = self._new_identity()
            moves = [Entry(crop, Verdict.PERSON, new) for crop in sorted(set(crops))]
            return self._write(Action.SPLIT, [Entry(None, Verdict.DIFFERENT, new, others=(identity,)), *moves])

    def move(self, crops: Sequence[int], target: str) -> int:
        """To an identity's number, to `new`, or to `unusable`."""
        target = target.strip().lower().removeprefix("#")
        with self._labels() as labels:
            check_crops(labels, crops)
            if target == UNUSABLE:
                verdict, identity = Verdict.UNUSABLE, NOBODY
            elif target == NEW:
                verdict, identity = Verdict.PERSON, self._new_identity()
            elif target.isdecimal() and len(target) < 18:
                # A person who was created on a disputed crop has no crop yet.
                voted = any(answer.identity == int(target) for crop in crops for answer in labels.standing(crop))
                verdict, identity = Verdict.PERSON, int(target) if voted else current_identity(labels, int(target))
            else:
                raise ReidError(f"Move crops to an identity's number, to {NEW} or to {UNUSABLE}.")
            return self._write(Action.MOVE, [Entry(crop, verdict, identity) for crop in sorted(set(crops))])

    def name(self, number: int, name: str) -> int:
        """An empty name takes the name away."""
        with self._labels() as labels:
            entry = Entry(None, Verdict.NAMED, current_identity(labels, number), name=_short_text(name, "A name"))
            return self._write(Action.NAME, [entry])

    def undo(self, number: int | None) -> int:
        """Without a number, the last correction that stands. An annotator's merge can be undone too."""
        with self._labels() as labels:
            history = read_history(self._workspace)
            if number is None:
                changes = [change for change in history if change.can_be_undone and change.action is not Action.SAME]
            else:
                changes = [change for change in history if change.number == number]
            if not changes:
                raise ReidError(
                    "There is no correction to undo." if number is None else f"There is no change {number}."
                )
            change = changes[0]
            if not change.can_be_undone:
                why = "was undone already" if change.undone_by is not None else "cannot be undone"
                raise ReidError(f"Change {change.number} {why}.")
            votes = labels.merges.standing(change.pair) if change.pair else []
            if any(vote.verdict is Verdict.SAME and vote.weight is Weight.VOTE for vote in votes):
                # An annotation is still in Label Studio, so it is overruled and not withdrawn.
                entries = [Entry(None, Verdict.DIFFERENT, change.entries[0].identity, others=change.entries[0].others)]
            else:
                entries = [Entry(entry.crop, Verdict.DELETED) for entry in change.entries]
            return self._write(Action.UNDO, entries, change.number)

    @contextmanager
    def _labels(self) -> Iterator[Labels]:
        with self._workspace.database.transaction(), self._session.current():
            yield self._session.labels

    def _new_identity(self) -> int:
        return self._workspace.identities.number_for(f"correction:{self._workspace.log.last_seq() + 1}")

    def _write(self, action: Action, entries: list[Entry], number: int | None = None) -> int:
        number, now = number or self._workspace.log.last_seq() + 1, time.time()
        for entry in entries:
            self._workspace.log.append(
                replace(
                    entry, weight=Weight.RULING, correction=number, action=action, author=self._author, given_at=now
                )
            )
        return number


def _short_text(text: str, what: str) -> str:
    text = " ".join(text.split())
    if len(text) > LONGEST_NAME:
        raise ReidError(f"{what} can have up to {LONGEST_NAME} characters.")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in text):
        raise ReidError(f"{what} cannot hold control characters.")
    return text
