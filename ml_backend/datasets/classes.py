"""Which of a file's classes are people."""

import re
from collections import Counter
from collections.abc import Iterable

from ml_backend.datasets.dataset import Reading
from ml_backend.datasets.spelling import tidied
from ml_backend.errors import ReidError

ALL = "all"
_PEOPLE = re.compile(
    r"(person|pedestrian|human|worker|player|goalkeeper|referee|customer|shopper|passenger|employee|visitor)s?"
    r"|people|m[ae]n|wom[ae]n|child|children|adult|staff|personnes?|personen|personas?|pessoas?|человек|行人|人",
    re.IGNORECASE,
)
# COCO's classes, and what else is often boxed beside people.
_THINGS = re.compile(
    r"(bicycle|car|motorcycle|airplane|bus|truck|boat|traffic light|fire hydrant|stop sign|parking meter|bench|bird"
    r"|cat|dog|horse|sheep|cow|elephant|bear|zebra|giraffe|backpack|umbrella|handbag|tie|suitcase|frisbee|skis"
    r"|snowboard|sports ball|kite|baseball bat|baseball glove|skateboard|surfboard|tennis racket|bottle|wine glass|cup"
    r"|fork|knife|spoon|bowl|banana|apple|sandwich|orange|broccoli|carrot|hot dog|pizza|donut|cake|chair|couch"
    r"|potted plant|bed|dining table|toilet|tv|laptop|mouse|remote|keyboard|cell phone|microwave|oven|toaster|sink"
    r"|refrigerator|book|clock|vase|scissors|teddy bear|hair drier|toothbrush|bike|motorbike|vehicle|forklift|animal"
    r"|face|head|hand|helmet|hardhat|vest|mask|bag|ball|cart|license plate|background)s?",
    re.IGNORECASE,
)
_LISTED = 12


def is_people(name: str) -> bool:
    return bool(_PEOPLE.fullmatch(name.strip()))


def is_class(name: str) -> bool:
    """A kind of thing, and no one's name."""
    return is_people(name) or bool(_THINGS.fullmatch(name.strip().replace("_", " ")))


def choose_classes(kinds: Iterable[str | None], where: object, reading: Reading, usual: str | None = None) -> set[str]:
    """The classes to keep. `usual` is the number that people have in files like this one."""
    counts = Counter(kind for kind in kinds if kind is not None)
    if not counts:
        return set()
    if reading.options.classes:
        kept = _asked_for(counts, where, reading.options.classes)
    elif not (kept := set(filter(is_people, counts))):
        kept = {_likeliest(counts, where, usual)}
        reading.guess(f"Class {min(kept)} is people. If not, give --class.")
    for kind, count in sorted(counts.items()):
        if kind not in kept:
            reading.skip(f"{count:,} of class {kind} in {where}", f"only {', '.join(sorted(kept))} is kept (--class)")
    return kept


def _asked_for(counts: Counter[str], where: object, classes: str) -> set[str]:
    wanted = {tidied(name).casefold() for name in classes.split(",")}
    if kept := {kind for kind in counts if ALL in wanted or tidied(kind).casefold() in wanted}:
        return kept
    raise ReidError(f"{where} has no class {classes}. It has {_listed(counts)}.")


def _likeliest(counts: Counter[str], where: object, usual: str | None) -> str:
    if usual is not None and usual in counts:
        return usual
    only = min(counts)
    if len(counts) == 1 and not is_class(only) and (only in ("0", "1") or not only.isdecimal()):
        return only
    raise ReidError(
        f"Which class is people? {where} has {_listed(counts)}. Give --class NAME, several with commas, or {ALL}."
        + ("" if any(is_class(k) or k.isdecimal() for k in counts) else " For names, give --identity-from label.")
    )


def _listed(counts: Counter[str]) -> str:
    listed = ", ".join(f"{kind} ({count:,})" for kind, count in counts.most_common(_LISTED))
    return listed + (f" and {len(counts) - _LISTED:,} more" if len(counts) > _LISTED else "")
