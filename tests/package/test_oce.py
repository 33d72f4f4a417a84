"""``oce`` and its relatives, against textbook formulas, brute force and SciPy's solvers."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp, softmax

import contrastive_theory as ct

FAMILY = [
    ct.Mean(),
    ct.Entropic(),
    ct.MeanVariance(),
    ct.MonotoneMeanVariance(),
    ct.CVaR(0.3),
    ct.CVaR(1),
]


def as_own(disutility):
    """The same φ as a plain function, which knows no closed form."""
    return lambda t: disutility(t)


@pytest.fixture
def rows():
    """Values with many ties, and probabilities with some zeros."""
    rng = np.random.default_rng(0)
    values = np.concatenate([rng.normal(size=(20, 7)), rng.integers(3, size=(20, 7))])
    weights = rng.dirichlet(np.ones(7), size=40) * (rng.random((40, 7)) > 0.2)
    return values, weights / weights.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("disutility", FAMILY, ids=repr)
@pytest.mark.parametrize("tau", [0.2, 3.0])
def test_closed_forms_solve_the_definition(disutility, tau, rows):
    def objective(mu, z, p):
        return mu + tau * p @ disutility((z - mu) / tau)

    found = ct.oce(rows[0], disutility, tau, rows[1])
    for z, p, value in list(zip(*rows, found, strict=True))[::4]:
        options = {"bounds": (-5, 5), "args": (z, p), "options": {"xatol": 1e-12}}
        assert value == pytest.approx(minimize_scalar(objective, **options).fun, abs=1e-6)


@pytest.mark.parametrize("disutility", FAMILY, ids=repr)
@pytest.mark.parametrize("tau", [0.001, 1.0, 50.0])
def test_own_function_agrees_with_the_closed_form(disutility, tau, rows):
    values, weights = rows
    for function, tolerance in ((ct.oce, 1e-11), (ct.oce_weights, 1e-6)):
        np.testing.assert_allclose(
            function(values, as_own(disutility), tau, weights),
            function(values, disutility, tau, weights),
            rtol=tolerance,
            atol=tolerance,
        )


def test_entropic_is_log_mean_exp_at_any_temperature(rows):
    values, weights = rows
    for tau in (1e-3, 1.0):
        expected = tau * logsumexp(values / tau, b=weights, axis=1)
        np.testing.assert_allclose(
            ct.oce(values, ct.Entropic(), tau, weights), expected, atol=1e-12
        )
    np.testing.assert_allclose(ct.oce_weights(values, ct.Entropic()), softmax(values, axis=1))
    for disutility in (ct.Entropic(), ct.MonotoneMeanVariance()):
        assert ct.oce([0, 1], disutility, 1e10) - 0.5 == pytest.approx(1.25e-11, rel=1e-3)


@pytest.mark.parametrize("wrap", [lambda phi: phi, as_own], ids=["built in", "own"])
def test_cvar_splits_an_atom_and_shares_among_ties(wrap):
    assert ct.oce([0, 1], wrap(ct.CVaR(0.2)), weights=[0.9, 0.1]) == pytest.approx(0.5)
    assert ct.oce([1, 2, 3, 4], wrap(ct.CVaR(0.375))) == pytest.approx((4 + 3 / 2) / 1.5)
    law = ct.oce_weights([5, 9, 5, 1], wrap(ct.CVaR(0.5)), weights=[0.1, 0.2, 0.3, 0.4])
    np.testing.assert_allclose(law, [0.15, 0.4, 0.45, 0], atol=1e-8)
    np.testing.assert_allclose(ct.oce_weights([2, 2, 2], wrap(ct.CVaR(0.1))), 1 / 3, atol=1e-8)


def test_cvar_is_the_mean_of_the_top_copies():
    rng = np.random.default_rng(1)
    for _ in range(50):
        values, copies = rng.integers(4, size=5), rng.multinomial(20, np.full(5, 0.2))
        top = rng.integers(1, 21)
        expected = np.sort(np.repeat(values, copies))[-top:].mean()
        assert ct.oce(values, ct.CVaR(top / 20), weights=copies / 20) == pytest.approx(expected)


def test_own_disutility_may_be_infinite():
    def worst_case(t):
        return np.where(t > 0, np.inf, 0.0)

    assert ct.oce([1, 7, 3], worst_case) == pytest.approx(7)
    np.testing.assert_allclose(ct.oce_weights([7, 1, 7], worst_case), [0.5, 0, 0.5], atol=1e-9)


@pytest.mark.parametrize("disutility", [*FAMILY, np.expm1], ids=repr)
def test_shapes_constants_and_massless_values(disutility):
    values = np.random.default_rng(2).normal(size=(2, 3, 4))
    assert ct.oce(values, disutility)[1, 2] == pytest.approx(ct.oce(values[1, 2], disutility))
    assert ct.oce(values[0, 0], disutility, weights=np.eye(4)) == pytest.approx(values[0, 0])
    assert ct.oce([3.5], disutility) == pytest.approx(3.5)
    assert ct.oce([1e300, 0, 1], disutility, 0.01, [0, 0.5, 0.5]) == pytest.approx(
        ct.oce([0, 1], disutility, 0.01)
    )


@pytest.mark.parametrize("pairwise", ["linear", "exponential", "softplus", "squared-hinge"])
def test_risk_against_a_sum_over_all_triples(pairwise):
    formula = {
        "linear": lambda t: t,
        "exponential": np.exp,
        "softplus": lambda t: np.log(1 + np.exp(t)),
        "squared-hinge": lambda t: max(0, 1 + t) ** 2,
    }[pairwise]
    world = ct.World([[0.5, 0.5, 0], [0.1, 0.2, 0.7]], [[0, 0.3, 0.7], [0.6, 0.2, 0.2]], [0.3, 0.7])
    scores = np.random.default_rng(3).normal(size=(2, 3))
    expected = 0.0
    for x, y in np.ndindex(2, 3):
        inner = world.p_neg[x] @ [np.exp(formula(s - scores[x, y]) / 2) for s in scores[x]]
        expected += world.p_anchor[x] * world.p_pos[x, y] * 2 * np.log(inner)
    assert ct.oce_risk(world, scores, ct.Entropic(), 2, pairwise=pairwise) == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ct.oce([], ct.Mean()), "empty"),
        (lambda: ct.oce([1, np.nan], ct.Mean()), r"values\[1\] is nan"),
        (lambda: ct.oce([1, 2], ct.Mean(), tau=0), "tau must be"),
        (lambda: ct.oce([1, 2], ct.Mean(), weights=[1, 1]), "sums to 2"),
        (lambda: ct.oce([1, 2], ct.Mean(), weights=[1]), r"shape \(2,\)"),
        (lambda: ct.oce(np.ones((3, 2)), ct.Mean(), weights=np.eye(2)), "broadcast"),
        (lambda: ct.oce([1, 2], ct.Entropic), "is a class"),
        (lambda: ct.oce([1, 2], "cvar"), "must be a function"),
        (lambda: ct.oce([1, 2], np.exp), "vanish at 0"),
        (lambda: ct.oce([1, 2], np.square), "at least t"),
        (lambda: ct.oce([1, 2], lambda t: t + np.sin(t) ** 2), "convex"),
        (lambda: ct.oce([1, 2], np.sqrt), "be a number"),
        (lambda: ct.oce([1, 2], np.sum), "keep its argument's shape"),
        (lambda: ct.oce([1, 2], lambda t: max(t, 0)), "each entry of an array"),
        (lambda: ct.oce([0, 1], lambda t: t * np.exp(t) / np.exp(t), 1e-4), "gave NaN"),
        (lambda: ct.CVaR(0), "above 0"),
        (lambda: ct.CVaR(95), "at most 1"),
        (lambda: ct.pairwise_loss([0], "hinge"), "'squared-hinge'"),
        (lambda: ct.pairwise_loss([0, 1000], "exponential"), r"gaps\[1\] is 1000"),
        (lambda: ct.oce_risk(ct.pet_world(), np.zeros((3, 2)), ct.Mean()), r"shape \(2, 3\)"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
