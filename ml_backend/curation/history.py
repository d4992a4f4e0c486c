"""Corrections, erasures and annotators' merges, read back from the log."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum

from ml_backend.core.identities.answers import Pair, Verdict, pair_of
from ml_backend.workspace.log import Entry
from ml_backend.workspace.workspace import Workspace


class Action(StrEnum):
    MERGE = "merge"
    SPLIT = "split"
    MOVE = "move"
    NAME = "name"
    FORGET = "forget"
    UNDO = "undo"
    SAME = "same"  # an annotator's answer to a merge question


@dataclass(frozen=True)
class Change:
    number: int
    action: Action
    author: str
    entries: list[Entry]
    undoing: Entry | None

    @property
    def at(self) -> datetime:
        return datetime.fromtimestamp(self.entries[0].given_at, UTC)

    @property
    def undone_by(self) -> str | None:
        return self.undoing.author if self.undoing else None

    @property
    def undone_at(self) -> datetime | None:
        return datetime.fromtimestamp(self.undoing.given_at, UTC) if self.undoing else None

    @property
    def can_be_undone(self) -> bool:
        return self.undoing is None and self.action is not Action.FORGET

    @property
    def pair(self) -> Pair | None:
        """The two numbers of a merge."""
        first = self.entries[0]
        return pair_of(first.identity, first.others[0]) if first.verdict is Verdict.SAME else None

    @property
    def crops(self) -> list[int]:
        return [entry.crop for entry in self.entries if entry.crop is not None]

    def concerns(self, numbers: set[int]) -> bool:
        return any(not numbers.isdisjoint((entry.identity, *entry.others)) for entry in self.entries)

    @property
    def summary(self) -> str:
        standing = [entry for entry in self.entries if entry.verdict is not Verdict.DELETED]
        if not standing:
            return "A change to something that has since been forgotten"
        first, crops = standing[0], self.crops
        which = f"crop {crops[0]}" if len(crops) == 1 else f"{len(crops):,} crops"
        match self.action:
            case Action.MERGE | Action.SAME:
                kept, joined = sorted((first.identity, *first.others))
                return f"Merged #{joined} into #{kept}"
            case Action.SPLIT:
                return f"Split {which} off #{first.others[0]} as #{first.identity}"
            case Action.MOVE if first.verdict is Verdict.UNUSABLE:
                return f"Marked {which} as unusable"
            case Action.MOVE:
                return f"Moved {which} to #{first.identity}"
            case Action.NAME:
                return (
                    f"Named #{first.identity} “{first.name}”"
                    if first.name
                    else f"Cleared the name of #{first.identity}"
                )
        return f"Forgot {which}"


def read_history(workspace: Workspace) -> list[Change]:
    """Newest first. A change's number is that of its first entry in the log."""
    entries: dict[int, list[Entry]] = defaultdict(list)
    undoings: dict[int, Entry] = {}
    first_saved: dict[object, int] = {}
    for seq, entry in workspace.log.corrections_and_merges():
        if entry.correction is None:
            # Saving the same answer again is no new merge.
            entries[first_saved.setdefault((entry.question, entry.annotation, entry.others), seq)] = [entry]
        elif entry.action == Action.UNDO:
            undoings[entry.correction] = entry
        else:
            entries[entry.correction].append(entry)
    names, verdicts = workspace.annotator_names(), workspace.log.merges().verdicts
    standing = {
        entry
        for entry in workspace.log.about_lineups(Verdict.SAME)
        if verdicts.get(pair_of(entry.identity, entry.others[0])) is Verdict.SAME
    }
    return [
        Change(
            number=number,
            action=Action(own[0].action or Action.SAME),
            author=own[0].author or names.get(own[0].annotator or 0, f"annotator {own[0].annotator}"),
            entries=own,
            undoing=undoings.get(number),
        )
        for number, own in sorted(entries.items(), reverse=True)
        if own[0].correction or own[0] in standing or number in undoings
    ]
