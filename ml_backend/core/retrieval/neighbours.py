"""The pool's mutual nearest-neighbour graph."""

import numpy as np
from scipy import sparse

from ml_backend.core.arrays import Floats, Ints, class_centres, row_blocks, unit

NEIGHBOURS = 10
# Past this many crops, each is compared with the crops of its nearest cells only.
EXACT_UP_TO = 20_000
_CELL_SIZE, _SAMPLED_PER_CELL = 256, 96
_CELLS_SEARCHED = 32


def mutual_graph(embeddings: Floats) -> sparse.csr_array:
    """A symmetric (N, N) graph that joins two crops when each is among the other's nearest."""
    crops = len(embeddings)
    neighbours, cosines = nearest_neighbours(embeddings, exact=crops <= EXACT_UP_TO)
    rows = np.repeat(np.arange(crops), neighbours.shape[1])
    weights = np.maximum(cosines.ravel(), 0) ** 3
    directed = sparse.csr_array((weights, (rows, neighbours.ravel())), shape=(crops, crops))
    mutual = directed.minimum(directed.T).tocsr()
    mutual.eliminate_zeros()
    return mutual


def walk(graph: sparse.csr_array) -> sparse.csr_array:
    """The chance of stepping from each crop to each of its neighbours."""
    return (sparse.diags_array(1 / (graph.sum(axis=1) + 1e-6)) @ graph).tocsr()


def nearest_neighbours(embeddings: Floats, *, exact: bool) -> tuple[Ints, Floats]:
    """Each crop's neighbours and its cosines to them, both (N, k). An empty place has cosine -inf."""
    crops = len(embeddings)
    neighbours = np.zeros((crops, NEIGHBOURS), dtype=np.int64)
    cosines = np.full((crops, NEIGHBOURS), -np.inf, dtype=np.float32)
    everyone = np.arange(crops)
    for members, visitors in [(everyone, everyone)] if exact else _cells(embeddings):
        targets = embeddings[members]
        for block in row_blocks(len(visitors), len(members)):
            asking = visitors[block]
            table = embeddings[asking] @ targets.T
            inside = np.flatnonzero(np.isin(asking, members))
            table[inside, np.searchsorted(members, asking[inside])] = -np.inf
            # Most cells hold nobody nearer than a visitor has found already.
            gains = table.max(axis=1) > cosines[asking].min(axis=1)
            asking, table = asking[gains], table[gains]
            found = _top_columns(table, NEIGHBOURS)
            both = np.hstack([neighbours[asking], members[found]])
            their_cosines = np.hstack([cosines[asking], np.take_along_axis(table, found, axis=1)])
            kept = _top_columns(their_cosines, NEIGHBOURS)
            neighbours[asking] = np.take_along_axis(both, kept, axis=1)
            cosines[asking] = np.take_along_axis(their_cosines, kept, axis=1)
    return neighbours, cosines


def _top_columns(table: Floats, count: int) -> Ints:
    count = min(count, table.shape[1])
    return np.argpartition(table, -count, axis=1)[:, -count:]


def _cells(embeddings: Floats) -> list[tuple[Ints, Ints]]:
    """Spherical k-means. For each cell: the crops in it, and the crops that search it."""
    # Setting crops against centres grows with the square of the pool, so the centres are fitted to a sample.
    cells = max(1, len(embeddings) // _CELL_SIZE)
    sample = embeddings[np.random.default_rng(0).permutation(len(embeddings))[: cells * _SAMPLED_PER_CELL]]
    centres = sample[:cells]
    for _ in range(3):
        nearest = [(sample[block] @ centres.T).argmax(axis=1) for block in row_blocks(len(sample), len(centres))]
        centres = unit(class_centres(sample, np.concatenate(nearest))[1])
    own, searched = [], []
    for block in row_blocks(len(embeddings), len(centres)):
        table = embeddings[block] @ centres.T
        own.append(table.argmax(axis=1)[:, None])
        # A copy, since a view would keep the order of the whole table alive.
        searched.append(_top_columns(table, _CELLS_SEARCHED).astype(np.int32))
    members, visitors = (_crops_by_cell(np.vstack(each), len(centres)) for each in (own, searched))
    return [cell for cell in zip(members, visitors, strict=True) if len(cell[0])]


def _crops_by_cell(cells_of_crop: Ints, cells: int) -> list[Ints]:
    flat = cells_of_crop.ravel()
    crops = np.argsort(flat, kind="stable") // cells_of_crop.shape[1]
    return np.split(crops, np.cumsum(np.bincount(flat, minlength=cells))[:-1])
