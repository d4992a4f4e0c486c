"""What would flatter a score is kept out of it."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ml_backend.core.arrays import NO_CAMERA
from ml_backend.core.identities.labels import Labels
from ml_backend.core.identities.tracks import Tracks
from ml_backend.core.retrieval.holdout import score_held_out
from ml_backend.datasets.dataset import Dataset, Options, Record
from ml_backend.errors import ReidError
from ml_backend.progress import unwatched
from ml_backend.simulation.seen_crops import SeenCrops
from ml_backend.simulation.splits import each_split, split_dataset
from tests.support.pools import person


def test_held_out_frames_of_one_track_are_no_matches_for_each_other():
    # Eight people have two tracks of four frames. The model tells tracks apart, and knows nothing of people.
    tracks = np.arange(64) // 4
    labels = Labels(64, [person(crop, 10 + 10 * (crop // 8)) for crop in range(64)], Tracks(tracks * 4))
    scored = score_held_out(np.eye(16, dtype=np.float32)[tracks], labels, np.full(64, NO_CAMERA))
    assert (len(scored.identities), scored.accuracies()["rank1"]) == (64, 0)


def test_a_querys_own_track_leaves_the_gallery():
    records = [
        Record(Path(f"{who}{track}{n}"), who, track=who + track) for who in "abcd" for track in "xy" for n in "12"
    ]
    splits = split_dataset(Dataset("", "", records))
    assert [source[1:] for source in splits.test.sources] == ["x1", "y1", "y2"]


def test_a_person_whose_crop_is_in_the_pool_under_another_name_is_left_out(drawn, tmp_path):
    [(_, splits)] = each_split(drawn, Options(), False, unwatched)
    test = splits.test
    copies = [tmp_path / f"{n}.jpg" for n in range(splits.queries)]
    for image, copy in zip(test.images, copies, strict=False):
        Image.open(image).save(copy, quality=80)
    assert SeenCrops(splits.pool.images, set(), unwatched).left_out_of(splits, drawn) is splits
    rest = SeenCrops(copies[:1], set(), unwatched).left_out_of(splits, drawn)
    assert rest.test.sources == [s for s, who in zip(test.sources, test.people, strict=True) if who != test.people[0]]
    assert rest.queries == (test.people[: splits.queries] != test.people[0]).sum()
    with pytest.raises(ReidError, match="would flatter"):
        SeenCrops(copies, set(), unwatched).left_out_of(splits, drawn)
