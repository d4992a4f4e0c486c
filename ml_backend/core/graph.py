"""The pool's mutual nearest-neighbour graph."""

import numpy as np
from scipy import sparse

from ml_backend.core.arrays import Floats, Ints, class_centres, row_blocks, unit

NEIGHBOURS = 10
# Past this many crops, each is compared with the crops of its nearest cells only.
EXACT_UP_TO = 20_000
_CELL_SIZE = 256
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
    crops = len(embeddings)
    seeds = np.random.default_rng(0).choice(crops, max(1, crops // _CELL_SIZE), replace=False)
    centres = embeddings[seeds]

    def nearest_cells(count: int) -> Ints:
        blocks = row_blocks(crops, len(centres))
        return np.vstack([_top_columns(embeddings[block] @ centres.T, count) for block in blocks])

    for _ in range(3):
        centres = unit(class_centres(embeddings, nearest_cells(1)[:, 0])[1])
    members = _crops_by_cell(nearest_cells(1), len(centres))
    visitors = _crops_by_cell(nearest_cells(_CELLS_SEARCHED), len(centres))
    return [cell for cell in zip(members, visitors, strict=True) if len(cell[0])]


def _crops_by_cell(cells_of_crop: Ints, cells: int) -> list[Ints]:
    flat = cells_of_crop.ravel()
    crops = np.argsort(flat, kind="stable") // cells_of_crop.shape[1]
    return np.split(crops, np.cumsum(np.bincount(flat, minlength=cells))[:-1])
