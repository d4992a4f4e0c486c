"""Corrections, erasures, roll-backs, annotators' merges and changed answers, read back from the log."""

from dataclasses import dataclass
from datetime import UTC, datetime

from ml_backend.core.identities.facts import Fact, Relation
from ml_backend.core.identities.merges import Merges
from ml_backend.core.questions.question import Verdict
from ml_backend.workspace.log import Action, Entry
from ml_backend.workspace.workspace import Workspace


@dataclass(frozen=True)
class Change:
    entry: Entry
    author: str
    undoing: Entry | None
    replaces: Entry | None  # the answer that this one edits or deletes
    is_in_force: bool

    @property
    def number(self) -> int:
        return self.entry.seq

    @property
    def action(self) -> str:
        """An annotator's merge is `same`, and any other change to an answer is `edit`."""
        return self.entry.action or (Relation.SAME if self.merge else "edit")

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
        return self.is_in_force and self.undoing is None and self.action not in (Action.FORGET, Action.ROLL_BACK)

    @property
    def merge(self) -> Fact | None:
        return next((fact for fact in self.entry.facts if fact.is_merge), None)

    def concerns(self, numbers: set[int] | frozenset[int]) -> bool:
        facts = [self.merge] if self.merge else (self.replaces or self.entry).facts
        return any(
            not numbers.isdisjoint(fact.numbers)
            for fact in facts
            if self.entry.action or fact.relation is Relation.SAME
        )

    @property
    def summary(self) -> str:
        if self.merge:
            kept, *joined = sorted(self.merge.numbers)
            return f"Merged {' and '.join(f'#{number}' for number in joined)} into #{kept}"
        if self.action is Action.ROLL_BACK:
            return f"Rolled the model back to {self.entry.version}"
        if self.replaces and self.replaces.facts:
            return self._changed_answer(self.replaces)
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

    def _changed_answer(self, earlier: Entry) -> str:
        what = f"crop {earlier.crops[0]}" if earlier.crops else f"#{earlier.facts[0].identity}"
        if self.entry.verdict is Verdict.DELETED:
            return f"Their answer about {what} was deleted"
        was, now = (f"#{each.person}" if each.person else each.verdict for each in (earlier, self.entry))
        return f"Changed the answer about {what} from {was} to {now}"


def read_history(workspace: Workspace, merges: Merges) -> list[Change]:
    """Newest first. A change's number is its place in the log."""
    log, names = workspace.log, workspace.state.annotators
    in_force = {claim.order for claim in merges.claims(Relation.SAME) if merges.are_one(claim.fact.numbers)}
    corrections = log.corrections()
    undoings = {entry.undoes: entry for entry in corrections if entry.undoes}
    in_force |= {entry.seq for entry in corrections if not entry.undoes}
    later = log.replaced_answers()
    replaced = {later[entry.seq]: entry for entry in log.at(later)}
    withdrawn_merges = {entry.seq for entry in replaced.values() if any(fact.is_merge for fact in entry.facts)}
    places = in_force | undoings.keys() | replaced.keys() | withdrawn_merges
    return [
        Change(
            entry,
            entry.author or names.get(entry.annotator or 0, f"annotator {entry.annotator}"),
            undoings.get(entry.seq),
            replaced.get(entry.seq),
            entry.seq in in_force,
        )
        for entry in reversed(log.at(places))
    ]
