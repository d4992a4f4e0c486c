"""Identity recommendation (IDRM, section III-D): known people, ranked for one crop."""

from dataclasses import dataclass

import numpy as np

from ml_backend.core.arrays import NOBODY, Floats, Ints, Mask, unit
from ml_backend.core.identities.labels import Labels
from ml_backend.core.retrieval.index import Index

THUMBNAILS = 3
_ODD_SHARE = 0.2


@dataclass(frozen=True)
class Ranking:
    identities: Ints  # every known identity, best first
    similarities: Floats


class Gallery:
    """The centre of each known identity. A centre moves as soon as one of its crops is answered."""

    def __init__(self, index: Index, labels: Labels, cameras: Ints) -> None:
        self._embeddings = index.steadied
        self._labels, self._cameras = labels, cameras
        self._rows: dict[int, int] = {}
        self._identities = np.zeros(0, dtype=np.int64)
        self._centres = np.zeros((0, index.embeddings.shape[1]), dtype=np.float32)
        self._present = np.zeros(0, dtype=bool)
        for identity in labels.members:
            self.update(identity)

    def update(self, identity: int) -> None:
        row = self._rows.setdefault(identity, len(self._rows))
        if row == len(self._centres):
            more = row + 64
            self._identities = np.pad(self._identities, (0, more))
            self._centres = np.pad(self._centres, ((0, more), (0, 0)))
            self._present = np.pad(self._present, (0, more))
        crops = self._crops_of(identity)
        self._identities[row], self._present[row] = identity, len(crops) > 0
        self._centres[row] = unit(self._embeddings[crops].sum(axis=0))

    def rank(self, crop: int) -> Ranking:
        """For the crop's whole track, and without those who share a frame with it.

        A crop that is asked again is left out of its own identity, or its card would give the answer away.
        """
        track = self._track_of(crop)
        wanted = unit(self._embeddings[track].sum(axis=0))
        similarities = self._centres @ wanted
        present = self._present & ~np.isin(self._identities, self._labels.ruled_out(crop))
        for own in set(self._labels.identity[track].tolist()) - {NOBODY}:
            others, row = self._crops_of(own, without=crop), self._rows[own]
            similarities[row] = unit(self._embeddings[others].sum(axis=0)) @ wanted
            present[row] &= len(others) > 0
        return self._ranking(similarities, present)

    def nearest(self, embedding: Floats) -> Ranking:
        """For an image from outside the pool."""
        return self._ranking(self._centres @ embedding, self._present)

    def look_alikes(self, identity: int) -> Ranking:
        seen_beside = [self._labels.ruled_out(lead) for lead in set(self._labels.tracks.lead[self._crops_of(identity)])]
        others = self._present & ~np.isin(self._identities, np.concatenate([[identity], *seen_beside]))
        # None of its crops may be embedded yet.
        others &= self._present[self._rows[identity]]
        return self._ranking(self._centres @ self._centres[self._rows[identity]], others)

    def _ranking(self, similarities: Floats, present: Mask) -> Ranking:
        identities, similarities = self._identities[present], similarities[present]
        order = np.lexsort((identities, -similarities))
        return Ranking(identities[order], similarities[order])

    def thumbnails(self, identity: int, crop: int, count: int = THUMBNAILS) -> list[int]:
        """The identity's view nearest to the crop, then the most unlike ones."""
        return self._views(self._typical(self._crops_of(identity, without=crop), count), self._embeddings[crop], count)

    def most_like(self, identity: int, embedding: Floats) -> int:
        return self._views(self._crops_of(identity), embedding, 1)[0]

    def strip(self, crop: int, count: int) -> list[int]:
        """The most unlike views of the crop's track."""
        return self._views(self._track_of(crop), self._embeddings[crop], count)

    def portraits(self, identity: int, count: int) -> list[int]:
        """Its most typical view, then the most unlike ones."""
        crops = self._typical(self._crops_of(identity), count)
        return self._views(crops, self._embeddings[crops].sum(axis=0), count)

    def _typical(self, crops: Ints, least: int) -> Ints:
        """The oddest crops are often wrong ones, and on a card they would draw their own person's crops in."""
        views = self._embeddings[crops]
        kept = max(least, len(crops) - int(_ODD_SHARE * len(crops)))
        return np.sort(crops[np.argsort(-views @ views.sum(axis=0), kind="stable")[:kept]])

    def _views(self, crops: Ints, wanted: Floats, count: int) -> list[int]:
        """After the first, from other cameras first."""
        if not len(crops):
            return []
        views, cameras = self._embeddings[crops], self._cameras[crops]
        shown = [int(np.argmax(views @ wanted))]
        likeness, same_camera = np.full(len(crops), -np.inf), np.zeros(len(crops), dtype=bool)
        while len(shown) < min(count, len(crops)):
            likeness = np.maximum(likeness, views @ views[shown[-1]])
            likeness[shown[-1]] = np.inf
            same_camera |= cameras == cameras[shown[-1]]
            shown.append(int(np.argmin(likeness + 2 * same_camera)))
        return [int(crops[view]) for view in shown]

    def _crops_of(self, identity: int, without: int | None = None) -> Ints:
        members = self._labels.members.get(identity, ())
        # A crop imported since the index was fitted has no embedding yet.
        left_out = () if without is None else self._labels.tracks.crops(without)
        return np.array(sorted(c for c in members if c < len(self._embeddings) and c not in left_out), dtype=np.int64)

    def _track_of(self, crop: int) -> Ints:
        return np.array([each for each in self._labels.tracks.crops(crop) if each < len(self._embeddings)])
