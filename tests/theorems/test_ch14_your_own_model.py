"""The results of chapter 14. None has a number in the papers."""

from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp, rel_entr

import contrastive_theory as ct


def random_case(seed, items=3):
    scores = np.random.default_rng(seed).normal(scale=2, size=(2, items))
    return ct.random_world(2, items, seed=seed), scores


@pytest.mark.parametrize("seed", range(10))
def test_temperature(seed):
    """prop-temperature: the risk falls with τ, and risk / τ is a divergence less a constant."""
    world, scores = random_case(seed, items=6)
    taus = np.geomspace(0.05, 20, 15)
    risks = np.array([world.risk(scores, tau) for tau in taus])
    assert (np.diff(risks) < 0).all()
    divergences = [rel_entr(world.p_pos, world.tilted(scores, t)).sum(axis=1).mean() for t in taus]
    information = rel_entr(world.p_pos, world.p_neg).sum(axis=1).mean()
    np.testing.assert_allclose(risks / taus, np.array(divergences) - information, atol=1e-10)


def test_the_risk_falls_with_the_temperature_on_disjoint_supports():
    """prop-temperature, part 1: it holds even where the least risk is infinite."""
    world = ct.World([[0.7, 0.3, 0, 0]], [[0, 0, 0.4, 0.6]])
    scores = np.array([[1.0, -0.5, 2.0, 0.0]])
    assert world.optimal_risk() == -np.inf
    assert (np.diff([world.risk(scores, tau) for tau in np.geomspace(0.05, 20, 15)]) < 0).all()


def test_the_temperature_floor_is_tight_for_a_rescaled_optimum():
    """prop-temperature, part 3: equality when only the temperature is wrong, and never more."""
    world, other = random_case(0)
    for scores, tight in ((world.optimal_scores(0.3), True), (other, False)):
        floor = world.risk(scores, 2.0) - 2.0 * world.risk(scores, 0.3) / 0.3
        assert floor <= world.excess_risk(scores, 2.0) + 1e-12
        assert (floor == pytest.approx(world.excess_risk(scores, 2.0))) == tight


@pytest.mark.parametrize(("seed", "m", "tau"), list(product(range(3), (1, 2, 3), (0.2, 1.0))))
def test_doubling(seed, m, tau):
    """lem-doubling, with the expectation taken over every pair of sets of m negatives."""
    world, scores = random_case(seed)
    sets = np.array(list(product(range(3), repeat=m)))
    gain = 0.0
    for row, law in zip(scores, world.p_neg, strict=True):
        z, chance = logsumexp(row[sets] / tau, axis=1), law[sets].prod(axis=1)
        gain += chance @ np.log(np.cosh((z[:, None] - z) / 2)) @ chance / 2
    fall = world.inner_error(scores, m, tau) - world.inner_error(scores, 2 * m, tau)
    assert tau * gain == pytest.approx(fall, rel=1e-5)


@pytest.mark.parametrize(("seed", "tags"), list(product(range(3), (2, 7))))
def test_hidden_tags(seed, tags):
    """prop-hidden-tags: the same risk and AUC, but another optimum."""
    world, scores = random_case(seed)
    blind, uniform = np.kron(scores, np.ones((tags, tags))), np.full((tags, tags), 1 / tags)
    negatives = np.kron(world.p_neg, uniform)
    idle = ct.World(np.kron(world.p_pos, uniform), negatives)
    telling = ct.World(np.kron(world.p_pos, np.eye(tags)), negatives)
    for tagged in (idle, telling):
        assert tagged.risk(blind, 0.5) == pytest.approx(world.risk(scores, 0.5))
        assert tagged.auc(blind) == pytest.approx(world.auc(scores))
    excess = world.excess_risk(scores, 0.5)
    assert idle.excess_risk(blind, 0.5) == pytest.approx(excess)
    assert idle.optimal_auc() == pytest.approx(world.optimal_auc())
    assert telling.excess_risk(blind, 0.5) == pytest.approx(excess + 0.5 * np.log(tags))
    assert telling.optimal_auc() >= 1 - 1 / (2 * tags)
