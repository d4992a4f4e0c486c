import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from ml_backend.core.arrays import NO_CAMERA, NOBODY, unit
from ml_backend.core.retrieval.scoring import Crops, calibration_error, score_retrieval


def on_a_circle(*crops):
    angles, identities, cameras = map(np.array, zip(*crops, strict=True))
    return Crops(np.c_[np.cos(angles), np.sin(angles)], identities, cameras)


def test_the_protocol_on_a_worked_case():
    # For the first query the list is: own camera (ignored), distractor, match, stranger, match.
    gallery = on_a_circle((0.1, 1, 1), (0.2, NOBODY, 2), (0.3, 1, 2), (0.4, 2, 1), (0.5, 1, 3))
    query = on_a_circle((0, 1, 1), (0.4, 2, 2), (0.4, 2, 1), (0, 3, 1))
    scored = score_retrieval(query, gallery)
    assert scored.first_match.tolist() == [2, 1]
    assert scored.accuracies() == pytest.approx({"rank1": 0.5, "rank5": 1, "rank10": 1, "map": 0.75})


def test_without_cameras_every_match_counts():
    assert score_retrieval(on_a_circle((0, 1, NO_CAMERA)), on_a_circle((1, 1, NO_CAMERA))).first_match.tolist() == [1]


def test_a_model_that_maps_everything_to_one_point_does_not_score_well():
    gallery = on_a_circle((0, 1, 2), (0, 2, 2), (0, 3, 2))
    assert score_retrieval(on_a_circle((0, 1, 1)), gallery).first_match.tolist() == [3]


@given(st.integers(0, 10_000))
def test_average_precision_agrees_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    crops = Crops(unit(rng.normal(size=(60, 4))), np.arange(60) % 4, np.arange(60) % 3)
    query, gallery = crops[:1], crops[1:]
    kept = (gallery.identities != 0) | (gallery.cameras != 0)
    expected = average_precision_score(gallery.identities[kept] == 0, gallery.embeddings[kept] @ query.embeddings[0])
    assert score_retrieval(query, gallery).average_precision == pytest.approx([expected])


def test_calibration_error_on_a_worked_case():
    # Two answers at 0.95 are right half the time, and two at 0.25 never.
    error = calibration_error(np.array([0.95, 0.95, 0.25, 0.25]), np.array([1.0, 0, 0, 0]))
    assert error == pytest.approx((0.45 + 0.25) / 2)
