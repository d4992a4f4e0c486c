"""Retrieval accuracy by the Market-1501 protocol, the accuracy of labels, and calibration error."""

from dataclasses import dataclass

import numpy as np

from ml_backend.core.arrays import NO_CAMERA, NOBODY, Floats, Ints, row_blocks


@dataclass(frozen=True)
class Crops:
    """One side of an evaluation. A gallery crop of NOBODY is a distractor; leave junk out."""

    embeddings: Floats
    identities: Ints
    cameras: Ints

    def __getitem__(self, rows: Ints | slice) -> "Crops":
        return Crops(self.embeddings[rows], self.identities[rows], self.cameras[rows])


@dataclass(frozen=True)
class Retrieval:
    """One entry for each query that has a true match. The other queries are not scored."""

    identities: Ints
    first_match: Ints  # 1 is the top of the list
    average_precision: Floats

    def accuracies(self) -> dict[str, float]:
        ranks = {f"rank{k}": float(np.mean(self.first_match <= k)) for k in (1, 5, 10)}
        return {**ranks, "map": float(self.average_precision.mean())}


def score_retrieval(query: Crops, gallery: Crops) -> Retrieval:
    """Rank the gallery by cosine for each query. A tie counts against the true match.

    Gallery crops with both the query's person and its camera are ignored, if its camera is known.
    """
    identities, first_matches, precisions = [], [], []
    for block in row_blocks(len(query.identities), len(gallery.identities)):
        part = query[block]
        distances = 1 - part.embeddings @ gallery.embeddings.T
        for row, identity, camera in zip(distances, part.identities, part.cameras, strict=True):
            same = gallery.identities == identity
            matches = np.sort(row[same & ((gallery.cameras != camera) | (camera == NO_CAMERA))])
            if identity == NOBODY or not len(matches):
                continue
            found = np.arange(1, len(matches) + 1)
            places = found + np.searchsorted(np.sort(row[~same]), matches, side="right")
            identities.append(identity)
            first_matches.append(places[0])
            precisions.append(np.mean(found / places))
    return Retrieval(np.array(identities), np.array(first_matches), np.array(precisions))


def score_single_shot(query: Crops, gallery: Crops, draws: int = 100) -> dict[str, float]:
    """CUHK03's protocol: CMC against one gallery crop of each person, drawn many times. mAP is the usual one."""
    rng, firsts = np.random.default_rng(0), []
    people = [np.flatnonzero(gallery.identities == person) for person in np.unique(gallery.identities)]
    drawn = np.stack([rng.choice(crops, draws) for crops in people])
    for embedding, identity, camera in zip(query.embeddings, query.identities, query.cameras, strict=True):
        cosines, same = gallery.embeddings @ embedding, gallery.identities == identity
        if len(matches := cosines[same & (gallery.cameras != camera)]):
            strangers = cosines[drawn[~same[drawn[:, 0]]]]
            firsts.append(1 + (strangers >= rng.choice(matches, draws)).sum(axis=0))
    ranks = {f"rank{k}": float(np.mean(np.array(firsts) <= k)) for k in (1, 5, 10)}
    return score_retrieval(query, gallery).accuracies() | ranks


def pairwise_accuracy(labels: Ints, truth: Ints) -> tuple[float, float]:
    """Over pairs of crops: the precision and recall of "these two show one person". Without any pair, 1.

    A crop of NOBODY counts as a person of its own.
    """
    labels, truth = (np.where(each == NOBODY, -1 - np.arange(len(each)), each) for each in (labels, truth))

    def pairs(*keys: Ints) -> int:
        sizes = np.unique(np.stack(keys), axis=1, return_counts=True)[1]
        return int((sizes * (sizes - 1) // 2).sum())

    right, claimed, true = pairs(labels, truth), pairs(labels), pairs(truth)
    return right / claimed if claimed else 1.0, right / true if true else 1.0


def calibration_error(confidence: Floats, correct: Floats, bins: int = 10) -> float:
    """Expected calibration error, over bins of equal width."""
    which = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(which, weights=confidence - correct)).sum() / len(confidence))
