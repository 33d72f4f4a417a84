"""The primer's certificates, with failure probabilities summed exactly."""

import itertools
import math

import numpy as np
import pytest
from scipy.special import rel_entr, softmax
from scipy.stats import binom

from contrastive_theory.bounds import holdout_certificate, pac_bayes_certificate


def kl(q, p):
    return rel_entr(q, p) + rel_entr(1 - q, 1 - p)


@pytest.mark.parametrize("n", [1, 10, 200])
def test_the_holdout_bound_fails_with_probability_at_most_delta_and_no_less(n):
    """thm-holdout. The worst risks lie just above a value that the certificate can take."""
    bounds = np.array([holdout_certificate(k / n, n, delta=0.1).value for k in range(n + 1)])
    risks = bounds[bounds < 1 - 1e-9] + 1e-12
    failures = [binom.pmf(np.flatnonzero(bounds < p), n, p).sum() for p in risks]
    assert max(failures) == pytest.approx(0.1)


def test_reusing_examples_breaks_the_holdout_bound():
    """thm-holdout needs independence: here 10 examples are each counted 100 times."""
    bounds = np.array([holdout_certificate(k / 10, 1000).value for k in range(11)])
    assert binom.pmf(np.flatnonzero(bounds < 0.15), 10, 0.15).sum() > 0.5


def test_the_moment_is_at_most_two_root_n():
    """lem-kl-moment, with equality at n = 1. The moment is the same for every coin."""
    for n, p in itertools.product([*range(1, 30), 300], [0.3, 0.5]):
        k = np.arange(n + 1)
        moment = np.exp(binom.logpmf(k, n, p) + n * kl(k / n, p)).sum()
        assert 1.25 * math.sqrt(n) < moment <= 2 * math.sqrt(n) + 1e-12


def test_pac_bayes_survives_a_posterior_that_picks_the_luckiest_model():
    """thm-pac-bayes: of K independent models with risk 0.4, take the best. Dropping KL fails."""
    n, models = 60, 10_000
    all_worse = binom.sf(np.arange(-1, n + 1), n, 0.4) ** models
    law_of_best = -np.diff(all_worse)

    def failure(divergence):
        bounds = [pac_bayes_certificate(k / n, n, kl=divergence, draws=None) for k in range(n + 1)]
        return law_of_best[[bound.value < 0.4 for bound in bounds]].sum()

    assert failure(math.log(models)) <= 0.05
    assert failure(0) > 0.5


def test_the_change_of_measure_is_tight_for_the_tilted_posterior():
    """The step of thm-pac-bayes that holds for every sample."""
    rng = np.random.default_rng(0)
    prior, risk = rng.dirichlet(np.ones(6)), rng.uniform(0.2, 0.8, 6)
    seen = rng.binomial(40, risk) / 40
    moment = math.log(prior @ np.exp(40 * kl(seen, risk)))
    for posterior in rng.dirichlet(np.ones(6) / 3, size=300):
        price = rel_entr(posterior, prior).sum()
        assert 40 * kl(posterior @ seen, posterior @ risk) <= price + moment
    tilted = softmax(np.log(prior) + 40 * kl(seen, risk))
    assert 40 * tilted @ kl(seen, risk) == pytest.approx(rel_entr(tilted, prior).sum() + moment)


def test_few_draws_need_the_monte_carlo_correction():
    """cor-monte-carlo: the sample is so large that only the 20 draws are in doubt."""

    def failure(draws):
        bounds = [pac_bayes_certificate(k / 20, 10**9, kl=0, draws=draws) for k in range(21)]
        return binom.pmf(np.flatnonzero([bound.value < 0.206 for bound in bounds]), 20, 0.206).sum()

    assert 0.005 < failure(20) <= 0.01
    assert failure(None) > 0.5
