"""Cutting a large pool into cells, so that each crop need only be compared with a few of them."""

import math

import numpy as np

from ml_backend.core.arrays import Floats, Ints, class_centres, row_blocks, top_columns, unit

_CELL_SIZE, _SAMPLED_PER_CELL = 256, 96
_CELLS_SEARCHED = 32
_CELLS_PER_REGION = 500


def cells(embeddings: Floats) -> list[tuple[Ints, Ints]]:
    """For each cell: the crops in it, and the crops that search it."""
    centres, own, searched = _centres(embeddings), [], []
    for block in row_blocks(len(embeddings), len(centres)):
        table = embeddings[block] @ centres.T
        own.append(table.argmax(axis=1)[:, None])
        # A copy, since a view would keep the order of the whole table alive.
        searched.append(top_columns(table, _CELLS_SEARCHED).astype(np.int32))
    members, visitors = (_crops_by_cell(np.vstack(each), len(centres)) for each in (own, searched))
    return [cell for cell in zip(members, visitors, strict=True) if len(cell[0])]


def _centres(embeddings: Floats) -> Floats:
    """Fitting them all at once would grow with the square of the pool, so each region of a sample gets its own."""
    count = max(1, len(embeddings) // _CELL_SIZE)
    sample = embeddings[np.random.default_rng(0).permutation(len(embeddings))[: count * _SAMPLED_PER_CELL]]
    regions = _nearest(sample, _k_means(sample, math.ceil(count / _CELLS_PER_REGION)))
    parts = (sample[regions == region] for region in np.unique(regions))
    return np.vstack([_k_means(part, math.ceil(len(part) / _SAMPLED_PER_CELL)) for part in parts])


def _k_means(shuffled: Floats, count: int) -> Floats:
    centres = shuffled[:count]
    for _ in range(3):
        centres = unit(class_centres(shuffled, _nearest(shuffled, centres))[1])
    return centres


def _nearest(vectors: Floats, centres: Floats) -> Ints:
    blocks = row_blocks(len(vectors), len(centres))
    return np.concatenate([(vectors[block] @ centres.T).argmax(axis=1) for block in blocks])


def _crops_by_cell(cells_of_crop: Ints, count: int) -> list[Ints]:
    flat = cells_of_crop.ravel()
    crops = np.argsort(flat, kind="stable") // cells_of_crop.shape[1]
    return np.split(crops, np.cumsum(np.bincount(flat, minlength=count))[:-1])
