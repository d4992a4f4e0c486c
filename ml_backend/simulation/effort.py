"""What each task cost the simulated annotator, and what that adds up to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ml_backend.core.questions.question import PAGE
from ml_backend.core.retrieval.scoring import calibration_error


class Effort(NamedTuple):
    matched: bool
    comparisons: int  # every card on the pages that were opened
    to_first_match: int  # the paper's count, which stops at the first card that is taken
    unranked: int  # the same, had all cards lain in the order they were made
    clicks: int  # ticks set or cleared, pages turned, and Submit
    place: int  # of the first card that shows the person, from 1; 0 if none does
    confidence: float | None  # of the pre-fill
    prefill_right: bool


def tally(firsts: Sequence[Effort], reviews: Sequence[Effort] = ()) -> dict[str, float | None]:
    """Reviews count as effort. Hit rates are among the other questions, where some card showed the person."""
    every = [*firsts, *reviews]
    matched = [task for task in every if task.matched]
    places = np.array([task.place for task in firsts if task.place])
    prefills = np.array([(task.confidence, task.prefill_right) for task in firsts if task.confidence is not None])
    return {
        "tasks": len(every),
        "review_tasks": len(reviews),
        "clicks": sum(task.clicks for task in every),
        "comparisons": sum(task.comparisons for task in every),
        "comparisons_to_first_match": sum(task.to_first_match for task in every),
        "comparisons_matched": sum(task.to_first_match for task in matched),
        "unranked_comparisons": sum(task.unranked for task in every),
        "unranked_comparisons_matched": sum(task.unranked for task in matched),
        "first_card_rate": float(np.mean(places == 1)) if len(places) else None,
        "page_one_rate": float(np.mean(places <= PAGE)) if len(places) else None,
        "calibration_error": calibration_error(*prefills.T) if len(prefills) else None,
    }
