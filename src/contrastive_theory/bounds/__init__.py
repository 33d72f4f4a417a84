"""The theorems' formulas, with every constant. Each bound comes back as a ``Bound``."""

from contrastive_theory.bounds.negatives import generalization_bound, inner_error_bound
from contrastive_theory.bounds.record import Bound

__all__ = [
    "Bound",
    "generalization_bound",
    "inner_error_bound",
]
