"""What the model takes the unlabelled crops for. These labels feed training, and never pass for people's."""

import numpy as np
from scipy import sparse

from ml_backend.core.arrays import NOBODY, Floats, Ints, Mask, class_centres, row_blocks, unit
from ml_backend.core.identities.labels import Labels
from ml_backend.core.retrieval.clusters import find_clusters
from ml_backend.core.retrieval.neighbours import Neighbours

# Far above any identity's number.
FIRST_CLUSTER = 2**40
_SMALL = 0.2  # of the size of the identity that a typical crop has
_DOUBTED_SHARE = 0.3


def clusters_under(labels: Labels, neighbours: Neighbours) -> Ints:
    """An identity or a track stays whole, and what is known to differ stays apart."""
    count = len(neighbours.crops)
    identity, lead = labels.identity[:count], labels.tracks.lead[:count]
    takes_part = (identity != NOBODY) | ~labels.answered[:count]
    # Identities come first, under their negated numbers.
    keys, own = np.unique(np.where(identity == NOBODY, lead, -identity)[takes_part], return_inverse=True)
    groups = np.full(len(labels.identity), NOBODY)
    groups[np.flatnonzero(takes_part)] = own
    denials = ((crop, next(iter(labels.members.get(number, [crop])))) for crop, number in labels.denials())
    apart = groups[np.array([*labels.tracks.together, *denials], dtype=np.int64).reshape(-1, 2)]
    return find_clusters(neighbours, groups[:count], keys < 0, apart[(apart != NOBODY).all(axis=1)])


def well_known(identity: Ints) -> Ints:
    """People's labels without the small identities, which are mostly stray crops of larger ones."""
    labelled = np.flatnonzero(identity != NOBODY)
    sizes, kept = np.bincount(identity[labelled])[identity[labelled]], identity.copy()
    if len(labelled):
        kept[labelled[sizes < max(2, _SMALL * np.median(sizes))]] = NOBODY
    return kept


def with_clusters(spread: Ints, labels: Labels, neighbours: Neighbours) -> Ints:
    """Spread labels, and clusters for the crops that those do not reach.

    Such a crop takes the identity in its cluster, or the one that has spread to most of it. Otherwise its cluster is
    a person of its own, unless the crop is alone in it.
    """
    clusters = clusters_under(labels, neighbours)
    crops = np.flatnonzero(clusters != NOBODY)
    own, sizes = clusters[crops], np.bincount(clusters[crops])
    person = np.where(sizes > 1, FIRST_CLUSTER + np.arange(len(sizes)), NOBODY)
    if (is_reached := spread[crops] != NOBODY).any():
        identities, columns = np.unique(spread[crops[is_reached]], return_inverse=True)
        votes = sparse.csr_array((np.ones(len(columns)), (own[is_reached], columns)), (len(sizes), len(identities)))
        is_led = 2 * votes.max(axis=1).toarray().ravel() > sizes
        person[is_led] = identities[votes.argmax(axis=1).ravel()[is_led]]
        is_labelled = labels.identity[crops] != NOBODY
        person[own[is_labelled]] = labels.identity[crops[is_labelled]]
    filled = spread.copy()
    filled[crops[~is_reached]] = person[own[~is_reached]]
    return filled


def without_the_doubtful(labels: Ints, is_guess: Mask, embeddings: Floats, neighbours: Neighbours) -> Ints:
    """A network would learn a wrong guess by heart, and confirm it ever after. So those that fit least are left out."""
    guesses, kept = np.flatnonzero((is_guess & (labels != NOBODY))[: len(embeddings)]), labels.copy()
    if len(guesses):
        fit = _fit(guesses, labels[: len(embeddings)], embeddings, neighbours)
        kept[guesses[np.argsort(fit, kind="stable")[: int(_DOUBTED_SHARE * len(guesses))]]] = NOBODY
    _, own, sizes = np.unique(kept, return_inverse=True, return_counts=True)
    return np.where((kept >= FIRST_CLUSTER) & (sizes[own] == 1), NOBODY, kept)


def _fit(crops: Ints, labels: Ints, embeddings: Floats, neighbours: Neighbours) -> Floats:
    """A crop's cosine to the rest of its person, plus the lead of that over the people among its neighbours."""
    people, means = class_centres(embeddings, labels)
    rows = np.where(labels == NOBODY, NOBODY, np.searchsorted(people, labels))
    sizes, centres, fit = np.bincount(rows[rows != NOBODY]), unit(means), np.empty(len(crops))
    near, cosines = neighbours.in_any_camera()
    for block in row_blocks(len(crops), near.shape[1] * embeddings.shape[1]):
        views, own, others = embeddings[crops[block]], rows[crops[block]], rows[near[crops[block]]]
        to_own = (views * unit(means[own] * sizes[own, None] - views)).sum(axis=1)
        is_rival = np.isfinite(cosines[crops[block]]) & (others != NOBODY) & (others != own[:, None])
        fit[block] = 2 * to_own - np.einsum("nd,nkd->nk", views, centres[others]).max(axis=1, where=is_rival, initial=0)
    return fit
