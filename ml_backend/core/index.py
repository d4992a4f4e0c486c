"""The index: the pool as the newest model and light metric see it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ml_backend.core.arrays import Floats, Ints, Mask, unit
from ml_backend.core.graph import mutual_graph
from ml_backend.core.metric import fit_metric


@dataclass(frozen=True)
class Index:
    metric: Floats  # (D, d) from a model's features to embeddings
    embeddings: Floats  # (N, d) of length one
    graph: sparse.csr_array  # (N, N)

    def graph_without(self, left_out: Mask) -> sparse.csr_array:
        """The graph over `len(left_out)` crops. Crops imported since the index have no neighbours."""
        graph = self.graph.copy()
        graph.resize((len(left_out),) * 2)
        keep = sparse.diags_array((~left_out).astype(np.float32))
        return (keep @ graph @ keep).tocsr()


def fit_index(features: Floats, labels: Ints) -> Index:
    metric = fit_metric(features, labels)
    embeddings = unit(features @ metric)
    return Index(metric, embeddings, mutual_graph(embeddings))
