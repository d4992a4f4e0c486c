"""Each unlabelled crop's nearest identity, and the terms that speak for it."""

from collections import defaultdict

import numpy as np
from scipy import sparse

from ml_backend.core.arrays import NOBODY, Floats, Ints, class_centres, row_blocks, unit
from ml_backend.core.identities.labels import Labels
from ml_backend.core.retrieval.clusters import likeness
from ml_backend.core.retrieval.index import Index
from ml_backend.core.retrieval.spreading import spread_labels

_CLOSE, _CROWD = 5, 30


def best_matches(index: Index, labels: Labels, crops: Ints, cameras: Ints) -> tuple[Ints, Floats]:
    """A stranger who looks like a known person mostly has closer matches of their own, or that person has."""
    embeddings, identity = index.embeddings, labels.identity[: len(index.embeddings)]
    known, centres = class_centres(embeddings, identity)
    labelled = np.flatnonzero(identity != NOBODY)
    entries = np.ones(len(labelled), np.float32), (np.searchsorted(known, identity[labelled]), labelled)
    members, centres = sparse.csr_array(entries, (len(known), len(identity))), unit(centres)
    best, first, second, rivals = _nearest_centres(index, labels, crops, known, centres)
    neighbours, sizes = index.neighbours_among(cameras), members.sum(axis=1)
    near = -np.sort(-np.nan_to_num(neighbours.in_any_camera()[1], neginf=0), axis=1)
    close, crowd = near[:, :_CLOSE].mean(axis=1), near[:, _CLOSE:].mean(axis=1)
    views = np.split(members.indices, members.indptr[1:-1])
    nearest_view = np.array(
        [(embeddings[views[row]] @ embeddings[c]).max() for c, row in zip(crops, best, strict=True)]
    )
    margins = (
        first - second,
        nearest_view - close[crops],
        nearest_view - crowd[crops],
        (embeddings[crops] * centres[best]).sum(axis=1) - (members @ crowd / sizes)[best],
        first - rivals[:_CLOSE].mean(axis=0)[best],
        first - rivals[len(rivals) // 3 :].mean(axis=0)[best],
    )
    alike, spread = likeness(neighbours)[crops], spread_labels(index.graph, identity)
    terms = (
        *(margin / (close.mean() - crowd.mean() + 1e-3) for margin in margins),
        np.sqrt((alike @ members.T)[np.arange(len(crops)), best] / alike.sum(axis=1)),
        spread.chance[crops] * (spread.labels[crops] == known[best]),
        np.log(sizes[best]),
    )
    return np.where(first > -1, known[best], NOBODY), _with_look_alikes(np.stack(terms, axis=1), alike[:, crops], best)


def _with_look_alikes(terms: Floats, alike: sparse.csr_array, best: Ints) -> Floats:
    """Adds the mean terms of the look-alikes that have the same nearest identity, and their share of all."""
    pairs = alike.maximum(sparse.eye_array(len(best))).tocoo()
    agreeing = sparse.csr_array((pairs.data * (best[pairs.row] == best[pairs.col]), pairs.coords), pairs.shape)
    agreement = agreeing.sum(axis=1)
    return np.column_stack([terms, agreeing @ terms / agreement[:, None], agreement / pairs.sum(axis=1)])


def _nearest_centres(
    index: Index, labels: Labels, crops: Ints, known: Ints, centres: Floats
) -> tuple[Ints, Floats, Floats, Floats]:
    """The row of each crop's nearest centre, and its two highest cosines. Then each centre's highest ones, falling."""
    leads, tracks = np.unique(labels.tracks.lead[crops], return_inverse=True)
    wanted, best, highest = unit(class_centres(index.steadied[crops], tracks)[1]), [], []
    rivals: Floats = np.zeros((0, len(known)), dtype=np.float32)
    denied = defaultdict(list)
    for crop, number in labels.denials():
        denied[labels.tracks.lead[crop]].append(number)
    for block in row_blocks(len(leads), len(known)):
        table = wanted[block] @ centres.T
        for row, lead in enumerate(leads[block].tolist()):
            if lead in denied or labels.tracks.together:
                table[row, np.isin(known, [*denied[lead], *labels.ruled_out(lead)])] = -1
        best.append(table.argmax(axis=1))
        highest.append(np.partition(table, -2, axis=1)[:, -2:])
        rivals = -np.sort(-np.vstack([rivals, table]), axis=0)[:_CROWD]
    second, first = np.concatenate(highest)[tracks].T
    return np.concatenate(best)[tracks], first, second, rivals
