"""What a run's replies add up to."""

from collections.abc import Sequence

import numpy as np

from ml_backend.core.arrays import NOBODY
from ml_backend.core.questions.idrm import PAGE
from ml_backend.core.retrieval.scoring import calibration_error
from ml_backend.simulation.annotator import Reply


def tally(
    replies: Sequence[Reply], afresh: Sequence[Reply] = (), lineups: Sequence[int] = ()
) -> dict[str, float | None]:
    """Reviews count as effort, and `lineups` holds the cards looked at in each merge question.

    Hit rates are among crops that were asked for the first time, of people who already had an identity.
    """
    every = [*replies, *afresh]
    matched = [reply for reply in every if reply.identity != NOBODY]
    places = np.array([reply.place for reply in replies if reply.place])
    confidence = np.array([reply.confidence for reply in replies])
    right = np.array([reply.prefill_right for reply in replies], dtype=float)
    return {
        "tasks": len(every) + len(lineups),
        "review_tasks": len(afresh) + len(lineups),
        "comparisons": sum(reply.comparisons for reply in every) + sum(lineups),
        "comparisons_matched": sum(reply.comparisons for reply in matched),
        "unranked_comparisons": sum(reply.unranked_comparisons for reply in every) + sum(lineups),
        "unranked_comparisons_matched": sum(reply.unranked_comparisons for reply in matched),
        "first_card_rate": float(np.mean(places == 1)) if len(places) else None,
        "page_one_rate": float(np.mean(places <= PAGE)) if len(places) else None,
        "calibration_error": calibration_error(confidence, right) if replies else None,
    }
