"""Finding people: by number, by name, or by how like a crop they are."""

from dataclasses import dataclass

from ml_backend.core.arrays import NOBODY
from ml_backend.core.identities.labels import Labels
from ml_backend.core.loop import Loop
from ml_backend.core.questions.idrm import THUMBNAILS


@dataclass(frozen=True)
class Card:
    number: int
    name: str
    crops: int
    views: list[int]


def search(labels: Labels, text: str) -> list[int]:
    """A number finds its identity, even after a merge. Any text finds the names that hold it."""
    if not text:
        return sorted(labels.members)
    digits = text.removeprefix("#")
    found = [labels.merges.current(int(digits))] if digits.isdecimal() and len(digits) < 18 else []
    found += sorted(number for number, name in labels.names.items() if text.casefold() in name.casefold())
    return [number for number in dict.fromkeys(found) if number in labels.members]


def like_crop(loop: Loop, crop: int, with_its_own: bool) -> list[int]:
    """Every identity, the most like the crop first."""
    ranked: list[int] = loop.gallery.rank(crop).identities.tolist()
    own = int(loop.labels.identity[crop])
    return [own, *ranked] if with_its_own and own != NOBODY and own not in ranked else ranked


def card(loop: Loop | None, labels: Labels, number: int, like: int | None = None) -> Card:
    views = []
    if loop:
        views = loop.gallery.portraits(number, THUMBNAILS) if like is None else loop.gallery.thumbnails(number, like)
    members = labels.members[number]
    return Card(number, labels.names.get(number, ""), len(members), views or sorted(members)[:THUMBNAILS])
