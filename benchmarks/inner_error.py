"""Time and accuracy of World.inner_error, beside SciPy's quad and plain simulation.

    python benchmarks/inner_error.py

The world has 300 anchors and 500 items, with scores uniform on [−1, 1]. The peers are run on the
first ten anchors and their times multiplied by 30. Their errors are relative to World.inner_error,
which the tests hold to exact sums.
"""

import time
import warnings

import numpy as np
from numpy.typing import NDArray
from scipy.integrate import IntegrationWarning, quad
from scipy.special import logsumexp

import contrastive_theory as ct

Row = NDArray[np.float64]


def by_quad(log_w: Row, law: Row, m: int) -> float:
    """The same integral, taken in t over the half line."""
    w = np.exp(log_w)
    with warnings.catch_warnings(action="ignore", category=IntegrationWarning):
        return quad(lambda t: ((law @ np.exp(-t * w / m)) ** m - np.exp(-t)) / t, 0, np.inf)[0]


def by_simulation(log_w: Row, law: Row, m: int) -> float:
    """The mean of w̄ − 1 − log w̄ over 1,000 sets of negatives."""
    counts = np.random.default_rng(0).multinomial(m, law, size=1000)
    log_mean = logsumexp(np.where(counts > 0, log_w, -np.inf), b=counts / m, axis=1)
    return float(np.mean(np.expm1(log_mean) - log_mean))


def main() -> None:
    world = ct.random_world(300, 500)
    scores = np.random.default_rng(0).uniform(-1, 1, world.shape)
    few = ct.World(world.p_pos[:10], world.p_neg[:10])
    for tau, m in [(1, 10), (1, 10**6), (0.01, 10), (0.001, 10), (0.001, 10**6)]:
        start = time.process_time()
        world.inner_error(scores, m, tau)
        line = f"tau {tau:<5} m {m:<7}: inner_error {time.process_time() - start:.2f} s"
        exact = few.inner_error(scores[:10], m, tau)
        logits = scores[:10] / tau
        log_w = logits - logsumexp(logits, b=few.p_neg, axis=1, keepdims=True)
        for peer in (by_quad, by_simulation):
            start = time.process_time()
            found = tau * np.mean([peer(*row, m) for row in zip(log_w, few.p_neg, strict=True)])
            seconds = 30 * (time.process_time() - start)
            line += f"; {peer.__name__} {seconds:.2f} s, error {abs(found / exact - 1):.0e}"
        print(line)


if __name__ == "__main__":
    main()
