"""Each crop's nearest neighbours, in its own camera and in the others, and the graph that they form."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ml_backend.core.arrays import Floats, Ints, class_centres, row_blocks, unit

NEIGHBOURS = 10
# Past this many crops, each is compared with the crops of its nearest cells only.
EXACT_UP_TO = 20_000
_CELL_SIZE, _SAMPLED_PER_CELL = 256, 96
_CELLS_SEARCHED = 32


class Neighbours(NamedTuple):
    """Both are (N, 2, NEIGHBOURS): those in a crop's own camera, then those in others, each nearest first."""

    crops: Ints
    cosines: Floats  # -inf in an empty place

    def in_any_camera(self) -> tuple[Ints, Floats]:
        return self.crops.reshape(len(self.crops), -1), self.cosines.reshape(len(self.crops), -1)


def find_neighbours(embeddings: Floats, cameras: Ints) -> Neighbours:
    """A crop's own camera is searched apart, since its look-alikes there would crowd out all others."""
    shape = len(embeddings), 2, NEIGHBOURS
    crops, cosines = np.zeros(shape, dtype=np.int32), np.full(shape, -np.inf, dtype=np.float32)
    known = np.unique(cameras)
    for members in (np.flatnonzero(cameras == camera) for camera in known):
        found, cosines[members, 0] = nearest_neighbours(embeddings[members], exact=len(members) <= EXACT_UP_TO)
        crops[members, 0] = members[found]
    if len(known) > 1:
        crops[:, 1], cosines[:, 1] = nearest_neighbours(embeddings, cameras, exact=len(embeddings) <= EXACT_UP_TO)
    order = np.argsort(-cosines, axis=2, kind="stable")
    return Neighbours(np.take_along_axis(crops, order, axis=2), np.take_along_axis(cosines, order, axis=2))


def mutual_graph(neighbours: Neighbours) -> sparse.csr_array:
    """A symmetric (N, N) graph that joins two crops when each is among the other's nearest, in whichever camera."""
    crops, cosines = neighbours.in_any_camera()
    nearest = _top_columns(cosines, NEIGHBOURS)
    weights = np.maximum(np.take_along_axis(cosines, nearest, axis=1), 0) ** 3
    directed = edges_to(np.take_along_axis(crops, nearest, axis=1), weights)
    return directed.minimum(directed.T).tocsr()


def edges_to(crops: Ints, weights: Floats) -> sparse.csr_array:
    """(N, N), from (N, k) ends and their weights. A weight of zero is no edge."""
    rows, columns = np.nonzero(weights)
    ends = rows.astype(np.int32), crops[rows, columns]
    return sparse.csr_array((weights[rows, columns], ends), shape=(len(crops),) * 2, dtype=np.float32)


def walk(graph: sparse.csr_array) -> sparse.csr_array:
    """The chance of stepping from each crop to each of its neighbours."""
    return (sparse.diags_array(1 / (graph.sum(axis=1) + 1e-6)) @ graph).tocsr()


def nearest_neighbours(embeddings: Floats, cameras: Ints | None = None, *, exact: bool) -> tuple[Ints, Floats]:
    """Each crop's neighbours and its cosines to them, both (N, k). With `cameras`, only those in other cameras."""
    crops = len(embeddings)
    neighbours = np.zeros((crops, NEIGHBOURS), dtype=np.int64)
    cosines = np.full((crops, NEIGHBOURS), -np.inf, dtype=np.float32)
    everyone = np.arange(crops, dtype=np.int32)
    apart = everyone if cameras is None else cameras
    for members, visitors in [(everyone, everyone)] if exact else _cells(embeddings):
        targets = embeddings[members]
        for block in row_blocks(len(visitors), len(members)):
            asking = visitors[block]
            table = embeddings[asking] @ targets.T
            np.copyto(table, -np.inf, where=apart[asking, None] == apart[members])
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
