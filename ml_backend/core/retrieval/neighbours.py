"""Each crop's nearest neighbours, in its own camera and in the others, and the graph that they form."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ml_backend.core.arrays import Floats, Ints, row_blocks, top_columns
from ml_backend.core.retrieval.cells import cells

NEIGHBOURS = 10
# Past this many crops, each is compared with the crops of its nearest cells only.
EXACT_UP_TO = 20_000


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
    nearest = top_columns(cosines, NEIGHBOURS)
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
    for members, visitors in [(everyone, everyone)] if exact else cells(embeddings):
        targets = embeddings[members]
        for block in row_blocks(len(visitors), len(members)):
            asking = visitors[block]
            table = embeddings[asking] @ targets.T
            np.copyto(table, -np.inf, where=apart[asking, None] == apart[members])
            # Most cells hold nobody nearer than a visitor has found already.
            gains = table.max(axis=1) > cosines[asking].min(axis=1)
            asking, table = asking[gains], table[gains]
            found = top_columns(table, NEIGHBOURS)
            both = np.hstack([neighbours[asking], members[found]])
            their_cosines = np.hstack([cosines[asking], np.take_along_axis(table, found, axis=1)])
            kept = top_columns(their_cosines, NEIGHBOURS)
            neighbours[asking] = np.take_along_axis(both, kept, axis=1)
            cosines[asking] = np.take_along_axis(their_cosines, kept, axis=1)
    return neighbours, cosines
