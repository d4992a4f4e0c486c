"""Bringing a dataset's pool into a workspace."""

import os
import random
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from ml_backend.core.answers import Verdict
from ml_backend.core.arrays import NOBODY
from ml_backend.datasets.dataset import Dataset, Record
from ml_backend.datasets.images import UnreadableImageError
from ml_backend.progress import Progress
from ml_backend.workspace.log import Entry
from ml_backend.workspace.workspace import Workspace

# Short transactions keep webhooks answering, and an interrupted import keeps what it has done.
_AT_ONCE = 500


@dataclass(frozen=True)
class Imported:
    added: int
    known: int  # files whose content was in the pool already
    labelled: int
    conflicts: list[Path]  # files whose label differs from that of an identical file
    unreadable: list[tuple[Path, str]]


def import_dataset(workspace: Workspace, dataset: Dataset, hide_labels: bool, progress: Progress) -> Imported:
    before = len(workspace.crops)
    crops: dict[Record, int] = {}
    unreadable = []
    # File order follows the hidden labels, and a crop's number can be seen in Label Studio.
    shuffled = random.Random(0).sample(dataset.pool, len(dataset.pool))
    for start in range(0, len(dataset.pool), _AT_ONCE):
        stored = {}
        for done, record in enumerate(shuffled[start : start + _AT_ONCE], start + 1):
            try:
                stored[record] = workspace.crops.store_file(record.path)
            except UnreadableImageError as error:
                unreadable.append((record.path, str(error)))
            progress("Importing", done, len(dataset.pool))
        # The files reach the disk before the rows that name them, in one go.
        os.sync()
        with workspace.database.transaction():
            for record, (digest, file) in stored.items():
                if file:
                    crops[record] = workspace.crops.add(digest, file, record.path, record.camera)
                else:
                    unreadable.append((record.path, "it was erased with `reid forget`"))
    labelled, conflicts = (0, []) if hide_labels else _add_labels(workspace, dataset.root, crops)
    added = len(workspace.crops) - before
    return Imported(added, len(crops) - added, labelled, conflicts, sorted(unreadable))


def _add_labels(workspace: Workspace, root: Path, crops: dict[Record, int]) -> tuple[int, list[Path]]:
    """A crop that has an answer keeps it."""
    labels = workspace.labels()
    people: dict[str, list[Record]] = defaultdict(list)
    person_of: dict[int, str] = {}
    conflicts = []
    for record, crop in sorted(crops.items(), key=lambda item: item[0].path):
        if record.person is None:
            continue
        if person_of.setdefault(crop, record.person) == record.person:
            people[record.person].append(record)
        else:
            conflicts.append(record.path)
    # An identity that has crops of two of the dataset's people is a mistake, and stands for neither.
    people_of: dict[int, set[str]] = defaultdict(set)
    for crop, person in person_of.items():
        people_of[int(labels.identity[crop])].add(person)
    shared = {min(names): number for number, names in people_of.items() if number != NOBODY and len(names) == 1}
    labelled = 0
    for person, records in people.items():
        own = list(dict.fromkeys(crops[record] for record in records))
        if new := [crop for crop in own if not labels.answered[crop]]:
            with workspace.database.transaction():
                # Person 7 of one dataset is not person 7 of another, unless they share a crop.
                identity = shared.get(person) or workspace.identities.number_for(f"import:{root}:{person}")
                for crop in new:
                    workspace.log.append(Entry(crop, Verdict.PERSON, identity))
            labelled += len(new)
    return labelled, conflicts
