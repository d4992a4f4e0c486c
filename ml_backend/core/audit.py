"""Likely wrong labels and likely duplicate identities. Each list is worst first."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ml_backend.core.answers import Pair
from ml_backend.core.arrays import NO_CAMERA, NOBODY, Floats, Ints, class_centres, row_blocks, unit
from ml_backend.core.idrm import Gallery
from ml_backend.core.labels import Labels

_NEAREST, _CROWD = 60, 10
# The log-odds that two identities are one person: see docs/method.md.
_BIAS, _STANDING_OUT, _PASSED_OVER, _SHARED_CAMERAS, _MADE_LATE = -2.5, 15.0, -3.0, -1.0, 1.5


@dataclass(frozen=True)
class Suspect:
    crop: int
    suggested: int  # the other identity that it is most like; NOBODY if there is none
    score: float


@dataclass(frozen=True)
class Duplicate:
    pair: Pair
    score: float  # from 0 to 1


def find_suspects(gallery: Gallery, labels: Labels) -> list[Suspect]:
    """Each crop that shares an identity, by its cosine to the nearest other centre less that to its own.

    Its own centre is taken without it. A label that the lead set is not doubted.
    """
    embeddings = gallery.embeddings
    identity = labels.identity[: len(embeddings)]
    identities, means = class_centres(embeddings, identity)
    labelled = np.flatnonzero(identity != NOBODY)
    rows = np.searchsorted(identities, identity[labelled])
    sizes, centres = np.bincount(rows), unit(means)
    crops, rows = labelled[sizes[rows] > 1], rows[sizes[rows] > 1]
    suggested, scores = np.full(len(crops), NOBODY), np.zeros(len(crops))
    for block in row_blocks(len(crops), len(identities)):
        views, own = embeddings[crops[block]], rows[block]
        fit = (views * unit(means[own] * sizes[own, None] - views)).sum(axis=1)
        table = views @ centres.T
        table[np.arange(len(own)), own] = -np.inf
        scores[block] = table.max(axis=1, initial=0) - fit
        if len(identities) > 1:
            suggested[block] = identities[table.argmax(axis=1)]
    order = np.argsort(-scores, kind="stable")
    found = map(Suspect, crops[order].tolist(), suggested[order].tolist(), scores[order].tolist())
    return [suspect for suspect in found if not labels.is_ruled(suspect.crop)]


def find_duplicates(gallery: Gallery, labels: Labels) -> list[Duplicate]:
    """Each identity with its nearest ones, but for those known to differ."""
    identity = labels.identity[: len(gallery.embeddings)]
    identities, means = class_centres(gallery.embeddings, identity)
    if len(identities) < 2:
        return []
    older, younger, standing_out = _nearest_pairs(unit(means))
    pairs = list(zip(identities[older].tolist(), identities[younger].tolist(), strict=True))
    passes, cameras = _times_passed_over(labels), _camera_shares(gallery.cameras[: len(identity)], identity)
    odds = (
        _BIAS
        + _STANDING_OUT * standing_out
        + _PASSED_OVER * np.minimum([passes[pair] for pair in pairs], 3)
        + _SHARED_CAMERAS * (cameras[older] * cameras[younger]).sum(axis=1)
        + _MADE_LATE * younger / len(identities)
    )
    scores, apart = expit(odds).tolist(), labels.merges.apart()
    return [Duplicate(pairs[n], scores[n]) for n in np.argsort(-odds, kind="stable").tolist() if pairs[n] not in apart]


def _nearest_pairs(centres: Floats) -> tuple[Ints, Ints, Floats]:
    """Rows of each pair, lower first, and how far its cosine stands above those of both to their look-alikes."""
    count = min(_NEAREST, len(centres) - 1)
    nearest, cosines = np.zeros((len(centres), count), dtype=np.int64), np.zeros((len(centres), count))
    for block in row_blocks(len(centres), len(centres)):
        table = centres[block] @ centres.T
        np.fill_diagonal(table[:, block], -np.inf)
        nearest[block] = np.argpartition(table, -count, axis=1)[:, -count:]
        cosines[block] = np.take_along_axis(table, nearest[block], axis=1)
    crowding = np.sort(cosines, axis=1)[:, -_CROWD:].sum(axis=1) / _CROWD
    rows, others = np.repeat(np.arange(len(centres)), count), nearest.ravel()
    codes, first = np.unique(np.minimum(rows, others) * len(centres) + np.maximum(rows, others), return_index=True)
    older, younger = np.divmod(codes, len(centres))
    return older, younger, cosines.ravel()[first] - (crowding[older] + crowding[younger]) / 2


def _times_passed_over(labels: Labels) -> Counter[Pair]:
    """How often an annotator went past one identity's card to choose or create the other."""
    answers = (answer for crop in np.flatnonzero(labels.answered).tolist() for answer in labels.standing(crop))
    return Counter(labels.merges.current_pair(answer.identity, card) for answer in answers for card in answer.others)


def _camera_shares(cameras: Ints, identity: Ints) -> Floats:
    """(identities, cameras): the share of each identity's crops that each known camera took."""
    known = np.unique(cameras[cameras != NO_CAMERA])
    return class_centres((cameras[:, None] == known).astype(np.float32), identity)[1]
