"""The command that looks for wrong labels and duplicate identities."""

import json
from typing import Annotated

import typer

from ml_backend.cli.building import build_until, with_crops
from ml_backend.cli.console import JsonOption, WorkspaceOption, say
from ml_backend.core.arrays import NOBODY
from ml_backend.core.questions.audit import Duplicate, Suspect, find_duplicates, find_suspects
from ml_backend.core.questions.reviews import about_duplicates, about_suspects, asked_pairs
from ml_backend.errors import ReidError
from ml_backend.jobs.queues import running_queues
from ml_backend.labelling.session import Session
from ml_backend.settings import load_settings
from ml_backend.workspace.questions import REVIEWS, Kind
from ml_backend.workspace.workspace import Workspace

_PICTURED, _PRINTED = 100, 10


def audit(
    queue_suspects: Annotated[int, typer.Option(min=0, metavar="N", help="Have the N worst crops asked afresh.")] = 0,
    queue_duplicates: Annotated[int, typer.Option(min=0, metavar="N", help="Queue N merge questions.")] = 0,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Rank the likely wrong labels and duplicate identities, and write a picture report. It changes no label."""
    from ml_backend.jobs.coordinator import Coordinator
    from ml_backend.web.dashboard.audit_report import write_audit_report

    settings = load_settings(workspace=workspace)
    with with_crops(settings) as opened:
        if not opened.labels().members:
            raise ReidError("This workspace has no labels to audit. Import some without --hide-labels, or label some.")
        if not _is_embedded(opened):
            build_until(lambda _: _is_embedded(opened), opened, settings, may_train=False)
        session = Coordinator(opened, settings, None).refitted()
        with session.current() as loop:
            assert loop is not None
            suspects, duplicates = find_suspects(loop.index, loop.labels), find_duplicates(loop.index, loop.labels)
            identity, sources = (
                loop.labels.identity.tolist(),
                {s.crop: s.path for s in reversed(opened.crops.sources())},
            )
        listed = duplicates[: len(loop.labels.members)]
        write_audit_report(session, suspects[:_PICTURED], listed[:_PICTURED], sources)
        queued = _queue(session, suspects, queue_suspects, duplicates, queue_duplicates)
        if queued and (queues := running_queues(opened.paths, settings)):
            queues.advance()
    rows = [
        {
            "source": sources[each.crop],
            "crop": each.crop,
            "identity": identity[each.crop],
            "suggested": None if each.suggested == NOBODY else each.suggested,
            "score": round(each.score, 4),
        }
        for each in suspects
    ]
    if as_json:
        pairs = [{"identities": each.pair, "score": round(each.score, 4)} for each in listed]
        say(json.dumps({"suspects": rows, "duplicates": pairs}))
    else:
        say("Likely wrong labels, worst first:")
        for row in rows[:_PRINTED]:
            like = f", most like #{row['suggested']}" if row["suggested"] else ""
            say("  {score:5.2f}  crop {crop} in #{identity}{like}: {source}".format(**row, like=like))
        say("Likely duplicate identities:")
        for each in listed[:_PRINTED]:
            say(f"  {each.score:5.2f}  #{each.pair[0]} and #{each.pair[1]}")
    say(f"The pictures are in {opened.paths.audit_report}.", err=as_json)
    if queue_suspects or queue_duplicates:
        say(f"Planned {queued:,} review questions. Annotators get them next.", err=as_json)


def _is_embedded(workspace: Workspace) -> bool:
    published = workspace.state.published
    return published is not None and workspace.paths.version(published.model).card().crops == len(workspace.crops)


def _queue(session: Session, suspects: list[Suspect], crops: int, duplicates: list[Duplicate], merges: int) -> int:
    """Nothing that was reviewed before, or is waiting to be, is asked again."""
    questions = session.workspace.questions
    with session.workspace.paths.advancing(), session.current():
        earlier = {asked.question for asked in questions.of_kind(*REVIEWS)}
        chosen = about_duplicates(duplicates, asked_pairs(session.labels, earlier), merges)
        chosen += about_suspects(suspects, session.labels, earlier)[:crops]
        questions.plan((question, Kind.REQUESTED) for question in chosen)
    return len(chosen)
