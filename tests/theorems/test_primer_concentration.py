"""The concentration primer. Probabilities and expectations are exact sums."""

import itertools

import numpy as np
import pytest
from scipy.stats import binom


def rademacher(values):
    """The exact complexity of the rows of ``values``, a table of shape (functions, n)."""
    n = values.shape[1]
    signs = np.array(list(itertools.product([-1, 1], repeat=n)))
    return (signs @ values.T).max(axis=1).mean() / n


def test_hoeffdings_lemma_holds_and_is_tight_for_a_fair_coin():
    """lem-hoeffding."""
    rng = np.random.default_rng(0)
    for _ in range(500):
        values, law, rate = rng.integers(0, 3, 4), rng.dirichlet(np.ones(4)), rng.normal(0, 2)
        assert np.log(law @ np.exp(rate * (values - law @ values))) <= rate**2 * 2**2 / 8 + 1e-12
    assert np.log(np.cosh(0.01)) == pytest.approx(0.01**2 * 2**2 / 8, rel=1e-4)


@pytest.mark.parametrize("n", [1, 10, 1000])
def test_hoeffding_bounds_every_binomial_tail_and_its_exponent_is_the_best(n):
    """thm-hoeffding."""
    k = np.arange(n + 1)
    for p in (0.05, 0.5, 0.8):
        assert (binom.sf(k - 1, n, p) <= np.exp(-2 * n * np.maximum(k / n - p, 0) ** 2)).all()
    assert binom.logsf(54_999, 10**5, 0.5) == pytest.approx(-2e5 * 0.05**2, rel=0.02)


def test_mcdiarmid_bounds_every_tail_of_functions_of_twelve_coins():
    """thm-mcdiarmid. With half of each difference constant, it would fail."""
    coins = np.array(list(itertools.product([0, 1], repeat=12)))
    rng = np.random.default_rng(0)
    broken = 0
    for rows in (1, 2, 5):
        values = (coins @ rng.normal(size=(12, rows))).max(axis=1)
        spread = sum(
            np.abs(np.diff(values.reshape([2] * 12), axis=i)).max() ** 2 for i in range(12)
        )
        excess = np.maximum(np.sort(values)[::-1] - values.mean(), 0)
        tail = np.arange(1, len(values) + 1) / len(values)
        assert (tail <= np.exp(-2 * excess**2 / spread)).all()
        broken += (tail > np.exp(-8 * excess**2 / spread)).any()
    assert broken


def test_massart_holds_and_is_nearly_tight_on_the_cube():
    """thm-massart."""
    rng = np.random.default_rng(0)
    for size in (2, 5, 50, 500):
        vectors = rng.normal(size=(size, 8))
        longest = np.linalg.norm(vectors, axis=1).max()
        assert 8 * rademacher(vectors) <= longest * np.sqrt(2 * np.log(size))
    cube = np.array(list(itertools.product([-1, 1], repeat=8)))
    assert 0.84 < 8 * rademacher(cube) / np.sqrt(8 * 2 * np.log(len(cube))) < 1


def test_symmetrisation_holds_and_needs_its_factor_of_two():
    """thm-symmetrisation (Li, Proposition A.1)."""
    rng = np.random.default_rng(0)
    cases = [(rng.normal(size=(4, 3)), rng.dirichlet(np.ones(3)), 4) for _ in range(10)]
    cases.append((np.array(list(itertools.product([0, 1], repeat=8))), np.full(8, 1 / 8), 1))
    for table, law, n in cases:
        samples = np.array(list(itertools.product(range(len(law)), repeat=n)))
        chance = law[samples].prod(axis=1)
        complexity = chance @ [rademacher(table[:, sample]) for sample in samples]
        gaps = (table @ law)[:, None] - table[:, samples].mean(axis=2)
        assert max(chance @ gaps.max(axis=0), chance @ (-gaps).max(axis=0)) <= 2 * complexity
    assert chance @ gaps.max(axis=0) == pytest.approx(1.75 * complexity)


def test_the_rademacher_bound_fails_rarely_and_a_tenth_of_it_often():
    """thm-rademacher-bound (Li, Proposition A.1), for the class {z, −z} of a fair sign z."""
    n, delta = 400, 0.05
    chance, gap = binom.pmf(np.arange(n + 1), n, 0.5), np.abs(2 * np.arange(n + 1) / n - 1)
    complexity = chance @ gap  # the same on every sample
    for slack in (np.sqrt(np.log(1 / delta) / (2 * n)), 3 * np.sqrt(np.log(2 / delta) / (2 * n))):
        bound = 2 * complexity + 2 * slack
        assert chance @ (gap > bound) <= delta < chance @ (gap > bound / 10)


def test_contraction_holds_and_is_tight_for_linear_maps():
    """thm-contraction (Li, Lemma A.2)."""
    rng = np.random.default_rng(0)
    for _ in range(200):
        values, shifts = rng.normal(size=(rng.integers(2, 6), 6)), rng.normal(size=6)
        for bend in (np.abs, np.sin, np.tanh):
            assert rademacher(3 * bend(values + shifts)) <= 3 * rademacher(values) + 1e-12
    assert rademacher(shifts - 3 * values) == pytest.approx(3 * rademacher(values))
