"""The known person that the model takes each unlabelled crop for, and the chance that this is right.

The chance is learnt from rehearsals on this very pool. Each hides some people whole, who stand for strangers, and some
crops of the others. The metric is fitted again without those labels, and the hidden crops are guessed.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from ml_backend.core.arrays import NOBODY, Floats, Ints, Mask, class_centres, row_blocks, unit
from ml_backend.core.identities.facts import Fact, Relation, Statement
from ml_backend.core.identities.labels import Labels
from ml_backend.core.loop import Loop
from ml_backend.core.retrieval.clusters import likeness
from ml_backend.core.retrieval.index import Index
from ml_backend.core.retrieval.spreading import spread_labels

_REHEARSALS, _HIDDEN_PEOPLE, _HIDDEN_CROPS = 3, 0.15, 0.25
_CLOSE, _CROWD = 5, 30
# The share of right guesses in the rehearsals counts for this many crops.
_PRIOR_CROPS = 20


class Guesses(NamedTuple):
    """Model-labelled. A track has one guess."""

    crops: Ints
    identities: Ints
    chances: Floats


def guess_identities(loop: Loop, features: Floats) -> Guesses:
    """`features` are those of the model behind the loop's index. It takes two known people."""
    labels, count = loop.labels, len(features)
    crops = np.flatnonzero(~labels.answered[:count])
    if not len(crops) or _people_in(labels.identity[:count]) < 2:
        return Guesses(crops[:0], crops[:0], np.zeros(0))
    identities, terms = _best_matches(loop.index, labels, crops, loop.cameras)
    rehearsed = [_rehearse(loop, features, np.random.default_rng(seed)) for seed in range(_REHEARSALS)]
    # One right and one wrong guess are taken for granted, so a few rehearsed crops cannot make it sure.
    examples = [*filter(None, rehearsed), (np.tile(terms.mean(axis=0), (2, 1)), np.array([True, False]))]
    seen, right = (np.concatenate(part) for part in zip(*examples, strict=True))
    chances = _allowing_for_fewer_strangers(
        LogisticRegression(max_iter=1000).fit(seen, right).decision_function(terms), right.mean()
    )
    tracks = np.unique(labels.tracks.lead[crops], return_inverse=True)[1]
    chances = (np.bincount(tracks, chances) / np.bincount(tracks))[tracks]
    return Guesses(*(part[identities != NOBODY] for part in (crops, identities, chances)))


def _people_in(identity: Ints) -> int:
    return len(np.unique(identity[identity != NOBODY]))


def _rehearse(loop: Loop, features: Floats, rng: np.random.Generator) -> tuple[Floats, Mask] | None:
    """The terms of each hidden crop's best match, and whether that is right."""
    truth, tracks = loop.labels.identity[: len(features)], loop.labels.tracks
    is_stranger = rng.random(truth.max() + 1)[truth] < _HIDDEN_PEOPLE
    is_hidden = is_stranger | (rng.random(len(truth))[tracks.lead[: len(truth)]] < _HIDDEN_CROPS)
    hidden, left = np.flatnonzero(is_hidden & (truth != NOBODY)), np.where(is_hidden, NOBODY, truth)
    if not len(hidden) or _people_in(left) < 2:
        return None
    kept = {
        n: tuple(crop for crop in own if crop < len(left) and left[crop] == n) for n, own in loop.labels.members.items()
    }
    told = (Statement(str(n), n, (Fact(Relation.SAME, n, crops),)) for n, crops in kept.items() if crops)
    labels = Labels(len(loop.cameras), told, tracks)
    index = Loop.first_index(loop.plan, loop.cameras, labels, features)
    identities, terms = _best_matches(index, labels, hidden, loop.cameras)
    return terms, identities == truth[hidden]


def _allowing_for_fewer_strangers(odds: Floats, rehearsed_share: float) -> Floats:
    """Expectation-maximisation of the share of right guesses, from their log-odds.

    It may only rise. A rehearsal has fewer labels to go on than the real guesses, so it errs on the low side already.
    """
    share = rehearsed_share
    for _ in range(100):
        chances: Floats = expit(odds + logit(share) - logit(rehearsed_share))
        share = max(rehearsed_share, (chances.sum() + _PRIOR_CROPS * rehearsed_share) / (len(odds) + _PRIOR_CROPS))
    return chances


def _best_matches(index: Index, labels: Labels, crops: Ints, cameras: Ints) -> tuple[Ints, Floats]:
    """Each crop's nearest identity, and the terms that speak for it.

    A stranger who looks like a known person mostly has closer matches of their own, or that person has.
    """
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
    return np.where(first > -1, known[best], NOBODY), np.stack(terms, axis=1)


def _nearest_centres(
    index: Index, labels: Labels, crops: Ints, known: Ints, centres: Floats
) -> tuple[Ints, Floats, Floats, Floats]:
    """The row of each crop's nearest centre, and its two highest cosines. Then each centre's highest ones, falling."""
    leads, tracks = np.unique(labels.tracks.lead[crops], return_inverse=True)
    wanted, best, highest = unit(class_centres(index.steadied[crops], tracks)[1]), [], []
    rivals: Floats = np.zeros((0, len(known)), dtype=np.float32)
    for block in row_blocks(len(leads), len(known)):
        table = wanted[block] @ centres.T
        for row, lead in enumerate(leads[block].tolist() if labels.tracks.together else ()):
            table[row, np.isin(known, labels.ruled_out(lead))] = -1
        best.append(table.argmax(axis=1))
        highest.append(np.partition(table, -2, axis=1)[:, -2:])
        rivals = -np.sort(-np.vstack([rivals, table]), axis=0)[:_CROWD]
    second, first = np.concatenate(highest)[tracks].T
    return np.concatenate(best)[tracks], first, second, rivals
