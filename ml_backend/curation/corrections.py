"""The lead's corrections. Each is one entry in the log, with who and when."""

import time
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ml_backend.core.arrays import NOBODY
from ml_backend.core.identities.facts import Fact, Pair, Relation, Weight, pair_of
from ml_backend.core.identities.labels import Labels
from ml_backend.curation.history import read_history
from ml_backend.errors import ReidError
from ml_backend.labelling.session import Session
from ml_backend.workspace.log import Action, Entry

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
            kept, joined = _two_identities(labels, first, second)
            return self._write(Action.MERGE, [Fact(Relation.SAME, joined, others=(kept,))])

    def keep_apart(self, first: int, second: int) -> int:
        with self._labels() as labels:
            older, younger = _two_identities(labels, first, second)
            return self._write(Action.APART, [Fact(Relation.DIFFERENT, younger, others=(older,))])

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
            moved = Fact(Relation.SAME, new, crops=tuple(sorted(set(crops))))
            return self._write(Action.SPLIT, [Fact(Relation.DIFFERENT, new, others=(identity,)), moved])

    def move(self, crops: Sequence[int], target: str) -> int:
        """To an identity's number, to `new`, or to `unusable`."""
        target = target.strip().lower().removeprefix("#")
        with self._labels() as labels:
            check_crops(labels, crops)
            if target == UNUSABLE:
                relation, identity = Relation.UNUSABLE, NOBODY
            elif target == NEW:
                relation, identity = Relation.SAME, self._new_identity()
            elif target.isdecimal() and len(target) < 18:
                # A person who was created on a disputed crop has no crop yet.
                voted = any(claim.fact.identity == int(target) for crop in crops for claim in labels.said_of(crop))
                relation, identity = Relation.SAME, int(target) if voted else current_identity(labels, int(target))
            else:
                raise ReidError(f"Move crops to an identity's number, to {NEW} or to {UNUSABLE}.")
            return self._write(Action.MOVE, [Fact(relation, identity, crops=tuple(sorted(set(crops))))])

    def name(self, number: int, name: str) -> int:
        """An empty name takes the name away."""
        with self._labels() as labels:
            identity, name = current_identity(labels, number), _short_text(name, "A name")
            aliases = tuple(sorted(labels.merges.group(identity) - {identity}))
            return self._write(Action.NAME, [Fact(Relation.NAMED, identity, others=aliases, name=name)])

    def undo(self, number: int | None) -> int:
        """Without a number, the last correction that stands. An annotator's merge can be undone too."""
        with self._labels() as labels:
            history = read_history(self._workspace, labels.merges)
            if number is None:
                changes = [change for change in history if change.can_be_undone and change.entry.action]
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
            facts, merge = [], change.merge
            answered = (claim.fact for claim in labels.merges.claims(Relation.SAME) if claim.statement.was_asked)
            if merge and any(set(merge.numbers) <= set(fact.numbers) for fact in answered):
                # An annotation is still in Label Studio, so it is overruled and not withdrawn.
                facts = [merge._replace(relation=Relation.DIFFERENT)]
            self._write(Action.UNDO, facts, undoes=change.number)
            return change.number

    @contextmanager
    def _labels(self) -> Iterator[Labels]:
        with self._workspace.database.transaction(), self._session.current():
            yield self._session.labels

    def _new_identity(self) -> int:
        return self._workspace.identities.number_for(f"correction:{self._workspace.log.last_seq() + 1}")

    def _write(self, action: Action, facts: list[Fact], undoes: int | None = None) -> int:
        rulings = tuple(fact._replace(weight=Weight.RULING) for fact in facts)
        entry = Entry(rulings, action=action, author=self._author, given_at=time.time(), undoes=undoes)
        return self._workspace.log.append(entry)


def _two_identities(labels: Labels, first: int, second: int) -> Pair:
    pair = pair_of(current_identity(labels, first), current_identity(labels, second))
    if pair[0] == pair[1]:
        raise ReidError(f"#{first} and #{second} are one identity already.")
    return pair


def _short_text(text: str, what: str) -> str:
    text = " ".join(text.split())
    if len(text) > LONGEST_NAME:
        raise ReidError(f"{what} can have up to {LONGEST_NAME} characters.")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in text):
        raise ReidError(f"{what} cannot hold control characters.")
    return text
