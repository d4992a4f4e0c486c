"""The known person that the model takes each unlabelled crop for, and the chance that this is right.

The chance is learnt from rehearsals on this very pool. Each removes some people, so that the unlabelled crops that were
taken for them become strangers. It also hides some labels of the others, and then guesses again.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from ml_backend.core.arrays import NOBODY, Floats, Ints, Mask
from ml_backend.core.identities.facts import Fact, Relation, Statement
from ml_backend.core.identities.labels import Labels
from ml_backend.core.loop import Loop
from ml_backend.core.retrieval.index import fit_index
from ml_backend.core.retrieval.matches import best_matches
from ml_backend.core.retrieval.model_labels import with_clusters

_REHEARSALS, _HIDDEN_CROPS, _REFITS = 4, 0.2, 2
# Half of the guesses are taken to be right, as if this many had been checked.
_PRIOR_CROPS = 20


class Guesses(NamedTuple):
    """Model-labelled. A track has one guess."""

    crops: Ints
    identities: Ints
    chances: Floats


class _Examples(NamedTuple):
    """Guesses whose outcome is known."""

    terms: Floats
    is_right: Mask
    crops: Ints


def guess_identities(loop: Loop, features: Floats) -> Guesses:
    """`features` are those of the model behind the loop's index. It takes two known people."""
    labels, identity = loop.labels, loop.labels.identity[: len(features)]
    people = np.unique(identity[identity != NOBODY])
    if labels.answered[: len(features)].all() or len(people) < 2:
        return Guesses(people[:0], people[:0], np.zeros(0))
    crops, identities, terms = _match(loop, labels, features)
    taken_for, rng = identity.copy(), np.random.default_rng(0)
    taken_for[crops] = identities
    removed = np.array_split(rng.permutation(people), _REHEARSALS)
    rehearsed = [each for own in removed if (each := _rehearse(loop, features, np.isin(taken_for, own), rng))]
    # A crop plays a stranger well only if the removed person was its own. The first fit tells how likely that is.
    weights = np.ones(len(identity))
    for _ in range(2):
        weights[crops] = chances = _at_their_own_share(_log_odds(terms, rehearsed, weights))
    tracks = np.unique(labels.tracks.lead[crops], return_inverse=True)[1]
    chances = (np.bincount(tracks, chances) / np.bincount(tracks))[tracks]
    return Guesses(*(part[identities != NOBODY] for part in (crops, identities, chances)))


def _match(loop: Loop, labels: Labels, features: Floats) -> tuple[Ints, Ints, Floats]:
    """The unlabelled crops and their best matches, under a metric that has also learnt from their clusters."""
    index, crops = fit_index(features, labels.identity, loop.cameras), np.flatnonzero(~labels.answered[: len(features)])
    for _ in range(_REFITS if loop.plan.spread and loop.plan.cluster else 0):
        clustered = with_clusters(labels.identity, labels, index.neighbours_among(loop.cameras))
        index = fit_index(features, clustered, loop.cameras, labels.identity)
    return crops, *best_matches(index, labels, crops, loop.cameras)


def _rehearse(loop: Loop, features: Floats, is_removed: Mask, rng: np.random.Generator) -> _Examples | None:
    """`is_removed` marks some people's labelled crops, and the crops that were taken for them."""
    count, tracks = len(features), loop.labels.tracks
    truth, was_answered = loop.labels.identity[:count], loop.labels.answered[:count]
    is_hidden = (truth != NOBODY) & ~is_removed & (rng.random(count)[tracks.lead[:count]] < _HIDDEN_CROPS)
    left = np.where(is_hidden | is_removed, NOBODY, truth)
    kept = {n: tuple(c for c in own if c < count and left[c] == n) for n, own in loop.labels.members.items()}
    facts = [Fact(Relation.SAME, n, crops) for n, crops in kept.items() if crops]
    if len(facts) < 2:
        return None
    denials = ((crop, n) for crop, n in loop.labels.denials() if kept.get(n) and loop.labels.identity[crop] != n)
    facts += [Fact(Relation.DIFFERENT, n, (crop,)) for crop, n in denials]
    is_gone = was_answered & (left == NOBODY) & ~is_hidden
    facts.append(Fact(Relation.UNUSABLE, crops=tuple(np.flatnonzero(is_gone).tolist())))
    labels = Labels(len(loop.cameras), (Statement(str(n), n, (fact,)) for n, fact in enumerate(facts, 1)), tracks)
    crops, identities, terms = _match(loop, labels, features * ~is_gone[:, None])
    counts = (is_hidden | is_removed)[crops] & (identities != NOBODY)
    return _Examples(terms[counts], (identities == truth[crops])[counts], crops[counts])


def _log_odds(terms: Floats, rehearsed: list[_Examples], weights: Floats) -> Floats:
    """As if half of all guesses were right."""
    # One right and one wrong guess are taken for granted, so a few rehearsed crops cannot make it sure.
    granted = _Examples(np.tile(terms.mean(axis=0), (2, 1)), np.array([True, False]), np.array([-1, -1]))
    seen, is_right, crops = (np.concatenate(part) for part in zip(granted, *rehearsed, strict=True))
    own = np.append(weights, 1)[crops]
    totals = np.bincount(is_right, own)
    balanced = own * totals.min() / totals[is_right.astype(int)]
    return np.asarray(LogisticRegression(max_iter=1000).fit(seen, is_right, balanced).decision_function(terms))


def _at_their_own_share(odds: Floats) -> Floats:
    """Chances, by expectation-maximisation of the share of right guesses."""
    share = 0.5
    for _ in range(100):
        chances: Floats = expit(odds + logit(share))
        share = (chances.sum() + _PRIOR_CROPS / 2) / (len(odds) + _PRIOR_CROPS)
    return chances
