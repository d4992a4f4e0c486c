"""Identity recommendation (IDRM, section III-D): known people, ranked for one crop."""

from dataclasses import dataclass

import numpy as np

from ml_backend.core.answers import Labels
from ml_backend.core.arrays import Floats, Ints, unit
from ml_backend.core.graph import walk
from ml_backend.core.index import Index

PAGE = 10
THUMBNAILS = 3


@dataclass(frozen=True)
class Ranking:
    identities: Ints  # every known identity, best first
    similarities: Floats


class Gallery:
    """The centre of each known identity. A centre moves as soon as one of its crops is answered."""

    def __init__(self, index: Index, labels: Labels, cameras: Ints) -> None:
        # A crop's neighbours are mostly other views of its person, so blending them in steadies it.
        self._embeddings = unit(index.embeddings + walk(index.graph) @ index.embeddings)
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
        identities = self._identities[self._present]
        similarities = (self._centres @ self._embeddings[crop])[self._present]
        order = np.lexsort((identities, -similarities))
        return Ranking(identities[order], similarities[order])

    def thumbnails(self, identity: int, crop: int) -> list[int]:
        """The identity's view nearest to the crop, then the most unlike ones, from other cameras first."""
        crops = self._crops_of(identity)
        views, cameras = self._embeddings[crops], self._cameras[crops]
        shown = [int(np.argmax(views @ self._embeddings[crop]))]
        while len(shown) < min(THUMBNAILS, len(crops)):
            same_camera = (cameras[:, None] == cameras[shown]).any(axis=1)
            likeness = (views @ views[shown].T).max(axis=1) + 2 * same_camera
            likeness[shown] = np.inf
            shown.append(int(np.argmin(likeness)))
        return [int(crops[view]) for view in shown]

    def _crops_of(self, identity: int) -> Ints:
        members = self._labels.members.get(identity, ())
        # A crop imported since the index was fitted has no embedding yet.
        return np.array(sorted(c for c in members if c < len(self._embeddings)), dtype=np.int64)
