"""Chapter 9. The bounds are too loose ever to fail, so each step is tested where it is tight."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax
from scipy.stats import binom

from contrastive_theory import Tuples
from contrastive_theory.bounds import LayerNorms, NetworkNorms, bound_from_norms, network_norms
from contrastive_theory.bounds.deep.complexity import log_reach, log_spectral_complexity

LOSSES = {
    "hinge": lambda gaps: np.maximum(0, 1 + gaps.max(axis=-1)),
    "logistic": lambda gaps: np.logaddexp(0, logsumexp(gaps, axis=-1)),
}


def chain(spectral, distance, **more):
    layers = [
        LayerNorms(inputs=1, outputs=1, spectral=s, frobenius=s, distance=a, activation=1, **more)
        for s, a in zip(spectral, distance, strict=True)
    ]
    return NetworkNorms(layers, input_norm=2, n=100, m=1)


def approximate(matrix, points, epsilon):
    """The cover's element for ``matrix``, with K and the number of corrections made."""
    lengths, b = np.linalg.norm(matrix, axis=1), np.linalg.norm(points, axis=1).max()
    budget = (lengths.sum() * b / epsilon) ** 2
    result, steps = np.zeros_like(matrix), 0
    for row, v, share in zip(matrix, result, budget * lengths // lengths.sum(), strict=True):
        tolerance = epsilon * math.sqrt(share / budget)
        while share and np.abs(errors := points @ (row - v)).max() > tolerance:
            worst = np.abs(errors).argmax()
            v += np.sign(errors[worst]) * tolerance / b**2 * points[worst]
            steps += 1
    return result, budget, steps


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
@pytest.mark.parametrize("m", [1, 10, 1000])
def test_the_losses_are_one_lipschitz_in_the_sup_norm(loss, m):
    """lem-tuple-lipschitz (Hieu, Definition 2 and Remark 2). A common shift attains it."""
    rng = np.random.default_rng(m)
    gaps, moves = rng.normal(0, 3, (200, m)), rng.uniform(-1, 1, (200, m))
    assert (np.abs(loss(gaps + moves) - loss(gaps)) <= np.abs(moves).max(axis=1) + 1e-12).all()
    assert loss(np.full(m, 21.0)) - loss(np.full(m, 20.0)) == pytest.approx(1)


def test_gaps_move_by_four_r_epsilon():
    """lem-outputs-to-loss. Shrinking x = y' = −y nearly attains it."""

    def gap(outputs):
        return np.sum(outputs[0] * (outputs[2] - outputs[1]), axis=-1)

    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(2, 3, 5000, 2))
    r = np.linalg.norm([first, second], axis=-1).max(axis=(0, 1))
    moved = np.linalg.norm(first - second, axis=-1).max(axis=0)
    assert (np.abs(gap(first) - gap(second)) <= 4 * r * moved).all()
    extreme = np.array([[1.0], [-1], [1]])
    assert gap(3 * extreme) - gap(2.999 * extreme) == pytest.approx(4 * 3 * 0.001, rel=1e-3)


def test_the_cover_of_a_layer_is_close_and_short():
    """lem-layer-cover (behind Hieu's Theorem 1). Both of its limits are approached."""
    rng, errors, lengths = np.random.default_rng(0), [], []
    for _ in range(150):
        rows, columns = rng.integers(1, 6), rng.integers(1, 12)
        matrix = rng.normal(size=(rows, columns)) * rng.exponential(size=(rows, 1))
        points = np.eye(columns) if rng.random() < 0.5 else rng.normal(size=(20, columns))
        scale = np.linalg.norm(matrix, axis=1).sum() * np.linalg.norm(points, axis=1).max()
        epsilon = scale * rng.uniform(0.1, 1.1)
        result, budget, steps = approximate(matrix, points, epsilon)
        errors.append(np.linalg.norm(points @ (matrix - result).T, axis=1).max() / epsilon)
        lengths.append(steps / (2 * budget))
    assert 0.95 < max(errors) <= 1
    assert 0.3 < max(lengths) <= 1


def test_the_budget_is_shared_best_by_the_two_thirds_rule():
    """lem-network-norm-cover: T² is the least Σ (a_l B_{l−1} / ε_l)² at a total error of 1."""
    spectral, distance = np.array([2, 0.5, 3]), np.array([1, 4, 2.0])
    inputs, onward = np.array([2, 4, 2]), np.array([1.5, 3, 1])
    best = minimize(lambda v: np.sum((distance * inputs * onward / softmax(v)) ** 2), np.zeros(3))
    assert math.exp(2 * log_spectral_complexity(chain(spectral, distance))) == pytest.approx(
        best.fun
    )


def test_layer_by_layer_covers_reach_the_output_within_epsilon():
    """lem-network-norm-cover with prop-biases: the construction, on networks with biases."""
    rng, worst = np.random.default_rng(0), 0
    for seed, widths in enumerate([(1, 1, 1), (3, 2, 2), (4, 3, 1, 2)] * 6):
        torch.manual_seed(seed)
        pairs = [(torch.nn.Linear(*w), torch.nn.Softplus()) for w in itertools.pairwise(widths)]
        model = torch.nn.Sequential(*itertools.chain(*pairs)).double()
        x = rng.normal(size=(12, widths[0]))
        norms = network_norms(model, x, Tuples(range(12), range(12), [[0]] * 12))
        reach, total = np.exp(log_reach(norms)), math.exp(log_spectral_complexity(norms))
        epsilon, exact, rough, spent = total / 12, x, x, 0
        for number, layer in enumerate(norms.layers):
            full = torch.column_stack(list(pairs[number][0].parameters())).detach().numpy()
            onward = math.prod(later.spectral for later in norms.layers[number + 1 :])
            size = layer.distance * math.hypot(reach[number], 1)
            share = epsilon * (size * onward / total) ** (2 / 3) / onward
            exact, rough = (np.column_stack([z, np.ones(12)]) for z in (exact, rough))
            cover, budget, _ = approximate(full, rough, share)
            exact, rough = np.logaddexp(0, exact @ full.T), np.logaddexp(0, rough @ cover.T)
            rough *= np.minimum(1, reach[number + 1] / np.linalg.norm(rough, axis=1, keepdims=True))
            spent += budget
            assert np.linalg.norm(exact, axis=1).max() <= reach[number + 1]
        assert spent <= 12**2 + 1e-9
        worst = max(worst, np.linalg.norm(exact - rough, axis=1).max() / epsilon)
    assert 0.2 < worst <= 1


def test_chaining_link_by_link():
    """lem-chaining, with exact Rademacher complexities and nets made by rounding."""
    n = 10
    signs = np.array(list(itertools.product([-1, 1], repeat=n)))

    def complexity(vectors):
        return (signs @ vectors.T).max(axis=1).mean() / n

    values, scales = np.random.default_rng(0).random((300, n)), 0.5 ** np.arange(1, 5)
    nets = [0 * values] + [(values // (2 * e) + 0.5) * 2 * e for e in scales]
    sizes = np.array([len(np.unique(net, axis=0)) for net in nets[1:]])
    q = (scales * np.sqrt(np.log(sizes))).max()
    links = [complexity(fine - coarse) for coarse, fine in itertools.pairwise(nets)]
    assert complexity(values) <= sum(links) + 1 / n <= 3 * complexity(values)
    assert 0.1 < max(links) / (6 * q / math.sqrt(n)) <= 1


def test_theorem_1_depends_on_m_only_through_a_logarithm():
    """thm-norm-bound (Hieu's Theorem 1), by hand: B_D = 2·3·4, T = 24 (1 + 4)^(3/2)."""
    norms = chain([3, 4], [3, 32])
    for m in (1, 10**6):
        terms = bound_from_norms(replace(norms, m=m), "thm1", post_hoc=False).terms
        expected = 84 * 7 * 24**2 * 5**1.5 * math.sqrt(math.log(200 * (m + 2) + 1) / 100)
        assert terms["complexity"] == pytest.approx(expected)


def test_peeling_a_layer_costs_its_frobenius_norm():
    """The peeling step behind the rows of Arora and Lei in Hieu's Table 1: one row is best."""
    rng = np.random.default_rng(0)
    z, signs = rng.normal(size=(8, 2)), rng.choice([-1, 1], 8)
    angles = np.linspace(0, 2 * np.pi, 20_000)
    one_row = np.abs(signs @ np.maximum(z @ [np.cos(angles), np.sin(angles)], 0)).max()
    matrices = rng.normal(size=(5000, 2, 3))
    matrices /= np.linalg.norm(matrices, axis=(1, 2), keepdims=True)
    values = np.linalg.norm(signs @ np.maximum(z @ matrices, 0), axis=1)
    assert 0.95 * one_row < values.max() <= one_row + 1e-6


def test_counting_neurons_fails_and_counting_weights_holds():
    """thm-parameter-count (Hieu's Theorem 4): one unit memorises orthonormal inputs."""
    n, inputs = 10**5, 10**9
    gap = (1 - 2 * n / inputs) ** 3  # At least this share of fresh tuples is wholly unseen.
    size = dict.fromkeys(("spectral", "frobenius", "distance"), math.sqrt(2 * n))
    unit = LayerNorms(inputs=inputs, outputs=1, activation=1, **size)
    weights, neurons = (
        bound_from_norms(NetworkNorms([layer], 1, n, 1), "thm4").value
        for layer in (unit, replace(unit, inputs=1))
    )
    assert neurons < 0.02 < 0.99 < gap < weights


def test_parameter_counting_is_within_a_small_factor_for_a_memoriser():
    """thm-parameter-count: P weights choose a loss of 0 or 1 on each of P equally likely tuples."""
    n, size = 10_000, 100
    k = np.arange(n + 1)
    worst_gap = size * binom.pmf(k, n, 1 / size) @ np.maximum(1 / size - k / n, 0)
    layer = LayerNorms(inputs=size, outputs=1, spectral=10, frobenius=10, distance=10, activation=1)
    bound = bound_from_norms(NetworkNorms([layer], 1, n, 1), "thm4", post_hoc=False).value
    assert bound / 10 < worst_gap < bound
