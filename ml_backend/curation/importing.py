"""Bringing a dataset's pool into a workspace."""

import os
import random
from collections import defaultdict
from dataclasses import dataclass

from ml_backend.core.arrays import NOBODY
from ml_backend.core.identities.facts import Fact, Relation
from ml_backend.datasets.dataset import Dataset, Reading, Record
from ml_backend.datasets.images import UnreadableImageError
from ml_backend.workspace.log import Entry
from ml_backend.workspace.workspace import Workspace

# Short transactions keep webhooks answering, and an interrupted import keeps what it has done.
_AT_ONCE = 500


@dataclass(frozen=True)
class Imported:
    added: int
    known: int  # files whose content was in the pool already
    labelled: int
    pool: int  # its size afterwards
    conflicts: list[str]  # sources whose label differs from the one that the same crop has
    skipped: list[tuple[str, str]]  # (what, why)
    guesses: list[str]


def import_dataset(workspace: Workspace, dataset: Dataset, reading: Reading, people: str | None = None) -> Imported:
    """Imports that give the same name as `people` share their identities."""
    with workspace.paths.handling_pictures():
        return _import(workspace, dataset, reading, people)


def _import(workspace: Workspace, dataset: Dataset, reading: Reading, people: str | None) -> Imported:
    before = len(workspace.crops)
    crops: dict[Record, int] = {}
    # File order follows the hidden labels, and a crop's number can be seen in Label Studio.
    shuffled = random.Random(0).sample(dataset.pool, len(dataset.pool))
    workspace.tracks.note_together(dataset.root, dataset.together)
    unreadable = []
    for start in range(0, len(shuffled), _AT_ONCE):
        stored = {}
        for done, record in enumerate(shuffled[start : start + _AT_ONCE], start + 1):
            try:
                if record.path:
                    stored[record] = workspace.crops.store_file(record.path)
                elif (crop := workspace.crops.crop_from(record.source)) is not None:
                    crops[record] = crop
            except UnreadableImageError as error:
                unreadable.append((record.source, str(error)))
            reading.progress("Importing", done, len(shuffled))
        # The files reach the disk before the rows that name them, in one go.
        os.sync()
        with workspace.database.transaction():
            for record, (digest, file) in stored.items():
                track = workspace.tracks.number_for(dataset.root, record.track) if record.track else None
                crops[record] = workspace.crops.add(digest, file, record.source, record.camera, track)
                if record.place:
                    workspace.places.note(crops[record], record.source, record.place)
                if track and (trail := dataset.trails.get(record.track or "")):
                    workspace.places.note_trail(crops[record], track, trail)
    labelled, conflicts = _add_labels(workspace, f"named:{people}" if people else f"from:{dataset.root}", crops)
    added = len(workspace.crops) - before
    pool = sum(map(bool, workspace.crops.files()))
    skipped = reading.skipped + sorted(unreadable)
    return Imported(added, len(crops) - added, labelled, pool, conflicts, skipped, reading.guesses)


def _add_labels(workspace: Workspace, namespace: str, crops: dict[Record, int]) -> tuple[int, list[str]]:
    """A crop that has an answer keeps it."""
    labels = workspace.labels()
    people: dict[str, list[Record]] = defaultdict(list)
    person_of: dict[int, str] = {}
    conflicts = []
    for record, crop in sorted(crops.items(), key=lambda item: item[0].source):
        if record.person is None:
            continue
        if person_of.setdefault(crop, record.person) == record.person:
            people[record.person].append(record)
        else:
            conflicts.append(record.source)
    # An identity that has crops of two of the dataset's people is a mistake, and stands for neither.
    people_of: dict[int, set[str]] = defaultdict(set)
    for crop, person in person_of.items():
        people_of[int(labels.identity[crop])].add(person)
    shared: dict[str, int] = {}
    for number, names in sorted(people_of.items(), key=lambda each: len(labels.members.get(each[0], ()))):
        if number != NOBODY and len(names) == 1:
            shared[min(names)] = number
    labelled = 0
    for person, records in people.items():
        origin = f"import:{namespace}:{person}"
        # Person 7 of one dataset is not person 7 of another, unless they share a crop.
        identity = workspace.identities.number_of(origin) or shared.get(person)
        if new := [crop for crop in dict.fromkeys(crops[record] for record in records) if not labels.answered[crop]]:
            with workspace.database.transaction():
                identity = identity or workspace.identities.number_for(origin, label=person)
                workspace.log.append(Entry((Fact(Relation.SAME, identity, crops=tuple(new)),)))
            labelled += len(new)
        agreeing = (NOBODY, labels.merges.current(identity or NOBODY))
        conflicts += [record.source for record in records if labels.identity[crops[record]] not in agreeing]
    return labelled, sorted(conflicts)
