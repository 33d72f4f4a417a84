"""The record that every bound comes back as."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, repr=False)
class Bound:
    """An upper bound that is a sum of named, non-negative terms.

    The terms are held as logarithms, since e^(B/τ) and a deep network's product of norms can pass
    the largest float. ``value`` is then inf, but ``log_value`` is still exact.

    Attributes:
        theorem: The result that gives the bound.
        log_terms: The natural logarithm of each term; −inf for a term that is zero.
        trivial: The bound that holds without any theorem, such as the range of the loss.
        delta: The probability that the bound fails, or None if it always holds.

    >>> bound = Bound.from_terms("Example", {"bias": 0.25, "noise": 0.5}, trivial=1.0, delta=0.05)
    >>> round(bound.value, 6), bound.vacuous
    (0.75, False)
    """

    theorem: str
    log_terms: Mapping[str, float]
    trivial: float
    delta: float | None = None

    def __post_init__(self) -> None:
        logs = {name: float(term) for name, term in self.log_terms.items()}
        if not logs or any(map(math.isnan, logs.values())):
            raise ValueError(f"log_terms must hold at least one term and no NaN, got {logs}.")
        if not self.trivial >= 0:
            raise ValueError(f"trivial must be 0 or more, got {self.trivial!r}.")
        object.__setattr__(self, "log_terms", logs)
        object.__setattr__(self, "trivial", float(self.trivial))
        if self.delta is not None:
            object.__setattr__(self, "delta", checked_delta(self.delta))

    @classmethod
    def from_terms(
        cls, theorem: str, terms: Mapping[str, float], trivial: float, delta: float | None = None
    ) -> "Bound":
        """Build the record from terms that are plain numbers."""
        for name, term in terms.items():
            if not term >= 0:
                raise ValueError(f"The term {name!r} must be 0 or more, got {term!r}.")
        return cls(theorem, {name: log(term) for name, term in terms.items()}, trivial, delta)

    @property
    def terms(self) -> dict[str, float]:
        """The terms, which add up to ``value``."""
        return {name: _exp(term) for name, term in self.log_terms.items()}

    @property
    def log_value(self) -> float:
        """The natural logarithm of the bound."""
        return float(np.logaddexp.reduce(list(self.log_terms.values())))

    @property
    def value(self) -> float:
        """The bound itself, not capped at the trivial one."""
        return _exp(self.log_value)

    @property
    def vacuous(self) -> bool:
        """Whether the bound is no better than the trivial one, to within rounding."""
        return self.log_value >= log(self.trivial) - 1e-12

    def __repr__(self) -> str:
        terms = " + ".join(f"{_format(term)} ({name})" for name, term in self.log_terms.items())
        chance = "" if self.delta is None else f", delta = {self.delta:g}"
        verdict = "vacuous" if self.vacuous else "not vacuous"
        return (
            f"<Bound {_format(self.log_value)} = {terms}; {self.theorem}{chance}; "
            f"{verdict}, the trivial bound being {self.trivial:.4g}>"
        )


def checked_delta(delta: float) -> float:
    """Return the failure probability as a float, if it lies strictly between 0 and 1."""
    if isinstance(delta, str) or delta is None or not 0 < delta < 1:
        raise ValueError(f"delta must lie strictly between 0 and 1, such as 0.05; got {delta!r}.")
    return float(delta)


def log(value: float) -> float:
    """The natural logarithm, with log 0 = −inf."""
    return math.log(value) if value else -math.inf


def _exp(exponent: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.exp(exponent))


def _format(exponent: float) -> str:
    if 700 < exponent < math.inf:
        return f"10^{exponent / math.log(10):.5g}"
    return f"{_exp(exponent):.4g}"
