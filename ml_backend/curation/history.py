"""Corrections, erasures and annotators' merges, read back from the log."""

from dataclasses import dataclass
from datetime import UTC, datetime

from ml_backend.core.identities.facts import Fact, Relation
from ml_backend.core.identities.merges import Merges
from ml_backend.workspace.log import Action, Entry
from ml_backend.workspace.workspace import Workspace


@dataclass(frozen=True)
class Change:
    entry: Entry
    author: str
    undoing: Entry | None

    @property
    def number(self) -> int:
        return self.entry.seq

    @property
    def action(self) -> str:
        """An annotator's merge is `same`."""
        return self.entry.action or Relation.SAME

    @property
    def at(self) -> datetime:
        return datetime.fromtimestamp(self.entry.given_at, UTC)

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
    def merge(self) -> Fact | None:
        return next((fact for fact in self.entry.facts if fact.is_merge), None)

    def concerns(self, numbers: set[int] | frozenset[int]) -> bool:
        return any(not numbers.isdisjoint(fact.numbers) for fact in ([self.merge] if self.merge else self.entry.facts))

    @property
    def summary(self) -> str:
        if self.merge:
            kept, *joined = sorted(self.merge.numbers)
            return f"Merged {' and '.join(f'#{number}' for number in joined)} into #{kept}"
        if not (self.entry.facts and self.entry.action):
            return "A change to something that has since been forgotten"
        first, crops = self.entry.facts[0], self.entry.crops
        which = f"crop {crops[0]}" if len(crops) == 1 else f"{len(crops):,} crops"
        match first.relation:
            case Relation.DIFFERENT if crops:
                return f"Split {which} off #{first.others[0]} as #{first.identity}"
            case Relation.DIFFERENT:
                return f"Kept #{first.identity} apart from #{first.others[0]}"
            case Relation.UNUSABLE:
                return f"Marked {which} as unusable"
            case Relation.SAME:
                return f"Moved {which} to #{first.identity}"
            case Relation.NAMED if first.name:
                return f"Named #{first.identity} “{first.name}”"
            case Relation.NAMED:
                return f"Cleared the name of #{first.identity}"
        return f"Forgot {which}"


def read_history(workspace: Workspace, merges: Merges) -> list[Change]:
    """Newest first. A change's number is its place in the log."""
    log, names = workspace.log, workspace.state.annotators
    in_force = {claim.order for claim in merges.claims(Relation.SAME) if merges.are_one(claim.fact.numbers)}
    corrections = log.corrections()
    undoings = {entry.undoes: entry for entry in corrections if entry.undoes}
    places = in_force | undoings.keys() | {entry.seq for entry in corrections if not entry.undoes}
    return [
        Change(
            entry,
            entry.author or names.get(entry.annotator or 0, f"annotator {entry.annotator}"),
            undoings.get(entry.seq),
        )
        for entry in reversed(log.at(places))
    ]
