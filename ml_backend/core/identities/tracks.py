"""Tracks: runs of crops that a tracker followed. Each is one person, and two that share a frame are two."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from ml_backend.core.arrays import Ints


class Tracks:
    """A track goes by its first crop, its lead. A crop in no track is its own."""

    def __init__(self, lead: Ints, together: Iterable[tuple[int, int]] = ()) -> None:
        self.lead = lead
        self.count = int((lead == np.arange(len(lead))).sum())
        self.together = list(together)
        self._crops: dict[int, list[int]] = {}
        for crop in np.flatnonzero(lead != np.arange(len(lead))).tolist():
            self._crops.setdefault(int(lead[crop]), [int(lead[crop])]).append(crop)
        self._rivals: dict[int, list[int]] = defaultdict(list)
        for first, second in self.together:
            self._rivals[first].append(second)
            self._rivals[second].append(first)

    def crops(self, crop: int) -> Sequence[int]:
        """Those of this crop's track."""
        return self._crops.get(int(self.lead[crop]), (crop,))

    def rival_leads(self, crop: int) -> Sequence[int]:
        """The tracks that share a frame with this crop's."""
        return self._rivals.get(int(self.lead[crop]), ())

    def rivals(self, crop: int) -> list[int]:
        return [each for lead in self.rival_leads(crop) for each in self.crops(lead)]
