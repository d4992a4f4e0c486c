"""Eq. 8 to 16 on cases small enough to work out with pencil and paper.

Two identities have centres (ln 3, 0) and (0, ln 3), and the identification head is the identity
matrix. So a feature (ln a, ln b) is classified as (a, b) / (a + b), and the centres as (3/4, 1/4)
and (1/4, 3/4). The verification head says "same" with logit 1 - d1² - 2 d2².
"""

from math import exp, log

import numpy as np
import pytest

from ml_backend.core.arrays import NOBODY, class_centres
from ml_backend.core.retrieval.heads import Heads
from ml_backend.core.strategies import ahsm, baselines
from ml_backend.core.strategies.choice import Choice

L3 = log(3)
FEATURES = np.array(
    [
        [L3 + 1, 1],  # 0 and 1 are identity 5
        [L3 - 1, -1],
        [0, L3],  # 2 is identity 9
        [L3, 0],  # 3 is on the centre of 5
        [log(9), 0],  # 4 is (9/10, 1/10)
        [L3 + 2, 2],  # 5 is classified like the centre of 5, but lies far from it
        [log(2), L3],  # 6 is (2/5, 3/5)
    ]
)
LABELS = np.array([5, 5, 9] + [NOBODY] * 4)
HEADS = Heads(FEATURES, np.array([5, 9]), np.eye(2), np.array([-1.0, -2.0, 1.0]))
UNLABELLED = np.array([3, 4, 5, 6])


def sigmoid(x):
    return 1 / (1 + exp(-x))


def choose(strategy, count, hard_factor=2):
    rng = np.random.default_rng(0)
    return [
        each.crop for each in strategy(Choice(count, UNLABELLED, LABELS, None, None, None, HEADS, hard_factor, rng))
    ]


def test_eq_4_is_a_softmax():
    assert np.exp(HEADS.log_probabilities(FEATURES[[4, 6]])) == pytest.approx(np.array([[0.9, 0.1], [0.4, 0.6]]))


def test_eq_8_and_9_verify_against_the_centre_of_the_predicted_identity():
    expected = [1 - sigmoid(1), 1 - sigmoid(1 - L3**2), 1 - sigmoid(1 - 4 - 8), 1 - sigmoid(1 - log(2) ** 2)]
    assert ahsm.uncertainty(HEADS, HEADS.centres(LABELS), UNLABELLED) == pytest.approx(expected)


def test_eq_10_is_the_symmetric_divergence():
    p, q = np.log([[0.5, 0.5]]), np.log([[0.9, 0.1]])
    # -0.4 ln(5/9) + 0.4 ln 5
    assert ahsm.symmetric_kl(p, q) == pytest.approx([0.4 * log(9)])
    assert ahsm.symmetric_kl(q, p) == pytest.approx([0.4 * log(9)])


def test_eq_10_survives_probabilities_that_underflow():
    assert ahsm.symmetric_kl(np.array([[0.0, -2000]]), np.array([[-2000.0, 0]])) == pytest.approx([4000])


def test_eq_11_is_the_mean_of_each_class():
    identities, centres = class_centres(FEATURES, LABELS)
    assert identities.tolist() == [5, 9]
    assert centres == pytest.approx(np.array([[L3, 0], [0, L3]]))


def test_eq_12_compares_the_crop_with_its_centre():
    # Crop 4: 0.15 ln(6/5) - 0.15 ln(2/5). Crop 6: 0.15 ln(8/5) - 0.15 ln(4/5).
    expected = [0, 0.15 * log(3), 0, 0.15 * log(2)]
    assert ahsm.intra_diversity(HEADS, HEADS.centres(LABELS), UNLABELLED) == pytest.approx(expected, abs=1e-9)


def test_eq_13_takes_the_most_diverse_of_the_hard_crops():
    # By uncertainty the order is 5, 4, 6, 3. By diversity it is 4, 6, then 3 and 5.
    assert choose(ahsm.select_uncertainty, 4) == [5, 4, 6, 3]
    assert choose(ahsm.select_diversity, 2) == [4, 6]
    assert choose(ahsm.select_ahsm, 1) == [4]
    assert choose(ahsm.select_ahsm, 1, hard_factor=1) == [5]
    assert choose(ahsm.select_ahsm, 2, hard_factor=1.5) == [4, 6]


def test_eq_14_to_16():
    log_p = np.log([[0.5, 0.25, 0.25], [0.1, 0.6, 0.3]])
    assert baselines.entropy(log_p) == pytest.approx([1.5 * log(2), 0.897946], abs=1e-6)
    assert baselines.confidence(log_p) == pytest.approx([0.5, 0.6])
    assert baselines.margin(log_p) == pytest.approx([0.25, 0.3])


@pytest.mark.parametrize(
    "strategy", [baselines.select_entropy, baselines.select_least_confidence, baselines.select_margin]
)
def test_the_baselines_take_the_most_doubtful_first(strategy):
    order = choose(strategy, 4)
    assert (order[0], order[-1]) == (6, 4)
