"""From excess risk to lost AUC: the curves of chapter 3."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from contrastive_theory import _checks as checks
from contrastive_theory._checks import Floats

SQUARED_CONSTANTS = {"pinsker": 2.0, "sharp": 2 / 3}
# An excess risk or a gap is a difference, which rounding can leave just below zero.
ROUNDING = 1e-12


def calibration_bound(
    excess_risk: ArrayLike, tau: float = 1.0, constant: Literal["pinsker", "sharp"] = "sharp"
) -> Floats:
    """An upper bound on AUC* − AUC(s), of the form √(c · excess_risk / τ).

    ``"pinsker"`` has c = 2 (Li, Theorem 3.4). ``"sharp"`` has c = 2/3, the least that holds in
    every world. A value of 1 or more says nothing.

    >>> float(calibration_bound(0.02, constant="pinsker"))
    0.2
    """
    checks.one_of("constant", constant, SQUARED_CONSTANTS)
    excess = checks.floats("excess_risk", excess_risk, infinite=True)
    if (excess < -ROUNDING).any():
        entry = checks.first_entry("excess_risk", excess, excess < -ROUNDING)
        raise ValueError(f"An excess risk is never negative, but {entry}. Is it a plain risk?")
    divergence = np.maximum(excess, 0) / checks.positive("tau", tau)
    return np.sqrt(SQUARED_CONSTANTS[constant] * divergence)


def calibration_function(gap: ArrayLike) -> Floats:
    """ψ(g) = sup over λ of λg − log(sinh λ / λ): the least excess risk, over τ, at AUC gap g.

    >>> round(float(calibration_function(0.5)), 6)
    0.408639
    """
    gaps = checks.floats("gap", gap)
    outside = (gaps < -ROUNDING) | (gaps > 1)
    if outside.any():
        raise ValueError(f"gap must lie in [0, 1], but {checks.first_entry('gap', gaps, outside)}.")
    return np.vectorize(_psi, otypes=[float])(np.maximum(gaps, 0))[()]


def _psi(gap: float) -> float:
    if gap < 0.01:  # coth λ − 1/λ cancels here, and the series is exact to twelve digits
        return 1.5 * gap**2 + 0.45 * gap**4 + 99 / 350 * gap**6
    if gap == 1:
        return np.inf
    slope = brentq(lambda t: 1 / np.tanh(t) - 1 / t - gap, gap, 2 / (1 - gap))
    return float(slope * (gap - 1) - np.log(-np.expm1(-2 * slope) / (2 * slope)))
