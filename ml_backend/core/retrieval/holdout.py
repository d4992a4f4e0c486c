"""Labelled identities that no model trains on, so that models can be judged on them."""

from typing import NamedTuple

import numpy as np

from ml_backend.core.arrays import NO_CAMERA, NOBODY, Floats, Ints, class_centres, unit
from ml_backend.core.identities.labels import Labels
from ml_backend.core.retrieval.index import Index
from ml_backend.core.retrieval.scoring import Crops, Retrieval, score_retrieval

# Chosen by number, which never changes meaning.
_NUMBERS = frozenset(range(10, 401, 10))
_LEAST_QUERIES, _MOST_QUERIES = 30, 600
_LEAST_IDENTITIES = 4
_TOLERATED_DROP = 0.02
_STRANGERS_MATCHED = 0.05
_FALSE_MATCH_RATE, _MOST_COMPARED = 0.001, 10_000


class Threshold(NamedTuple):
    """Two crops show one person if their cosine is above it. The rates are those of held-out people."""

    threshold: float
    false_match_rate: float
    true_match_rate: float


def without_held_out(identities: Ints, labels: Labels) -> Ints:
    """An identity stays held out under whatever number a merge gives it."""
    return np.where(np.isin(identities, list(map(labels.merges.current, _NUMBERS))), NOBODY, identities)


def score_held_out(embeddings: Floats, labels: Labels, cameras: Ints) -> Retrieval | None:
    """Search all labelled crops for each held-out one. None while there are too few to judge by."""
    identity, cameras = labels.identity[: len(embeddings)], cameras[: len(embeddings)]
    # Without a camera, a track stands in for one: its frames are too alike to count as matches for each other.
    views = np.where(cameras == NO_CAMERA, -2 - labels.tracks.lead[: len(cameras)], cameras)
    pool = Crops(embeddings, identity, views)
    # Someone who was merged with another number may have been trained on under that one.
    unseen = [number for number in _NUMBERS if labels.merges.group(number) <= _NUMBERS]
    queries, gallery = np.flatnonzero(np.isin(identity, unseen)), np.flatnonzero(identity != NOBODY)
    # Or the work would grow with the square of the pool.
    queries = queries[:: max(1, -(-len(queries) // _MOST_QUERIES))]
    scored = score_retrieval(pool[queries], pool[gallery])
    people = len(np.unique(scored.identities))
    return scored if len(scored.identities) >= _LEAST_QUERIES and people >= _LEAST_IDENTITIES else None


def same_person_threshold(embeddings: Floats, labels: Labels, cameras: Ints) -> Threshold | None:
    """From pairs of a held-out crop and a labelled one in another camera and track."""
    if (scored := score_held_out(embeddings, labels, cameras)) is None:
        return None
    identity, lead = labels.identity[: len(embeddings)], labels.tracks.lead
    is_unseen = np.isin(identity, scored.identities)
    queries = np.flatnonzero(is_unseen)[:_MOST_QUERIES]
    others = np.union1d(np.flatnonzero(identity != NOBODY)[:_MOST_COMPARED], np.flatnonzero(is_unseen)[:_MOST_COMPARED])
    cosines, same = embeddings[queries] @ embeddings[others].T, identity[queries, None] == identity[others]
    counts = (lead[queries, None] != lead[others]) & (
        (cameras[queries, None] != cameras[others]) | (cameras[others] == NO_CAMERA)
    )
    threshold = float(np.quantile(cosines[counts & ~same], 1 - _FALSE_MATCH_RATE))
    return Threshold(
        round(threshold, 4), _FALSE_MATCH_RATE, round(float(np.mean(cosines[counts & same] > threshold)), 3)
    )


def stranger_threshold(index: Index, labels: Labels) -> float:
    """A cosine to the nearest identity's centre that few strangers reach. Labelled crops play them, without their own.

    Held-out people are taken if there are enough, since training has pushed the others away from each other.
    """
    identity = labels.identity[: len(index.embeddings)]
    (known, centres), labelled = class_centres(index.steadied, identity), np.flatnonzero(identity != NOBODY)
    if len(known) < 2:
        return 1.0
    unseen = labelled[without_held_out(identity[labelled], labels) == NOBODY]
    crops = (unseen if len(unseen) >= _LEAST_QUERIES else labelled)[:_MOST_QUERIES]
    others = np.where(identity[crops, None] == known, -1, index.embeddings[crops] @ unit(centres).T)
    return float(np.quantile(others.max(axis=1), 1 - _STRANGERS_MATCHED))


def is_clearly_worse(new: Retrieval, old: Retrieval) -> bool:
    """On the same queries, mAP falls by over two points and by over two standard errors.

    The error is taken over identities, because one person's queries rise and fall together.
    """
    change = (new.average_precision - old.average_precision)[:, None]
    by_identity = class_centres(change, new.identities)[1][:, 0]
    error = by_identity.std(ddof=1) / np.sqrt(len(by_identity))
    return bool(by_identity.mean() < -max(_TOLERATED_DROP, 2 * error))
