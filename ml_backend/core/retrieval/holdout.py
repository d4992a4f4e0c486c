"""Labelled identities that no model trains on, so that models can be judged on them."""

import numpy as np

from ml_backend.core.arrays import NO_CAMERA, NOBODY, Floats, Ints, Mask, class_centres
from ml_backend.core.retrieval.scoring import Crops, Retrieval, score_retrieval

# Chosen by number, which never changes meaning: a held-out identity is never trained on later.
_EVERY = 10
_MOST = 40
_LEAST_QUERIES, _MOST_QUERIES = 30, 600
_LEAST_IDENTITIES = 4
_TOLERATED_DROP = 0.02


def is_held_out(labels: Ints) -> Mask:
    return np.asarray((labels != NOBODY) & (labels % _EVERY == 0) & (labels <= _EVERY * _MOST))


def score_held_out(embeddings: Floats, labels: Ints, cameras: Ints) -> Retrieval | None:
    """Search all labelled crops for each held-out one. None while there are too few to judge by."""
    # A crop without a camera is its own camera, so it cannot be its own match.
    views = np.where(cameras == NO_CAMERA, -2 - np.arange(len(cameras)), cameras)
    pool = Crops(embeddings, labels, views)
    queries, gallery = np.flatnonzero(is_held_out(labels)), np.flatnonzero(labels != NOBODY)
    # Or the work would grow with the square of the pool.
    queries = queries[:: max(1, -(-len(queries) // _MOST_QUERIES))]
    scored = score_retrieval(pool[queries], pool[gallery])
    people = len(np.unique(scored.identities))
    return scored if len(scored.identities) >= _LEAST_QUERIES and people >= _LEAST_IDENTITIES else None


def is_clearly_worse(new: Retrieval, old: Retrieval) -> bool:
    """On the same queries, mAP falls by over two points and by over two standard errors.

    The error is taken over identities, because one person's queries rise and fall together.
    """
    change = (new.average_precision - old.average_precision)[:, None]
    by_identity = class_centres(change, new.identities)[1][:, 0]
    error = by_identity.std(ddof=1) / np.sqrt(len(by_identity))
    return bool(by_identity.mean() < -max(_TOLERATED_DROP, 2 * error))
