"""Array types and the small operations that the rest of the core shares."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

NOBODY = -1
NO_CAMERA = -1

_BLOCK_CELLS = 8_000_000


def unit(vectors: Floats) -> Floats:
    """Scale each row to length one. A row of zeros stays zero."""
    length = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(length, 1e-12))


def row_blocks(rows: int, columns: int) -> Iterator[slice]:
    """Slices of rows, sized so that a rows-by-columns table is never held whole."""
    step = max(1, _BLOCK_CELLS // max(columns, 1))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def paired_dots(vectors: Floats, one: Ints, other: Ints) -> Floats:
    """The dot product of each pair of rows."""
    blocks = row_blocks(len(one), vectors.shape[1])
    return np.concatenate([np.einsum("nd,nd->n", vectors[one[block]], vectors[other[block]]) for block in blocks])


def class_centres(features: Floats, labels: Ints) -> tuple[Ints, Floats]:
    """Eq. 11: the identities in rising order (K,) and the mean feature of each (K, D)."""
    labelled = np.flatnonzero(labels != NOBODY)
    identities, rows, sizes = np.unique(labels[labelled], return_inverse=True, return_counts=True)
    averaging = sparse.csr_array(
        (1 / sizes[rows], (rows, labelled)), shape=(len(identities), len(labels)), dtype=np.float32
    )
    return identities, averaging @ features


def top_columns(table: Floats, count: int) -> Ints:
    """The columns of each row's highest values, in no order."""
    count = min(count, table.shape[1])
    return np.argpartition(table, -count, axis=1)[:, -count:]


def highest(scores: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Positions of the highest scores, best first. Ties fall by the seed, not by import order."""
    return np.lexsort((rng.random(len(scores)), -scores))[:count]
