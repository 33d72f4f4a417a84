"""Chapter 3."""

import math

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import contrastive_theory as ct


def measure(world, s, tau=1.0):
    """The excess risk, the AUC gap and the mean total variation."""
    variation = world.p_anchor @ np.abs(world.p_pos - world.tilted(s, tau)).sum(axis=1) / 2
    return world.excess_risk(s, tau), max(world.optimal_auc() - world.auc(s), 0), variation


def reversed_flat(ratio):
    return measure(ct.World(ratio / ratio.sum(), np.ones(len(ratio)) / len(ratio)), -1e-10 * ratio)


def test_no_counterexample_to_any_link():
    """thm-pinsker, lem-gap-tv, thm-calibration (Li's B.2, 3.4) and thm-sharp-calibration."""
    rng, closest = np.random.default_rng(0), 0.0
    for _ in range(600):
        shape, tau = (rng.integers(1, 3), rng.integers(2, 20)), 10 ** rng.uniform(-2, 1)
        world = ct.random_world(*shape, concentration=10 ** rng.uniform(-0.5, 2), seed=rng)
        noise = tau * 10 ** rng.uniform(-6, 0) * rng.integers(-2, 3, size=shape)
        s = rng.choice([-0.5, -0.01, 0, 0.5, 1]) * world.optimal_scores(tau) + noise
        excess, gap, variation = measure(world, s, tau)
        assert 2 * variation**2 <= excess / tau + 1e-12
        assert gap <= 2 * variation + 1e-12
        assert ct.calibration_function(gap) <= excess / tau + 1e-12
        closest = max(closest, gap / ct.calibration_bound(excess + 1e-12, tau))
    assert 0.95 < closest <= 1


def test_each_link_is_tight_somewhere():
    """thm-pinsker at a fair coin, and lem-gap-tv when the error is at the extremes."""
    excess, _, variation = reversed_flat(np.array([0.99, 1.01]))
    assert excess == pytest.approx(2 * variation**2, rel=1e-3)
    assert ct.calibration_bound(excess, constant="pinsker") == pytest.approx(
        2 * variation, rel=1e-3
    )
    _, gap, variation = reversed_flat(np.repeat([0.5, 1, 1.5], [1, 998, 1]))
    assert gap == pytest.approx(2 * variation, rel=2e-3)


@pytest.mark.parametrize("steepness", [0.02, 0.5, 2, 8])
def test_the_ramp_attains_psi(steepness):
    """prop-sharpness."""
    excess, gap, _ = reversed_flat(np.exp(steepness * (np.linspace(-1, 1, 4001)[1::2] - 1)))
    assert gap == pytest.approx(1 / math.tanh(steepness) - 1 / steepness, rel=1e-4)
    assert ct.calibration_function(gap) == pytest.approx(excess, rel=1e-4)
    if steepness < 0.1:
        assert ct.calibration_bound(excess) == pytest.approx(gap, rel=1e-4)


def test_two_items_and_a_margin_give_better_bounds():
    """ex-two-items, which is attained, and ex-margin."""
    rng, closest = np.random.default_rng(1), 0.0
    for _ in range(200):
        world = ct.random_world(1, 2, concentration=20, seed=rng)
        s = rng.choice([-1, -1e-6, 1]) * world.optimal_scores()
        excess, gap, _ = measure(world, s)
        closest = max(closest, gap / math.sqrt(excess / 2 + 1e-12))
        ratio, weight = world.p_pos / world.p_neg, world.tilted(s) / world.p_neg
        assert gap <= 4 * max(ratio.max(), weight.max()) / np.ptp(ratio) * excess + 1e-12
    assert 0.99 < closest <= 1


@pytest.mark.parametrize("gap", [0.005, 0.0099, 0.01, 0.3, 0.9])
def test_psi_is_the_supremum(gap):
    def negated(t):
        return math.log(math.sinh(t) / t) - t * gap

    best = minimize_scalar(negated, bounds=(1e-4, 50), method="bounded", options={"xatol": 1e-9})
    assert ct.calibration_function(gap) == pytest.approx(-best.fun, rel=1e-9)


def test_the_ends_of_psi_and_bad_input():
    assert ct.calibration_function([0, 1]).tolist() == [0, np.inf]
    assert ct.calibration_function(-1e-16) == ct.calibration_bound(-1e-16) == 0
    with pytest.raises(ValueError, match="never negative"):
        ct.calibration_bound(-0.1)
    with pytest.raises(ValueError, match=r"in \[0, 1\]"):
        ct.calibration_function(1.5)


@pytest.mark.parametrize("steepness", [0.1, 1, 5])
def test_no_scorer_beats_the_flat_reversed_one(steepness):
    """Steps 3 and 4 of thm-sharp-calibration, for equally likely items with no ties."""
    rng, items = np.random.default_rng(2), 200
    by_score, ceiling = np.arange(items), math.sinh(steepness) / steepness

    def tilted_mean(by_ratio, weights):
        # One tie-breaker serves both ranks, so it cancels in U - V.
        return np.average(np.exp(steepness * (by_ratio - by_score) / items), weights=weights)

    for _ in range(200):
        by_ratio = np.argsort(np.argsort(-by_score + 10 ** rng.uniform(0, 3) * rng.random(items)))
        weights = np.sort(np.exp(10 ** rng.uniform(-3, 1) * rng.normal(size=items)))
        assert tilted_mean(by_ratio, weights) <= ceiling
    assert tilted_mean(by_score[::-1], np.ones(items)) == pytest.approx(ceiling, rel=1e-3)
    # The weights must rise with the score.
    assert tilted_mean(by_score[::-1], np.arange(items, 0, -1)) > ceiling
