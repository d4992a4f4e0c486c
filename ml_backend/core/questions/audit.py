"""Likely wrong labels and likely duplicate identities. Each list is worst first."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit

from ml_backend.core.arrays import NOBODY, Floats, Ints, class_centres, row_blocks, top_columns, unit
from ml_backend.core.identities.facts import Pair
from ml_backend.core.identities.labels import Labels
from ml_backend.core.retrieval.index import Index

_NEAREST, _CROWD = 60, 10
# Terms of the log-odds that two identities are one person: see docs/method.md.
_BIAS, _STANDING_OUT, _LINKED, _SMALL, _PASSED_OVER = -5.0, 12.0, 15.0, 1.0, -4.0


@dataclass(frozen=True)
class Suspect:
    crop: int
    suggested: int  # the other identity that it is most like; NOBODY if there is none
    score: float


@dataclass(frozen=True)
class Duplicate:
    pair: Pair
    score: float  # from 0 to 1


def find_suspects(index: Index, labels: Labels) -> list[Suspect]:
    """Each crop that shares an identity, by its cosine to the nearest other centre less that to its own.

    Its own centre is taken without it and its track. A label that the lead set is not doubted.
    """
    embeddings = index.embeddings
    identity = labels.identity[: len(embeddings)]
    identities, means = class_centres(embeddings, identity)
    labelled = np.flatnonzero(identity != NOBODY)
    rows = np.searchsorted(identities, identity[labelled])
    _, groups = np.unique(np.stack([labels.tracks.lead[labelled], rows]), axis=1, return_inverse=True)
    sizes, group_sizes, centres = np.bincount(rows), np.bincount(groups), unit(means)
    group_sums = class_centres(embeddings[labelled], groups)[1] * group_sizes[:, None].astype(np.float32)
    shared = sizes[rows] > group_sizes[groups]
    crops, rows, groups = labelled[shared], rows[shared], groups[shared]
    suggested, scores = np.full(len(crops), NOBODY), np.zeros(len(crops))
    for block in row_blocks(len(crops), len(identities)):
        views, own = embeddings[crops[block]], rows[block]
        fit = (views * unit(means[own] * sizes[own, None] - group_sums[groups[block]])).sum(axis=1)
        table = views @ centres.T
        table[np.arange(len(own)), own] = -np.inf
        for row, crop in enumerate(crops[block].tolist() if labels.tracks.together else ()):
            table[row, np.isin(identities, labels.ruled_out(crop))] = -np.inf
        scores[block] = table.max(axis=1, initial=0) - fit
        suggested[block] = np.where(np.isfinite(table.max(axis=1)), identities[table.argmax(axis=1)], NOBODY)
    order = np.argsort(-scores, kind="stable")
    found = map(Suspect, crops[order].tolist(), suggested[order].tolist(), scores[order].tolist())
    return [suspect for suspect in found if not labels.is_ruled(suspect.crop)]


def find_duplicates(index: Index, labels: Labels) -> list[Duplicate]:
    """Each identity with its nearest ones, but for those known to differ."""
    identity = labels.identity[: len(index.embeddings)]
    identities, means = class_centres(index.embeddings, identity)
    if len(identities) < 2:
        return []
    older, younger, standing_out = _nearest_pairs(unit(means))
    pairs = list(zip(identities[older].tolist(), identities[younger].tolist(), strict=True))
    passes, sizes = labels.merges.passed_over(), np.bincount(identity[identity != NOBODY])[identities]
    links = _links(index.graph, identity, identities)
    ends = links.sum(axis=1) + 2
    odds = (
        _BIAS
        + _STANDING_OUT * standing_out
        + _LINKED * links[older, younger] / np.sqrt(ends[older] * ends[younger])
        + _SMALL / np.minimum(sizes[older], sizes[younger])
        + _PASSED_OVER * np.minimum([passes[pair] for pair in pairs], 2)
    )
    scores, apart = expit(odds).tolist(), labels.apart()
    return [Duplicate(pairs[n], scores[n]) for n in np.argsort(-odds, kind="stable").tolist() if pairs[n] not in apart]


def _nearest_pairs(centres: Floats) -> tuple[Ints, Ints, Floats]:
    """Rows of each pair, lower first, and how far its cosine stands above those of both to their look-alikes."""
    count = min(_NEAREST, len(centres) - 1)
    nearest, cosines = np.zeros((len(centres), count), dtype=np.int64), np.zeros((len(centres), count))
    for block in row_blocks(len(centres), len(centres)):
        table = centres[block] @ centres.T
        np.fill_diagonal(table[:, block], -np.inf)
        nearest[block] = top_columns(table, count)
        cosines[block] = np.take_along_axis(table, nearest[block], axis=1)
    crowding = np.sort(cosines, axis=1)[:, -_CROWD:].sum(axis=1) / _CROWD
    rows, others = np.repeat(np.arange(len(centres)), count), nearest.ravel()
    codes, first = np.unique(np.minimum(rows, others) * len(centres) + np.maximum(rows, others), return_index=True)
    older, younger = np.divmod(codes, len(centres))
    return older, younger, cosines.ravel()[first] - (crowding[older] + crowding[younger]) / 2


def _links(graph: sparse.csr_array, identity: Ints, identities: Ints) -> sparse.csr_array:
    """(K, K): how many edges of the neighbour graph join the crops of two identities."""
    crops = np.flatnonzero(identity != NOBODY)
    entries = np.ones(len(crops)), (crops, np.searchsorted(identities, identity[crops]))
    membership = sparse.csr_array(entries, shape=(len(identity), len(identities)))
    return (membership.T @ (graph > 0) @ membership).tocsr()
