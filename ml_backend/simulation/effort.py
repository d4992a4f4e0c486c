"""What a run's replies add up to."""

from collections.abc import Sequence

import numpy as np

from ml_backend.core.idrm import PAGE
from ml_backend.core.metrics import calibration_error
from ml_backend.simulation.annotator import Reply


def tally(replies: Sequence[Reply]) -> dict[str, float | None]:
    """Hit rates are among crops of people who already had an identity."""
    matched = [reply for reply in replies if reply.matched]
    places = np.array([reply.place for reply in replies if reply.place])
    confidence = np.array([reply.confidence for reply in replies])
    right = np.array([reply.prefill_right for reply in replies], dtype=float)
    return {
        "tasks": len(replies),
        "comparisons": sum(reply.comparisons for reply in replies),
        "comparisons_matched": sum(reply.comparisons for reply in matched),
        "unranked_comparisons": sum(reply.unranked_comparisons for reply in replies),
        "unranked_comparisons_matched": sum(reply.unranked_comparisons for reply in matched),
        "first_card_rate": float(np.mean(places == 1)) if len(places) else None,
        "page_one_rate": float(np.mean(places <= PAGE)) if len(places) else None,
        "calibration_error": calibration_error(confidence, right) if replies else None,
    }
