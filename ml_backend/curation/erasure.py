"""Forgetting crops and identities. What is still to be done is stored, so an interrupted erasure is finished."""

import shutil
import time
from dataclasses import dataclass

import numpy as np
from filelock import FileLock

from ml_backend.core.arrays import NOBODY
from ml_backend.core.identities.facts import Fact, Relation, Weight
from ml_backend.core.identities.labels import Labels
from ml_backend.core.loop import Loop
from ml_backend.core.questions.question import Card
from ml_backend.core.retrieval.model_labels import with_clusters
from ml_backend.errors import ReidError
from ml_backend.labelling.mending import withdraw_a_damaged_model
from ml_backend.labelling.retraining import MOST_ROUNDS
from ml_backend.labelling.session import Session
from ml_backend.workspace.erased_lists import write_lists
from ml_backend.workspace.log import Action, Entry, Log
from ml_backend.workspace.scratch import remove_scratch

# Where few people are known, a label spreads to many strangers with a lower chance.
_LIKELY = 0.5


@dataclass(frozen=True)
class _Forgotten:
    crops: set[int]
    numbers: set[int]

    def rest_of_fact(self, fact: Fact) -> Fact | None:
        rest = fact._replace(
            crops=tuple(crop for crop in fact.crops if crop not in self.crops),
            others=tuple(number for number in fact.others if number not in self.numbers),
        )
        says_something = rest.crops or rest.others or fact.relation is Relation.NAMED
        return rest if says_something and fact.identity not in self.numbers else None

    def rest_of_card(self, card: Card) -> Card:
        is_gone = card.subject.number in (self.numbers if card.subject.is_identity else self.crops)
        views = () if is_gone else tuple(view for view in card.views if view not in self.crops)
        return card._replace(views=views, name="" if is_gone else card.name, ticked=card.ticked and bool(views))


def forget(session: Session, chosen: set[int], people: set[int], author: str) -> None:
    workspace = session.workspace
    with workspace.paths.handling_pictures(), workspace.paths.advancing():
        remove_scratch(workspace)
        for half_written in workspace.paths.crops.glob("*/.partial-*"):
            half_written.unlink()
        withdraw_a_damaged_model(workspace)
        with workspace.database.transaction():
            with session.current():
                forgotten = _Forgotten(chosen, _numbers_to_forget(session.labels, workspace.log, chosen, people))
            files = (*workspace.state.erasure.files_on_disk, *map(workspace.crops.file_of, chosen))
            workspace.state.update_erasure(files_on_disk=files, in_project=True)
            workspace.log.blank(workspace.questions.about_crops(chosen), forgotten.rest_of_fact)
            workspace.shown.blank(forgotten.rest_of_card)
            workspace.identities.forget(forgotten.numbers)
            workspace.places.erase(chosen)
            workspace.crops.erase(chosen)
            erased = Fact(Relation.ERASED, crops=tuple(sorted(chosen)), weight=Weight.RULING)
            workspace.log.append(Entry((erased,), action=Action.FORGET, author=author, given_at=time.time()))
        erase_files(session)


def crops_of(labels: Labels, people: set[int]) -> set[int]:
    """With the unsettled crops that someone took for one of them."""
    disputed = {c for c in labels.unsettled if any(labels.meaning(claim)[1] in people for claim in labels.said_of(c))}
    return disputed.union(*(labels.members.get(person, ()) for person in people))


def likely_crops_of(loop: Loop, people: set[int]) -> set[int]:
    """The unlabelled crops that the model takes for them, by their neighbours or their cluster."""
    spread = loop.spread()
    likely = np.where(spread.chance > _LIKELY, spread.labels, NOBODY)
    guesses = with_clusters(likely, loop.labels, loop.index.neighbours_among(loop.cameras))
    return set(np.flatnonzero(np.isin(guesses, list(people)) & ~loop.labels.answered).tolist())


def _numbers_to_forget(labels: Labels, log: Log, chosen: set[int], people: set[int]) -> set[int]:
    """Every number that has no other crop: the people's own, merged ones, and those that the crops once had."""
    people = set(map(labels.merges.current, people))
    if labels.erased[list(chosen)].any() or not crops_of(labels, people) <= chosen:
        raise ReidError("The labels have changed meanwhile, so nothing was erased. Run this again.")
    placings = (fact for entry in log.since(0) for fact in entry.facts if fact.relation is Relation.SAME)
    once = {labels.merges.current(fact.identity) for fact in placings if not chosen.isdisjoint(fact.crops)}
    people |= {number for number in once if crops_of(labels, {number}) <= chosen}
    return {number for person in people for number in labels.merges.group(person)}


def erase_files(session: Session) -> None:
    """The pictures, their decoded pixels and embeddings, the detections, and every model but the one in use."""
    workspace, paths = session.workspace, session.workspace.paths
    erasure = workspace.state.erasure
    if not erasure.files_on_disk:
        return
    write_lists(workspace)
    published = workspace.state.published
    if published:
        rounds = min(MOST_ROUNDS, max(1, paths.version(published.model).card().rounds))
        workspace.state.update_erasure(rounds_to_retrain=rounds)
    workspace.delete_models("It had seen a forgotten crop.", but=published.model if published else None)
    for file in erasure.files_on_disk:
        (paths.crops / file).unlink(missing_ok=True)
    paths.audit_report.unlink(missing_ok=True)
    paths.erasure_sheet.unlink(missing_ok=True)
    shutil.rmtree(paths.detections, ignore_errors=True)
    with FileLock(paths.pixels / "lock"):
        for path in paths.pixels.glob("*.rgb"):
            path.unlink()
    with session.current() as loop:
        if loop and published:
            version = paths.version(published.model)
            version.blank(loop.labels.erased)
            workspace.publish(published.model, loop.refit(version.features()), workspace.log.changes())
            paths.index(published.index).unlink(missing_ok=True)
    workspace.models.allow_retry()
    workspace.state.update_erasure(files_on_disk=())
    workspace.database.drop_old_pages()
