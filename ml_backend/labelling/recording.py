"""Entering annotations in the log, once each, whichever way and in whatever order they arrive."""

import math
import time
from dataclasses import replace

from ml_backend.core.arrays import NOBODY
from ml_backend.core.identities.answers import Verdict, Weight
from ml_backend.core.loop import Loop
from ml_backend.core.questions.reviews import Lineup
from ml_backend.labelling.session import Session
from ml_backend.labelstudio.annotations import Annotation
from ml_backend.workspace.log import Entry
from ml_backend.workspace.questions import Kind, Question
from ml_backend.workspace.workspace import Workspace

# A task's cards are written a moment before it is served.
_CARDS_AGE_SECONDS = 2
# A new person is set beside a colleague's only if that one is among their first few candidates.
_RIVALS = 3


def record(session: Session, question: Question, annotation: Annotation, listed_at: int | None = None) -> bool:
    """Returns whether it was news. `listed_at` is the log's end when a listing showed the annotation."""
    workspace, given_at = session.workspace, annotation.updated_at.timestamp()
    with workspace.database.transaction():
        if known := workspace.log.latest_by_annotation(question.id).get(annotation.id):
            seq, entry = known
            # Only a listing made after a deletion can undo it; a late webhook cannot.
            restored = listed_at is not None and seq <= listed_at
            if not (restored if entry.verdict is Verdict.DELETED else given_at > entry.given_at):
                return False
        earlier = known[1] if known else None
        with session.current() as loop:
            if isinstance(question.subject, Lineup):
                said = _about_lineup(session, question.subject, annotation, earlier)
            elif session.labels.erased[question.subject]:
                return False
            else:
                said = _about_crop(session, loop, question, question.subject, annotation, earlier)
            outcome = None
            if loop and said.crop is not None and said.verdict is Verdict.PERSON:
                outcome = loop.outcome(said.crop, said.identity)
        entry = replace(
            said,
            question=question.id,
            annotation=annotation.id,
            annotator=annotation.annotator,
            given_at=given_at,
            seconds=annotation.lead_time,
            untouched=annotation.untouched,
            said_new=annotation.reading() == (Verdict.PERSON, NOBODY),
        )
        workspace.log.append(entry, outcome)
        workspace.questions.restate(question.id)
        if entry.verdict is Verdict.SKIPPED:
            workspace.questions.mark_put_down(question.id)
    return True


def _about_crop(
    session: Session, loop: Loop | None, question: Question, crop: int, annotation: Annotation, earlier: Entry | None
) -> Entry:
    identities, (verdict, identity) = session.workspace.identities, annotation.reading()
    weight = Weight.AFRESH if question.kind is Kind.REVIEW else Weight.VOTE
    exists = (
        identity == NOBODY
        or identity in identities
        or session.labels.merges.current(identity) in session.labels.members
    )
    if verdict in (Verdict.SAME, Verdict.DIFFERENT) or not exists:
        return Entry(crop, Verdict.VOID)
    if verdict is not Verdict.PERSON:
        return Entry(crop, verdict, weight=weight)
    if identity == NOBODY and earlier and earlier.said_new and earlier.verdict is Verdict.PERSON:
        return earlier
    if identity == NOBODY:
        identity = session.labels.number_of_its_own(crop) or identities.new_person(question.id, annotation.annotator)
    if loop is None:
        return Entry(crop, verdict, identity, weight=weight)
    identity_now = session.labels.merges.current(identity)
    passed = loop.gallery.rank(crop).passed_over(identity_now)
    # People whom colleagues created while this task was on screen had no card.
    shown_at = min(question.served_at or math.inf, time.time() - (annotation.lead_time or 0))
    unseen = identities.created_by_colleagues(annotation.annotator, shown_at - _CARDS_AGE_SECONDS)
    if identity_now not in session.labels.members and (rivals := [n for n in passed[:_RIVALS] if n in unseen]):
        session.workspace.questions.plan([(Lineup(identity, tuple(rivals)), Kind.CLASH)])
    return Entry(crop, verdict, identity, tuple(card for card in passed if card not in unseen), weight)


def _about_lineup(session: Session, lineup: Lineup, annotation: Annotation, earlier: Entry | None) -> Entry:
    (verdict, chosen), merges = annotation.reading(), session.labels.merges
    if verdict is Verdict.SAME:
        others = lineup.meant_by(chosen, session.labels)
        exist = all(number in session.workspace.identities for number in (lineup.identity, *others))
        if others and exist and not merges.is_ruled_apart(lineup.identity, others[0]):
            return Entry(None, verdict, lineup.identity, others)
        return Entry(None, Verdict.VOID, lineup.identity)
    if verdict is Verdict.DIFFERENT:
        # When a "same" is edited, its card counts though the two are merged just now.
        others = tuple(dict.fromkeys((*lineup.meant_by(None, session.labels), *(earlier.others if earlier else ()))))
        return Entry(None, verdict, lineup.identity, others)
    return Entry(None, Verdict.VOID if verdict in (Verdict.PERSON, Verdict.UNUSABLE) else verdict, lineup.identity)


def record_deletion(workspace: Workspace, question: int, annotation: int, listed_at: int | None = None) -> bool:
    """A listing says nothing of an annotation that was recorded after it was made."""
    with workspace.database.transaction():
        seq, entry = workspace.log.latest_by_annotation(question)[annotation]
        if entry.verdict is Verdict.DELETED or (listed_at is not None and seq > listed_at):
            return False
        workspace.log.append(replace(entry, verdict=Verdict.DELETED, identity=NOBODY, others=()))
        workspace.questions.restate(question)
    return True
