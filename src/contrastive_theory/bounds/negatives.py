"""What m negatives and n anchors cost: the bounds of chapters 4 to 6."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from contrastive_theory import _checks as checks
from contrastive_theory.bounds.record import Bound, checked_delta, log


def inner_error_bound(
    m: int, score_bound: float, tau: float = 1.0, proof: Literal["direct", "stability"] = "direct"
) -> Bound:
    """Bound ``World.inner_error`` for every scorer with ``|s|`` ≤ B (Li, Lemma 4.3).

    The ``"direct"`` proof gives τ (e^(B/τ) − 1)² / (2m), and ``"stability"`` the larger
    τ (e^(2B/τ) − 1)² / m. The trivial bound is 2B.

    >>> round(inner_error_bound(10, score_bound=1.0).value, 6)
    0.147625
    """
    checks.one_of("proof", proof, ("direct", "stability"))
    m = checks.count("m (the number of negatives)", m)
    bound, tau = checks.positive("score_bound", score_bound), checks.positive("tau", tau)
    factor, divisor = (1, 2) if proof == "direct" else (2, 1)
    log_bias = math.log(tau / (divisor * m)) + 2 * _log_expm1(factor * bound / tau)
    return Bound(f"Li's Lemma 4.3, {proof} proof", {"bias": log_bias}, trivial=2 * bound)


def generalization_bound(
    n: int,
    m: int,
    widths: Sequence[int],
    spectral_norms: ArrayLike,
    *,
    design: Literal["independent", "shared"] = "independent",
    tau: float = 1.0,
    delta: float = 0.05,
    input_norm: float = 1.0,
) -> Bound:
    """Bound ``|risk − empirical risk|`` over a class of networks (Li, Theorems 4.5 and 4.6).

    The networks have no biases and 1-Lipschitz activations that fix 0. With depth D, P weights and
    B = (input_norm · Π spectral_norms)², the terms are

    - ``"outer"``: 4B/n + 4B √([P log(1 + 4Dn) + log(2/δ)] / (2n)),
    - ``"bias"``: τ (e^(B/τ) − 1)² / (2m),
    - ``"pool"``, if shared: 2B/m + τ (e^(2B/τ) − 1) √([P log(1 + 4Dm) + log(2/δ)] / (2m)).

    With shared negatives, the outer and pool terms each take half of δ. The trivial bound is 4B.

    Args:
        n: The number of anchors.
        m: The number of negatives that each anchor meets.
        widths: The input's size and each layer's, as for ``mlp``.
        spectral_norms: A bound on each layer's spectral norm, or one for all. These must be fixed
            before the sample is drawn.
        design: A shared pool must be independent of the pairs, so in-batch is not covered.
        input_norm: A bound on the length of every anchor and item.

    >>> bound = generalization_bound(10**6, 10**4, [3, 2, 2], 1.0, design="shared")
    >>> {name: round(term, 4) for name, term in bound.terms.items()}
    {'outer': 0.0362, 'pool': 0.4895, 'bias': 0.0001}
    """
    checks.one_of("design", design, ("independent", "shared"))
    n, delta = checks.count("n (the number of anchors)", n), checked_delta(delta)
    m = checks.count("m (the number of negatives)", m)
    depth, parameters, bound = _describe_class(widths, spectral_norms, input_norm)
    bias = inner_error_bound(m, bound, tau).log_terms["bias"]
    share = delta / 2 if design == "shared" else delta

    def deviation(size: int) -> float:
        """Hoeffding's or McDiarmid's width for a range of 1, over a net of radius B / size."""
        return math.sqrt((parameters * math.log1p(4 * depth * size) + log(2 / share)) / (2 * size))

    outer = log(4 * bound) + log(1 / n + deviation(n))
    if design == "independent":
        return Bound("Li's Theorem 4.5", {"outer": outer, "bias": bias}, 4 * bound, delta)
    pool = np.logaddexp(log(2 * bound / m), log(tau * deviation(m)) + _log_expm1(2 * bound / tau))
    terms = {"outer": outer, "pool": float(pool), "bias": bias}
    return Bound("Li's Theorem 4.6", terms, 4 * bound, delta)


def _describe_class(
    widths: Sequence[int], spectral_norms: ArrayLike, input_norm: float
) -> tuple[int, int, float]:
    """The depth, the parameter count and the score bound."""
    sizes = [checks.count("each of widths", width) for width in np.atleast_1d(widths).tolist()]
    depth = len(sizes) - 1
    if depth < 1:
        raise ValueError(f"widths needs an input and an output size, as in [784, 16]; got {sizes}.")
    radii = checks.floats("spectral_norms", spectral_norms)
    if radii.shape not in ((), (depth,)) or (radii <= 0).any():
        raise ValueError(
            f"spectral_norms must be a positive number, or one for each of the {depth} layers; "
            f"got {radii.tolist()}."
        )
    log_radius = np.log(np.broadcast_to(radii, depth)).sum()
    log_bound = 2 * (log_radius + math.log(checks.positive("input_norm", input_norm)))
    if abs(log_bound) > 690:
        raise ValueError(
            f"spectral_norms and input_norm give a score bound of 10^{log_bound / log(10):.0f}, "
            "and no float holds such scores. Rescale the layers."
        )
    return depth, sum(a * b for a, b in pairwise(sizes)), math.exp(log_bound)


def _log_expm1(x: float) -> float:
    return x + log(-math.expm1(-x))
