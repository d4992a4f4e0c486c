"""A train, query and gallery split in which no person is on both sides and every query has a match."""

import random
from collections import defaultdict
from dataclasses import replace

from ml_backend.datasets.items import Item, Part
from ml_backend.errors import ReidError


def split_items(items: list[Item], test_share: float, seed: int) -> tuple[list[Item], bool]:
    """Also returns whether cameras were declared.

    Scoring ignores matches from the query's own camera. Where the camera is unknown, or there is only one,
    the query's track is declared as one camera and the person's other crops as another.
    """
    known = {item.camera for item in items} - {None}
    if len(known) < 2:
        items, known = [replace(item, camera=None) for item in items], set()
    first_declared = 1 + max((camera for camera in known if camera), default=0)
    rng = random.Random(seed)
    people: dict[int, list[Item]] = defaultdict(list)
    for item in items:
        if item.identity is not None and item.confidence is None:
            people[item.identity].append(item)
    tests = {person: _test_side(own, first_declared, rng) for person, own in sorted(people.items())}
    able = [person for person, own in tests.items() if any(item.part is Part.QUERY for item in own)]
    if not able or len(people) < 2:
        raise ReidError(
            "A split needs two people, and one of them on two cameras, or in two crops or tracks where there are "
            "no cameras. Label more, or export with --no-split."
        )
    chosen = set(rng.sample(able, min(len(able), len(people) - 1, max(1, round(test_share * len(people))))))
    train = [replace(item, camera=_camera(item, first_declared)) for item in items if item.identity not in chosen]
    test = [item for person in sorted(chosen) for item in tests[person]]
    return train + test, any(item.camera is None for item in items)


def _test_side(own: list[Item], first_declared: int, rng: random.Random) -> list[Item]:
    """A query from each camera, for as long as each keeps a match in the gallery."""
    own = rng.sample(own, len(own))
    asking = next((item.track for item in own if item.camera is None), None)
    gallery = [
        replace(item, camera=_camera(item, first_declared + (item.track != asking)), part=Part.GALLERY) for item in own
    ]
    queries: list[Item] = []
    for candidate in list({item.camera: item for item in gallery}.values()):
        rest = [item for item in gallery if item is not candidate]
        if all(any(item.camera != query.camera for item in rest) for query in (*queries, candidate)):
            queries, gallery = [*queries, replace(candidate, part=Part.QUERY)], rest
    return queries + gallery


def _camera(item: Item, declared: int) -> int:
    return declared if item.camera is None else item.camera
