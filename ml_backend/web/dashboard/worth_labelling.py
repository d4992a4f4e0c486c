"""Whether more labelling still pays, in plain words."""

from collections.abc import Sequence
from itertools import accumulate

from ml_backend.curation.statistics import Share
from ml_backend.curation.status import quality_in_words
from ml_backend.workspace.curve import Point
from ml_backend.workspace.state import Quality

_WORTHWHILE_GAIN = 0.01
_WORTHWHILE_NEW_PEOPLE = 0.05
_LEAST_ANSWERS = 20


def learning_curve(points: Sequence[Point]) -> list[tuple[int, float]]:
    """(answers, mAP): the last score as measured, and each earlier one by taking off the gains since."""
    if not points:
        return []
    scores = accumulate((-point.gain for point in reversed(points[1:])), initial=points[-1].map)
    return list(zip((point.answers for point in points), reversed(list(scores)), strict=True))


def outlook(points: Sequence[Point], new_people: Share, round_size: int, unasked: int) -> tuple[str, str]:
    """A verdict and its reason. The gain is that of the last two rounds' worth of answers."""
    if not unasked:
        return "There is nothing left to label.", "Every crop has an answer."
    reasons, pays, gain = [], False, None
    before = [point for point in points if point.answers <= points[-1].answers - 2 * round_size]
    if before:
        gain = sum(point.gain for point in points if point.learnt and point.answers > before[-1].answers)
        span = points[-1].answers - before[-1].answers
        reasons.append(f"Held-out mAP moved by {100 * gain:+.1f} points over the last {span:,} answers.")
        pays = gain >= _WORTHWHILE_GAIN
    else:
        reasons.append("The held-out identities have not been scored over two rounds yet.")
    if new_people.whole >= _LEAST_ANSWERS and new_people.value is not None:
        reasons.append(f"Of the last {new_people.whole:,} crops, {new_people.value:.0%} showed a new person.")
        pays |= new_people.value >= _WORTHWHILE_NEW_PEOPLE
    if pays:
        return "More labelling still pays.", " ".join(reasons)
    if gain is not None:
        return "More labelling gains little now.", " ".join(reasons)
    return "It is too early to tell whether more labelling pays.", " ".join(reasons)


def outlook_for_groups(quality: Quality, stopped: str | None) -> tuple[str, str]:
    """Every crop can have an answer while many people still have two numbers."""
    left = f" At least {quality.least_tasks_left:,} tasks are left." if quality.least_tasks_left and not stopped else ""
    verdict = f"There is no new round: {stopped}." if stopped else "More labelling still pays."
    return verdict, " ".join(quality_in_words(quality)) + left
