"""World.inner_error, against finite sums."""

import itertools
from decimal import Decimal, localcontext

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import binom

import contrastive_theory as ct

pytestmark = pytest.mark.filterwarnings("error")


def binomial_sum(p, m, tau):
    """Scores 1 and −1, the first with probability p: the sum of τ (w̄ − 1 − log w̄) over counts."""
    mass = binom.pmf(np.arange(m + 1), m, p)
    share = np.flatnonzero(mass) / m
    with np.errstate(divide="ignore"):
        log_mean = np.logaddexp(np.log(share), np.log1p(-share) - 2 / tau)
    log_mean -= np.logaddexp(np.log(p), np.log1p(-p) - 2 / tau)
    return tau * mass[mass > 0] @ (np.expm1(log_mean) - log_mean)


@pytest.mark.parametrize("p", [1e-6, 0.01, 0.5, 0.999])
@pytest.mark.parametrize("m", [1, 2, 10, 100, 10**4, 10**6])
def test_matches_the_binomial_sum(p, m):
    world = ct.World([0.5, 0.5], [p, 1 - p])
    for tau in (1, 0.1, 0.03, 0.01, 0.001):
        expected = binomial_sum(p, m, tau)
        assert world.inner_error([1, -1], m, tau) == pytest.approx(expected, rel=1e-7, abs=0)


@pytest.mark.parametrize("tau", [3, 0.1, 0.01, 0.001, 1e-9])
@pytest.mark.parametrize("m", [1, 2, 4])
def test_is_the_risk_less_the_mean_over_every_sample(tau, m):
    rng = np.random.default_rng(m)
    base = ct.random_world(3, 6, concentration=0.3, seed=rng)
    world = ct.World(base.p_pos, base.p_neg, [0.2, 0.5, 0.3])
    scores = rng.uniform(-1, 1, world.shape)
    samples = np.array(list(itertools.product(range(6), repeat=m)))
    inner = tau * (logsumexp(scores[:, samples] / tau, axis=2) - np.log(m))
    per_anchor = (world.p_neg[:, samples].prod(axis=2) * inner).sum(axis=1)
    expected = world.p_anchor @ (per_anchor - (world.p_pos * scores).sum(axis=1))
    gap = world.risk(scores, tau) - expected
    assert world.inner_error(scores, m, tau) == pytest.approx(gap, rel=1e-7, abs=0)


@pytest.mark.parametrize(
    ("p", "gap"),
    [(0.3, 1e-12), (0.3, 1e-4), (1e-30, 5), (1e-30, 80), (1e-30, -2000), (1e-320, 1e3), (0.5, 1e5)],
)
def test_extreme_laws_and_scores_match_a_sum_in_400_digits(p, gap):
    m = 3
    with localcontext(prec=400):
        rare, weight = Decimal(p), Decimal(gap).exp()
        expected = (rare * weight + 1 - rare).ln() - sum(
            ways * rare**k * (1 - rare) ** (m - k) * ((k * weight + (m - k)) / m).ln()
            for k, ways in enumerate([1, 3, 3, 1])
        )
    found = ct.World([0.5, 0.5], [p, 1 - p]).inner_error([gap, 0], m)
    assert found == pytest.approx(float(expected), rel=1e-6, abs=0)


@pytest.mark.parametrize("tau", [1, 0.01, 0.001])
def test_hundreds_of_items_match_the_closed_forms_at_both_ends_of_m(tau):
    world = ct.random_world(5, 400, concentration=20, seed=0)
    scores = np.random.default_rng(0).uniform(-1, 1, world.shape)
    jensen = tau * logsumexp(scores / tau, b=world.p_neg, axis=1) - (world.p_neg * scores).sum(1)
    assert world.inner_error(scores, 1, tau) == pytest.approx(jensen.mean(), rel=1e-7)
    w = world.tilted(scores, tau) / world.p_neg
    second, third = ((world.p_neg * (w - 1) ** k).sum(axis=1) for k in (2, 3))
    series = tau * np.mean(second / 2e6 + (3 * second**2 / 4 - third / 3) / 1e12)
    assert world.inner_error(scores, 10**6, tau) == pytest.approx(series, rel=1e-6, abs=0)


def test_what_is_never_drawn_does_not_count():
    world = ct.World([[0.2, 0.3, 0.5], [1, 0, 0]], [0.5, 0.5, 0], p_anchor=[1, 0])
    scores = [[1, -1, np.inf], [0, -np.inf, 0]]
    assert world.inner_error(scores, 10) == pytest.approx(binomial_sum(0.5, 10, 1))


def test_constant_scores_have_no_error_and_a_score_of_minus_infinity_an_infinite_one():
    assert ct.pet_world().inner_error(np.full((2, 3), 7.0), 5) == pytest.approx(0, abs=1e-30)
    world = ct.World([1, 0], [0.5, 0.5])
    assert world.inner_error(world.optimal_scores(), 10**6) == np.inf


@pytest.mark.parametrize(
    ("scores", "m", "tau", "message"),
    [
        ([0, 0], 0, 1, "number of negatives"),
        ([0, 0], 2.5, 1, "whole number"),
        ([0, 0], 2, 0, "tau"),
        ([0, np.nan], 2, 1, "NaN"),
        ([0, 0, 0], 2, 1, "shape"),
        ([0, -np.inf], 2, 1, "all of an anchor's negatives"),
    ],
)
def test_bad_input_is_named(scores, m, tau, message):
    with pytest.raises(ValueError, match=message):
        ct.World([1, 0], [0, 1]).inner_error(scores, m, tau)
