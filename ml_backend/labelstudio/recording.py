"""Entering annotations in the log, once each, whichever way and in whatever order they arrive."""

from dataclasses import replace

from ml_backend.core.answers import Verdict
from ml_backend.core.arrays import NOBODY
from ml_backend.labelstudio.annotations import Annotation
from ml_backend.workspace.live import LiveLoop
from ml_backend.workspace.log import Entry
from ml_backend.workspace.questions import Question
from ml_backend.workspace.workspace import Workspace


def record(live: LiveLoop, question: Question, annotation: Annotation, listed_at: int | None = None) -> bool:
    """Returns whether it was news. `listed_at` is the log's end when a listing showed the annotation."""
    workspace, given_at = live.workspace, annotation.updated_at.timestamp()
    with workspace.database.transaction():
        if known := workspace.log.latest_by_annotation(question.id).get(annotation.id):
            seq, entry = known
            # Only a listing made after a deletion can undo it; a late webhook cannot.
            restored = listed_at is not None and seq <= listed_at
            if not (restored if entry.verdict is Verdict.DELETED else given_at > entry.given_at):
                return False
        verdict, identity = annotation.reading()
        if verdict is Verdict.PERSON and identity == NOBODY:
            identity = workspace.log.new_identity(question.id)
        elif verdict is Verdict.PERSON and not workspace.log.has_identity(identity):
            verdict, identity = Verdict.VOID, NOBODY
        with live.current() as loop:
            outcome = loop.outcome(question.crop, identity) if loop and identity != NOBODY else None
        entry = Entry(
            crop=question.crop,
            verdict=verdict,
            identity=identity,
            question=question.id,
            annotation=annotation.id,
            annotator=annotation.annotator,
            given_at=given_at,
            seconds=annotation.lead_time,
            untouched=annotation.untouched,
        )
        workspace.log.append(entry, outcome)
        workspace.questions.restate(question.id)
    return True


def record_deletion(workspace: Workspace, question: int, annotation: int, listed_at: int | None = None) -> bool:
    """A listing says nothing of an annotation that was recorded after it was made."""
    with workspace.database.transaction():
        seq, entry = workspace.log.latest_by_annotation(question)[annotation]
        if entry.verdict is Verdict.DELETED or (listed_at is not None and seq > listed_at):
            return False
        workspace.log.append(replace(entry, verdict=Verdict.DELETED, identity=NOBODY))
        workspace.questions.restate(question)
    return True
