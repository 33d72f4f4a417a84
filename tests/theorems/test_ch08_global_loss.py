"""Chapter 8: a fixed pool, and a batch's estimate of the global loss, over every possible draw."""

import itertools

import numpy as np
import pytest
import torch

from contrastive_theory.datasets import Pairs
from contrastive_theory.training import BatchObjective, FastClipObjective, TwoTower

TAU = 0.3


def lead(points, chances, m):
    """A member's mean overlap with the pool's average, in an outsider's standard deviations."""
    pools = np.array(list(itertools.product(range(len(points)), repeat=m)))
    law, averages = chances[pools].prod(axis=1), points[pools].mean(axis=1)
    member = law @ (averages * points[pools[:, 0]]).sum(axis=1)
    outsiders = averages @ points.T
    return member / np.sqrt(law @ outsiders**2 @ chances - (law @ outsiders @ chances) ** 2)


@pytest.mark.parametrize("m", [1, 2, 5])
@pytest.mark.parametrize("seed", range(3))
def test_a_small_pool_stands_out(seed, m):
    """prop-pool-stands-out, which needs centred features."""
    rng = np.random.default_rng(seed)
    points, chances = rng.exponential(size=(5, 3)) * [1, 2, 3], rng.dirichlet(np.ones(5))
    centred = points - chances @ points
    variances = np.linalg.eigvalsh(centred.T * chances @ centred)
    predicted = variances.sum() / np.sqrt(m * (variances**2).sum())
    assert lead(centred, chances, m) == pytest.approx(predicted)
    assert lead(centred + 100, chances, m) > 2 * predicted


def test_even_variance_gives_the_true_dimension():
    axes = np.vstack([np.eye(4), -np.eye(4)])
    assert lead(axes, np.full(8, 1 / 8), m=3) == pytest.approx(np.sqrt(4 / 3))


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
