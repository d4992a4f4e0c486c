"""Label spreading. What comes out is model-labelled: it feeds training and selection, nothing else."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ml_backend.core.arrays import NOBODY, Floats, Ints
from ml_backend.core.retrieval.neighbours import walk

_STEPS = 15
# Smaller chances are dropped, which keeps the crops-by-identities table sparse.
_NEGLIGIBLE = 0.004
_LEAST_CHANCE = 0.05
_LEAST_SHARE = 0.6


@dataclass(frozen=True)
class Spread:
    labels: Ints  # (N,) people's labels, and the spread ones where one identity clearly leads
    chance: Floats  # (N,) that a walk from the crop ends at the leading identity


def spread_labels(graph: sparse.csr_array, labels: Ints) -> Spread:
    """Walk at random from each crop until a labelled crop is reached, and see who that tends to be."""
    labelled = np.flatnonzero(labels != NOBODY)
    if not len(labelled):
        return Spread(labels.copy(), np.zeros(len(labels), dtype=np.float32))
    identities, columns = np.unique(labels[labelled], return_inverse=True)
    ends = sparse.csr_array(
        (np.ones(len(labelled), dtype=np.float32), (labelled, columns)),
        shape=(len(labels), len(identities)),
    )
    step = (sparse.diags_array((labels == NOBODY).astype(np.float32)) @ walk(graph)).tocsr()
    reached = ends
    for _ in range(_STEPS):
        reached = step @ reached + ends
        reached.data[reached.data < _NEGLIGIBLE] = 0
        reached.eliminate_zeros()
    chance = reached.max(axis=1).toarray().ravel()
    clear = (chance > _LEAST_CHANCE) & (chance > _LEAST_SHARE * reached.sum(axis=1))
    return Spread(np.where(clear, identities[reached.argmax(axis=1).ravel()], NOBODY), chance)
