"""Clusters: crops that the model puts together. They are model-labelled, and never pass for identities.

Two crops are alike as far as they share neighbours. Taking a crop's own camera apart from the others follows
CA-Jaccard (Chen et al., 2024).
"""

import numpy as np
from scipy import sparse

from ml_backend.core.arrays import NOBODY, Floats, Ints, Mask, row_blocks
from ml_backend.core.retrieval.neighbours import Neighbours, edges_to, walk

# How many neighbours count, in a crop's own camera and in the others. It is averaged with the nearest few.
_COUNTED, _AVERAGED = (4, 10), (1, 2)
_NEGLIGIBLE, _LEAST_LIKENESS = 0.15, 0.45
# A generous count of the entries in one row of the likeness, before the negligible ones are dropped.
_ROW_ENTRIES = 1000


def find_clusters(neighbours: Neighbours, groups: Ints, is_person: Mask, apart: Ints) -> Ints:
    """Average linkage, which unlike DBSCAN does not chain half of a pool into one cluster. Returns (N,) clusters.

    It starts from `groups` (N,), numbered from 0, in which a crop of NOBODY takes no part. No cluster gets two groups
    that are each a known person (G,), or both groups of a pair in `apart` (P, 2).
    """
    crops = np.flatnonzero(groups != NOBODY)
    clusters: Ints = np.arange(len(is_person))
    if len(crops):
        membership = _membership(crops, groups[crops], (len(groups), len(is_person)))
        links, sizes = _summed(likeness(neighbours), membership), membership.sum(axis=0)
        while (pairs := _joinable_pairs(links, sizes, is_person, apart)).size:
            joined = _join_best(pairs, len(sizes))
            # A mean is never above its parts, so a cluster that can join none now never will. Its links are dropped.
            unfinished = np.flatnonzero(np.bincount(pairs.ravel()))
            links = _summed(links, _membership(unfinished, joined[unfinished], (len(joined), joined.max() + 1)))
            sizes, is_person = np.bincount(joined, sizes), np.bincount(joined, is_person) > 0
            clusters, apart = joined[clusters], joined[apart]
    found = np.full(len(groups), NOBODY)
    found[crops] = clusters[groups[crops]]
    return found


def likeness(neighbours: Neighbours) -> sparse.csr_array:
    """(N, N): the Bhattacharyya coefficient of two crops' weights on their mutual neighbours, from 0 to 1."""
    crops, cosines = neighbours
    itself = sparse.eye_array(len(crops), dtype=np.float32)
    weights, present = np.exp(2 * cosines - 2), np.isfinite(cosines).astype(np.float32)
    near, nearest = (
        edges_to(crops[:, 0, :own], values[:, 0, :own]) + edges_to(crops[:, 1, :other], values[:, 1, :other])
        for values, (own, other) in ((weights, _COUNTED), (present, _AVERAGED))
    )
    roots = (walk(nearest + itself) @ walk(near.minimum(near.T) + itself)).sqrt().tocsr()
    columns, parts = roots.T.tocsr(), []
    for block in row_blocks(len(crops), _ROW_ENTRIES):
        part = roots[block] @ columns
        part.data[part.data < _NEGLIGIBLE] = 0
        part.eliminate_zeros()
        parts.append(part.copy())
    return sparse.vstack(parts, format="csr")


def _joinable_pairs(links: sparse.csr_array, sizes: Floats, is_person: Mask, apart: Ints) -> Ints:
    """(2, P): the lower and the higher cluster of each pair, with the likest pair last."""
    count, entries = len(sizes), sparse.triu(links, 1, format="coo")
    low, high = pairs = np.array([entries.row, entries.col], dtype=np.int64)
    average = entries.data / (sizes[low] * sizes[high]).astype(np.float32)
    allowed = (average >= _LEAST_LIKENESS) & ~(is_person[low] & is_person[high])
    allowed &= ~np.isin(low * count + high, apart.min(axis=1) * count + apart.max(axis=1))
    return pairs[:, allowed][:, np.argsort(average[allowed], kind="stable")]


def _join_best(pairs: Ints, count: int) -> Ints:
    """Each cluster's new number, after those that are each other's best have joined."""
    rank, best = np.arange(pairs.shape[1]), np.full(count, -1)
    for ends in pairs:
        np.maximum.at(best, ends, rank)
    low, high = pairs[:, (best[pairs] == rank).all(axis=0)]
    joined = np.arange(count)
    joined[high] = low
    return np.unique(joined, return_inverse=True)[1]


def _summed(links: sparse.csr_array, membership: sparse.csr_array) -> sparse.csr_array:
    return membership.T.tocsr() @ links @ membership


def _membership(rows: Ints, columns: Ints, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), dtype=np.float32), (rows, columns)), shape=shape)
