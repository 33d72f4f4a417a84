"""Chapter 8: a batch's estimate of the global contrastive loss, averaged over every batch."""

import itertools

import numpy as np
import pytest
import torch

from contrastive_theory.datasets import Pairs
from contrastive_theory.training import BatchObjective, FastClipObjective, TwoTower

TAU = 0.3


def averaged(objective, model, size):
    """The mean value and gradient over all batches of ``size`` out of six pairs."""
    batches = list(itertools.combinations(range(6), size))
    value = sum(objective(model, torch.tensor(rows)) for rows in batches) / len(batches)
    return value.item(), torch.autograd.grad(value, model.image_tower[1].weight)[0]


@pytest.mark.parametrize("size", [2, 3, 5])
@pytest.mark.parametrize("seed", range(3))
def test_only_the_denominator_is_biased(seed, size):
    """prop-global-gradient: the loss behind Li's Eq. 10, and FastCLIP's estimate (Section 5)."""
    pairs = Pairs(*np.random.default_rng(seed).normal(size=(2, 6, 4)), list("abcdef"))
    model, batch = TwoTower(pairs, 3, seed=seed), BatchObjective(pairs, tau=TAU)
    value, gradient = averaged(batch, model, 6)
    batch_value, batch_gradient = averaged(batch, model, size)
    assert batch_value < value - 1e-3
    assert (batch_gradient - gradient).norm() > 0.01 * gradient.norm()

    # One call on all the pairs stores the true g, and a tiny γ then keeps it.
    told = FastClipObjective(pairs, tau=TAU, gamma=1e-9)
    told(model, torch.arange(6))
    torch.testing.assert_close(averaged(told, model, size)[1], gradient, atol=1e-5, rtol=1e-4)
