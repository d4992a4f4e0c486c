"""What a reading found, in words."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from ml_backend.datasets.dataset import Dataset, Record, camera_number

_LISTED_FOR_A_REASON = 10


def describe_dataset(dataset: Dataset, guesses: Iterable[str]) -> Iterator[str]:
    yield f"Read {dataset.root} as {dataset.layout}."
    for name, records in (("pool", dataset.pool), ("query", dataset.query), ("gallery", dataset.gallery)):
        if records:
            yield f"  {name:<8}{_counts(records)}{'' if name == 'pool' else '; not imported, and kept for scoring'}"
    yield from (f"Assumed: {guess}" for guess in guesses)


def _counts(records: list[Record]) -> str:
    counts = {
        "crops": len(records),
        "identities": len({record.person for record in records} - {None}),
        "cameras": len({camera_number(record.camera) for record in records if record.camera}),
        "tracks": len({record.track for record in records} - {None}),
    }
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count or name != "tracks")


def describe_skips(skipped: Iterable[tuple[str, str]]) -> Iterator[str]:
    """Every broken file is named. Junk is only counted, since Market-1501 has thousands."""
    by_reason: dict[str, list[str]] = defaultdict(list)
    for what, why in skipped:
        by_reason[why].append(what)
    for why, things in by_reason.items():
        if len(things) > _LISTED_FOR_A_REASON and "junk" in why:
            yield f"Skipped {len(things):,} files: {why}."
        else:
            yield from (f"Skipped {what}: {why}." for what in things)
