"""Eq. 1 to 7, worked out by hand."""

from math import exp, log

import pytest
import torch

from ml_backend.model.losses import identification_loss, ranking_loss, verification_loss


def test_eq_1_3_and_4_are_the_cross_entropy_of_a_softmax():
    logits = torch.tensor([[1.0, 2, 5], [6, 1, 1]]).log()
    loss = identification_loss(logits, torch.tensor([1, 0]), smoothing=0)
    assert loss.item() == pytest.approx((-log(2 / 8) - log(6 / 8)) / 2)


def test_eq_2_weighs_same_and_different_pairs_alike():
    # The same pair is given 3/4, and the two different pairs 1/2 and 1/5. The diagonal must not count.
    logits = torch.tensor([[1e-9, 3, 1], [3, 1e-9, 1 / 4], [1, 1 / 4, 1e-9]]).log()
    expected = (-log(3 / 4) + (-log(1 / 2) - log(4 / 5)) / 2) / 2
    assert verification_loss(logits, torch.tensor([0, 0, 1])).item() == pytest.approx(expected)


def test_eq_5_to_7_make_the_gradient_the_error_of_the_prediction():
    logits = torch.tensor([[1.0, 2, 5]]).log().requires_grad_()
    identification_loss(logits, torch.tensor([1]), smoothing=0).backward()
    assert logits.grad[0].tolist() == pytest.approx([1 / 8, 2 / 8 - 1, 5 / 8])


def test_the_ranking_loss_of_two_people_at_right_angles():
    features = torch.tensor([[1.0, 0], [1, 0], [0, 1], [0, 1]])
    assert ranking_loss(features, torch.tensor([0, 0, 1, 1])).item() == pytest.approx(log(1 + 2 * exp(-14)), rel=1e-3)
