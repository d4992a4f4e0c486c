"""Spot checks, and the estimates that a lead sees."""

import math

import numpy as np

from ml_backend.core.identities.facts import Relation
from ml_backend.core.identities.labels import Labels
from ml_backend.core.loop import Loop
from ml_backend.core.questions.cards import is_moot
from ml_backend.core.questions.groups import Groups
from ml_backend.core.questions.pairs import Pairs
from ml_backend.core.questions.quality import draw_spot_checks, estimate_precision, estimate_recall
from ml_backend.core.questions.question import Question
from ml_backend.workspace.questions import Asked, Kind, State
from ml_backend.workspace.state import Quality
from ml_backend.workspace.workspace import Workspace

_CHECKED_SHARE, _RECENT = 0.02, 100


def spot_checks(workspace: Workspace, loop: Loop, questions_in_round: int) -> list[Question]:
    checks = _checks_by_crop(workspace)
    rng = np.random.default_rng([loop.plan.seed, len(checks), 2])
    count = math.ceil(_CHECKED_SHARE * questions_in_round)
    crops = draw_spot_checks(loop.labels, len(loop.index.embeddings), set(checks), count, rng)
    return list(map(Question.about_crop, crops.tolist()))


def second_looks(workspace: Workspace, labels: Labels) -> list[Question]:
    """A check that moved its crop is asked once more, since the checker may have been the one who slipped."""
    once = (own[0] for own in _checks_by_crop(workspace).values() if len(own) == 1)
    return [asked.question for asked in once if _has_failed(labels, asked) and not is_moot(labels, asked.question)]


def estimate_quality(workspace: Workspace, loop: Loop, answered: list[Question]) -> Quality:
    labels, checks = loop.labels, _checks_by_crop(workspace).values()
    ended = [own for own in checks if all(asked.state == State.ANSWERED for asked in own)]
    outcomes = [(_has_failed(labels, own[0]), len(own)) for own in ended]
    results = [failed for failed, looks in outcomes if failed is False or (failed and looks > 1)]
    precision = estimate_precision(sum(results), len(results)) if results else None
    groups = Groups(labels, loop.index, loop.cameras)
    pairs = Pairs(groups, loop.index, loop.index.neighbours_among(loop.cameras))
    return Quality(
        precision=precision,
        recall=estimate_recall(groups, pairs, answered, precision.value if precision else 1),
        spot_checks=len(results),
        least_tasks_left=_least_tasks_left(labels, answered, int((~groups.is_identity).sum())),
        answers=workspace.log.standing_answers(),
        as_of=(workspace.log.last_seq(), len(loop.index.embeddings)),
    )


def _checks_by_crop(workspace: Workspace) -> dict[int, list[Asked]]:
    checks: dict[int, list[Asked]] = {}
    for asked in sorted(workspace.questions.of_kind(Kind.SPOT_CHECK), key=lambda asked: asked.id):
        checks.setdefault(asked.question.anchor.number, []).append(asked)
    return checks


def _has_failed(labels: Labels, check: Asked) -> bool | None:
    """Whether the crop has left the identity that it had before the check. None while that is open."""
    crop = check.question.anchor.number
    said = [claim for claim in labels.said_of(crop) if claim.fact.relation is not Relation.UNSURE]
    place = next((n for n, claim in enumerate(said) if claim.statement.key.startswith(f"{check.id}:")), 0)
    if not place or crop in labels.unsettled:
        return None
    return labels.meaning(said[place - 1]) != (Relation.SAME, int(labels.identity[crop]))


def _least_tasks_left(labels: Labels, answered: list[Question], unanswered: int) -> int:
    """At the recent pace, which only slows."""
    recent = answered[-_RECENT:]
    crops = {crop for question in recent for crop in question.crops}
    placed = int(labels.answered[list(crops)].sum())
    return math.ceil(unanswered * len(recent) / placed) if placed else 0
