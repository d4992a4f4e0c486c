"""What the log says about each round and each annotator."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import combinations
from statistics import median

from ml_backend.core.identities.facts import Weight, votes_among
from ml_backend.core.identities.labels import Labels
from ml_backend.core.questions.calibration import NEW_PERSON
from ml_backend.core.questions.question import PAGE, Verdict
from ml_backend.workspace.log import IS_ANSWER, STANDING
from ml_backend.workspace.questions import Kind
from ml_backend.workspace.workspace import Workspace


@dataclass(frozen=True)
class Share:
    part: int
    whole: int

    @property
    def value(self) -> float | None:
        return self.part / self.whole if self.whole else None


@dataclass(frozen=True)
class RoundFigures:
    round: int
    first_card: Share  # of crops of known people
    page_one: Share
    new_people: Share  # of crops that showed a person


@dataclass(frozen=True)
class AnnotatorFigures:
    name: str
    answers: int
    median_seconds: float | None
    untouched: Share
    unsure: Share
    agreement: Share


def round_figures(workspace: Workspace) -> list[RoundFigures]:
    rows = workspace.database.rows(
        "SELECT round, sum(chosen = 0), sum(chosen BETWEEN 0 AND ?), sum(chosen = ?), count(*) "
        "FROM outcomes JOIN log USING (seq) JOIN questions ON questions.id = question GROUP BY round",
        PAGE - 1,
        NEW_PERSON,
    )
    return [
        RoundFigures(number, Share(first, total - new), Share(page, total - new), Share(new, total))
        for number, first, page, new, total in rows
    ]


def recent_new_people(workspace: Workspace, answers: int) -> Share:
    recent = "SELECT chosen FROM outcomes ORDER BY seq DESC LIMIT ?"
    [(new, total)] = workspace.database.rows(f"SELECT total(chosen = ?), count(*) FROM ({recent})", NEW_PERSON, answers)
    return Share(int(new), total)


def sampled_crops(workspace: Workspace) -> list[int]:
    """Only these say how often people agree. Other crops are asked again because they are in doubt."""
    return [asked.crop for asked in workspace.questions.of_kind(Kind.TWICE) if asked.crop is not None]


def agreement(labels: Labels, crops: list[int]) -> dict[int | None, Share]:
    """For each annotator: of the pairs that their answer forms with a colleague's, how many agree."""
    agreed: Counter[int | None] = Counter()
    compared: Counter[int | None] = Counter()
    for crop in crops:
        votes = votes_among(claim for claim in labels.said_of(crop) if claim.weight is Weight.VOTE)
        decided = [vote for vote in votes if vote.voter is not None]
        for first, second in combinations(decided, 2):
            compared.update((first.voter, second.voter))
            if labels.meaning(first) == labels.meaning(second):
                agreed.update((first.voter, second.voter))
    return {annotator: Share(agreed[annotator], count) for annotator, count in compared.items()}


def annotator_figures(workspace: Workspace, agreements: dict[int | None, Share]) -> list[AnnotatorFigures]:
    """Busiest first."""
    names = workspace.state.annotators
    answers: dict[int, list[tuple[float | None, bool, bool, bool]]] = defaultdict(list)
    for row in workspace.database.rows(
        "SELECT annotator, seconds, untouched, crop IS NOT NULL, verdict = ? "
        f"FROM log JOIN questions ON questions.id = question WHERE {IS_ANSWER} AND {STANDING}",
        Verdict.UNSURE,
    ):
        answers[row[0]].append(row[1:])
    figures = []
    for annotator, own in answers.items():
        seconds, untouched, prefilled, unsure = zip(*own, strict=True)
        timed = [each for each in seconds if each is not None]
        figures.append(
            AnnotatorFigures(
                name=names.get(annotator, f"annotator {annotator}"),
                answers=len(own),
                median_seconds=median(timed) if timed else None,
                untouched=Share(sum(untouched), sum(prefilled)),
                unsure=Share(sum(unsure), len(own)),
                agreement=agreements.get(annotator, Share(0, 0)),
            )
        )
    return sorted(figures, key=lambda each: -each.answers)
