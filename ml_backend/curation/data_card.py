"""The page that goes with an export: what is in it, who labelled it, and how often that is wrong."""

from collections import Counter
from datetime import UTC, datetime

from ml_backend.core.identities.facts import Weight
from ml_backend.core.identities.labels import Labels
from ml_backend.core.loop import Loop
from ml_backend.core.questions.audit import find_suspects
from ml_backend.curation import statistics
from ml_backend.curation.status import quality_in_words
from ml_backend.datasets.items import Item, Part
from ml_backend.labelling.session import Session

CARD = "DATA_CARD.md"
_PROVENANCE = {
    "annotator": "Answered by annotators in Label Studio",
    "correction": "Set by a correction",
    "import": "Came with an import, and credited to whoever labelled that",
    "model": "Model-labelled: no person looked at these",
    None: "No label",
}


def provenance(labels: Labels, item: Item) -> str | None:
    if item.identity is None or item.confidence is not None:
        return None if item.identity is None else "model"
    votes = labels.votes.counting(item.crop)
    if votes[-1].weight is Weight.RULING:
        return "correction"
    return "annotator" if any(vote.statement.was_asked for vote in votes) else "import"


def data_card(
    session: Session, loop: Loop | None, items: list[Item], layout: str, seed: int | None, declared: bool
) -> str:
    lines = ["# Data card", "", f"Person crops in the `{layout}` layout, exported on {datetime.now(UTC):%Y-%m-%d}."]
    if seed is not None:
        lines += [f"No person is in both train and test, and each query has a match from another camera. Seed: {seed}."]
    if declared:
        lines += [
            "Some camera numbers are declared, not real: they only tell a query's track from the person's other crops."
        ]
    lines += ["", "| Part | Crops | Identities | Cameras |", "|---|---|---|---|"]
    for part in Part:
        if own := [item for item in items if item.part is part]:
            people, cameras = ({getattr(item, field) for item in own} - {None} for field in ("identity", "camera"))
            lines.append(f"| {'all' if seed is None else part} | {len(own):,} | {len(people):,} | {len(cameras):,} |")
    counts = Counter(provenance(session.labels, item) for item in items)
    lines += ["", "## Provenance", "", "| Labels | Crops |", "|---|---|"]
    lines += [f"| {words} | {counts[kind]:,} |" for kind, words in _PROVENANCE.items() if counts[kind]]
    lines += ["", "## Estimated error rate", "", _second_opinions(session)]
    lines += [f"- {sentence}" for sentence in quality_in_words(session.workspace.state.quality)]
    if loop and (suspects := find_suspects(loop.index, loop.labels)):
        nearer = sum(suspect.score > 0 for suspect in suspects) / len(suspects)
        lines.append(
            f"- The model finds {nearer:.1%} of labelled crops nearer to another identity. Many are only hard."
        )
    guesses = [item.confidence for item in items if item.confidence is not None]
    if guesses:
        lines.append(
            f"- By their confidences, about {len(guesses) - sum(guesses):,.0f} of the {len(guesses):,} model labels "
            "are wrong. The confidences come from guessing hidden labels of this pool."
        )
    lines += ["", "These are pictures of people. The terms that they came with still hold.", ""]
    return "\n".join(lines)


def _second_opinions(session: Session) -> str:
    shares = statistics.agreement(session.labels, statistics.sampled_crops(session.workspace)).values()
    agreed, pairs = sum(share.part for share in shares) // 2, sum(share.whole for share in shares) // 2
    if not pairs:
        return "- Not measured for people's labels: no crop has been answered by two annotators."
    rate = 1 - (agreed / pairs) ** 0.5
    return (
        f"- About {rate:.1%} of single answers are wrong, if errors are independent: "
        f"{pairs - agreed:,} of {pairs:,} pairs of answers about the same crop disagreed."
    )
