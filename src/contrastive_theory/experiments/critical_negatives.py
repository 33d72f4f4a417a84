"""How many negatives does a trained model need? The critical m(n), in an exact world.

Anchors and items are the eight points of a compass, and a positive tends to lie near its anchor.
The model s(x, y) = (1, cos x, sin x) Θ (cos y, sin y)ᵀ has six parameters and contains the optimal
scorer. Each run draws n pairs and, for a range of m, minimises the empirical risk at τ = 1 over
|Θ_ij| ≤ 4. The excess risk of the minimiser is then computed exactly.

Columns: ``design`` (independent or shared), ``n``, ``m`` (inf for the exact expectation over
negatives), ``repeat`` (the same pairs serve every m of one repeat), ``excess_risk``.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from contrastive_theory._checks import Floats, Ints, one_of
from contrastive_theory.experiments.runner import Experiment
from contrastive_theory.theory.builders import self_supervised_world

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ANGLES = np.arange(8) * np.pi / 4
_POINTS = np.stack([np.ones(8), np.cos(ANGLES), np.sin(ANGLES)], axis=1)
FEATURES = np.einsum("xa,yb->xyab", _POINTS, _POINTS[:, 1:]).reshape(8, 8, 6)
_AFFINITY = np.exp(1.5 * np.cos(ANGLES[:, None] - ANGLES))
WORLD = self_supervised_world(_AFFINITY / _AFFINITY.sum())
CAP = 4.0  # without one, a small m can leave the empirical risk unbounded below
DESIGNS = ("independent", "shared")
REPEATS_PER_RUN = 10


def fit(pairs: Ints, negatives: list[Floats]) -> Floats:
    """The score table that minimises the empirical risk, which is convex in Θ.

    Args:
        pairs: Shape (8, 8): how often each (anchor, positive) was drawn.
        negatives: For each anchor x, a table whose rows give each item's share of one set of
            negatives: a row for each draw of x, or a single row that they all share.
    """
    frequency = pairs / pairs.sum()

    def risk_and_gradient(theta: Floats) -> tuple[float, Floats]:
        scores = FEATURES @ theta
        weights = np.exp(scores)
        risk, pull = -np.sum(frequency * scores), -frequency
        for x in np.flatnonzero(pairs.any(axis=1)):
            means = negatives[x] @ weights[x]
            share = frequency[x].sum() / len(means)
            risk += share * np.log(means).sum()
            pull[x] += share * weights[x] * ((1 / means) @ negatives[x])
        return risk, np.tensordot(pull, FEATURES)

    options = {"ftol": 0, "gtol": 1e-7}
    found = minimize(
        risk_and_gradient, np.zeros(6), jac=True, bounds=[(-CAP, CAP)] * 6, options=options
    )
    if np.abs(np.clip(found.x - found.jac, -CAP, CAP) - found.x).max() > 1e-5:
        raise FloatingPointError(f"The empirical risk was not minimised: {found.message}")
    return FEATURES @ found.x


def runs(quick: bool) -> list[dict[str, Any]]:
    sweep = []
    for seed, design in enumerate(DESIGNS):
        for n in (4**k for k in (range(4, 7) if quick else range(4, 11))):
            # The grid only has to bracket the crossing. If it does not, the result is NaN.
            top = 2 * (n if design == "shared" else int(n**0.5))
            ms = [top >> halvings for halvings in reversed(range(6))]
            batches = 1 if quick else 4 if design == "independent" and n > 10**5 else 12
            sweep += [
                {"design": design, "n": n, "ms": ms, "batch": batch, "seed": [seed, n, batch]}
                for batch in range(batches)
            ]
    return sweep


def measure(run: dict[str, Any], device: str) -> list[dict[str, Any]]:
    rng, n, law = np.random.default_rng(run["seed"]), run["n"], WORLD.p_neg[0]
    joint = WORLD.p_anchor[:, None] * WORLD.p_pos
    rows = []
    for repeat in run["batch"] * REPEATS_PER_RUN + np.arange(REPEATS_PER_RUN):
        pairs = rng.multinomial(n, joint.ravel()).reshape(joint.shape)
        for m in [*run["ms"], np.inf]:
            # The loss sees negatives only through their counts, so only counts are drawn.
            if m == np.inf:
                negatives = [law[None]] * 8
            elif run["design"] == "shared":
                negatives = [rng.multinomial(int(m), law, size=1) / m] * 8
            else:
                negatives = [rng.multinomial(int(m), law, size=k) / m for k in pairs.sum(axis=1)]
            excess = float(f"{WORLD.excess_risk(fit(pairs, negatives)):.4g}")
            rows.append(
                {"design": run["design"], "n": n, "m": m, "repeat": repeat, "excess_risk": excess}
            )
    return rows


def critical_sizes(table: pd.DataFrame, design: str, resamples: int = 1000) -> pd.DataFrame:
    """The m at which the mean excess risk falls to twice its value at m = ∞.

    There is a column for each n. Row 0 is the estimate, and each other row is the same on a
    bootstrap resample of the repeats. An entry is NaN if the grid of m misses the crossing.
    """
    one_of("design", design, DESIGNS)
    rng = np.random.default_rng(0)
    columns = {}
    for n, rows in table[table["design"] == design].groupby("n"):
        wide = rows.pivot(index="repeat", columns="m", values="excess_risk")
        picks = rng.integers(len(wide), size=(resamples + 1, len(wide)))
        picks[0] = np.arange(len(wide))
        means = wide.to_numpy()[picks].mean(axis=1)  # (resamples + 1, values of m)
        log_m = np.log(wide.columns[:-1].to_numpy(float))
        columns[n] = [_crossing(log_m, np.log(mean[:-1] / (2 * mean[-1]))) for mean in means]
    return pd.DataFrame(columns)


def exponent(sizes: pd.DataFrame) -> tuple[float, float, float]:
    """The least-squares slope of log m against log n, and a 95% bootstrap interval for it."""
    log_n = np.log(sizes.columns.to_numpy(float))
    centred = log_n - log_n.mean()
    slopes = np.log(sizes.to_numpy()) @ centred / (centred @ centred)
    low, high = np.quantile(slopes[1:], [0.025, 0.975])
    return float(slopes[0]), float(low), float(high)


def _crossing(log_m: Floats, log_ratio: Floats) -> float:
    """Where the ratio last comes down through 1, interpolated on logarithmic axes."""
    above = np.flatnonzero(log_ratio > 0)
    if not above.size or above[-1] == len(log_m) - 1:
        return np.nan
    pair = [above[-1] + 1, above[-1]]
    return float(np.exp(np.interp(0, log_ratio[pair], log_m[pair])))


def plot(table: pd.DataFrame) -> "Figure":
    from matplotlib import pyplot as plt

    figure, ax = plt.subplots(figsize=(6.4, 4), layout="constrained")
    for design, marker in zip(DESIGNS, "os", strict=True):
        sizes = critical_sizes(table, design)
        n = sizes.columns.to_numpy(float)
        slope, low, high = exponent(sizes)
        label = f"{design}: exponent {slope:.2f} ({low:.2f} to {high:.2f})"
        (line,) = ax.loglog(n, sizes.iloc[0], marker, label=label)
        ax.vlines(n, *sizes.iloc[1:].quantile([0.025, 0.975]).to_numpy(), color=line.get_color())
    ax.plot(n, n, "--", color="grey", label="$m = n$")
    ax.plot(n, n**0.5, ":", color="grey", label=r"$m = \sqrt{n}$")
    ax.set(xlabel="anchors $n$", ylabel="critical number of negatives $m^*$")
    ax.legend()
    return figure


EXPERIMENT = Experiment("critical-negatives", runs, measure, plot)
