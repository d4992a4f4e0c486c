"""AHSM's two stages, hard and then non-redundant, measured on the pool's neighbour graph.

A crop is hard when spreading cannot settle who it is. The batch is then built greedily: the next
crop is the one whose answer would settle the most hardness around it that is not yet spoken for.
"""

import heapq

import numpy as np
from scipy import sparse

from ml_backend.core.arrays import NOBODY
from ml_backend.core.questions.question import Question
from ml_backend.core.retrieval.neighbours import walk
from ml_backend.core.retrieval.spreading import spread_labels
from ml_backend.core.strategies.choice import Choice, about_crops


def select_ahsm_plus(choice: Choice) -> list[Question]:
    hardness = np.maximum(1 - spread_labels(choice.graph, choice.labels).chance, 0) + 1e-3
    hardness[choice.labels != NOBODY] = 0
    # Answers that are still to come will settle the crops around them, whatever they say.
    hardness *= np.maximum(1 - spread_labels(choice.graph, np.where(choice.waiting, 1, NOBODY)).chance, 0)
    reach = _reach(choice.graph)

    # Gains only fall as crops are picked, so a stale gain is a bound and most are never recomputed.
    gains = (reach @ hardness)[choice.available]
    ties = choice.rng.random(len(gains))
    heap = list(zip((-gains).tolist(), ties.tolist(), choice.available.tolist(), strict=True))
    heapq.heapify(heap)
    picked: list[int] = []
    while len(picked) < choice.count:
        _, tie, best = heapq.heappop(heap)
        row = slice(reach.indptr[best], reach.indptr[best + 1])
        others, shares = reach.indices[row], reach.data[row]
        gain = float(shares @ hardness[others])
        if heap and gain < -heap[0][0]:
            heapq.heappush(heap, (-gain, tie, best))
        else:
            picked.append(best)
            hardness[others] *= 1 - shares
    return about_crops(np.array(picked))


def _reach(graph: sparse.csr_array) -> sparse.csr_array:
    """Entry (i, j): how far an answer for crop i would settle crop j, from 0 to 1, over two steps."""
    lazy = (walk(graph) + sparse.eye_array(graph.shape[0])) / 2
    two_steps = (lazy @ lazy).tocsr()
    return (sparse.diags_array(1 / two_steps.max(axis=1).toarray().ravel()) @ two_steps).T.tocsr()
