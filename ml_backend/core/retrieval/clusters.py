"""Clusters: crops that the model puts together. They are model-labelled, and never pass for identities.

Two crops are alike as far as they share neighbours. Taking a crop's own camera apart from the others follows
CA-Jaccard (Chen et al., 2024).
"""

import numpy as np
from scipy import sparse

from ml_backend.core.arrays import NOBODY, Ints, Mask, row_blocks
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
        links, sizes = membership.T @ likeness(neighbours) @ membership, membership.sum(axis=0)
        while len(np.unique(joined := _join_best_pairs(links, sizes, is_person, apart))) < len(sizes):
            membership = _membership(np.arange(len(joined)), joined, (len(joined), joined.max() + 1))
            links, sizes, is_person = membership.T @ links @ membership, sizes @ membership, is_person @ membership > 0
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


def _join_best_pairs(links: sparse.csr_array, sizes: Ints, is_person: Mask, apart: Ints) -> Ints:
    """Each cluster's new number, after those that are each other's best have joined."""
    count, entries = len(sizes), sparse.triu(links, 1, format="coo")
    low, high = entries.row.astype(np.int64), entries.col.astype(np.int64)
    average = entries.data / (sizes[low] * sizes[high])
    allowed = (average >= _LEAST_LIKENESS) & ~(is_person[low] & is_person[high])
    allowed &= ~np.isin(low * count + high, apart.min(axis=1) * count + apart.max(axis=1))
    order = np.argsort(average[allowed], kind="stable")
    low, high, rank = low[allowed][order], high[allowed][order], np.arange(len(order))
    best = np.full(count, -1)
    for ends in (low, high):
        np.maximum.at(best, ends, rank)
    mutual, joined = (best[low] == rank) & (best[high] == rank), np.arange(count)
    joined[high[mutual]] = low[mutual]
    return np.unique(joined, return_inverse=True)[1]


def _membership(rows: Ints, columns: Ints, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), dtype=np.float32), (rows, columns)), shape=shape)
