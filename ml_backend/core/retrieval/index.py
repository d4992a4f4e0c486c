"""The index: the pool as the newest model and light metric see it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ml_backend.core.arrays import Floats, Ints, Mask, row_blocks, unit
from ml_backend.core.retrieval.light_metric import Metric, fit_metric
from ml_backend.core.retrieval.neighbours import Neighbours, find_neighbours, mutual_graph, walk


@dataclass(frozen=True)
class Index:
    metric: Metric
    embeddings: Floats  # (N, d) of length one
    graph: sparse.csr_array  # (N, N)
    neighbours: Neighbours | None  # only clustering needs them, and workspace format 1 did not store them

    @cached_property
    def steadied(self) -> Floats:
        """A crop's neighbours are mostly other views of its person, so blending them in steadies it."""
        steps, blended = walk(self.graph), np.empty_like(self.embeddings)
        for block in row_blocks(*blended.shape):
            blended[block] = unit(self.embeddings[block] + steps[block] @ self.embeddings)
        return blended

    def neighbours_among(self, cameras: Ints) -> Neighbours:
        return self.neighbours or find_neighbours(self.embeddings, cameras[: len(self.embeddings)])

    def graph_without(self, left_out: Mask) -> sparse.csr_array:
        """The graph over `len(left_out)` crops. Crops imported since the index have no neighbours."""
        graph = self.graph.copy()
        graph.resize((len(left_out),) * 2)
        keep = sparse.diags_array((~left_out).astype(np.float32))
        return (keep @ graph @ keep).tocsr()


def fit_index(features: Floats, labels: Ints, cameras: Ints, confirmed: Ints | None = None) -> Index:
    """`confirmed` are people's own labels, if `labels` also hold the model's. The features may lack the last crops."""
    labels, cameras = labels[: len(features)], cameras[: len(features)]
    metric = fit_metric(features, labels, labels if confirmed is None else confirmed[: len(features)], cameras)
    embeddings = metric(features, cameras)
    neighbours = find_neighbours(embeddings, cameras)
    return Index(metric, embeddings, mutual_graph(neighbours), neighbours)
