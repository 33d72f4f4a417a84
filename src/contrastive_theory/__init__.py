"""The package behind *The Statistical Theory of Contrastive Learning*.

This level needs NumPy and SciPy only. PyTorch code is in ``contrastive_theory.training``, and
plotting in ``contrastive_theory.display``.
"""

from contrastive_theory.auditing import Audit, audit
from contrastive_theory.datasets.mnist import Mnist, load_mnist
from contrastive_theory.theory.builders import (
    class_world,
    pet_world,
    random_world,
    self_supervised_world,
    supervised_world,
)
from contrastive_theory.theory.calibration import calibration_bound, calibration_function
from contrastive_theory.theory.disutilities import (
    CVaR,
    Entropic,
    Mean,
    MeanVariance,
    MonotoneMeanVariance,
)
from contrastive_theory.theory.oce import oce, oce_risk, oce_weights, pairwise_loss
from contrastive_theory.theory.retrieval import auc, mean_classifier, recall_at_k
from contrastive_theory.theory.sampling import Tuples, empirical_risk, sample_tuples
from contrastive_theory.theory.world import World

__version__ = "0.1.0"

__all__ = [
    "Audit",
    "CVaR",
    "Entropic",
    "Mean",
    "MeanVariance",
    "Mnist",
    "MonotoneMeanVariance",
    "Tuples",
    "World",
    "auc",
    "audit",
    "calibration_bound",
    "calibration_function",
    "class_world",
    "empirical_risk",
    "load_mnist",
    "mean_classifier",
    "oce",
    "oce_risk",
    "oce_weights",
    "pairwise_loss",
    "pet_world",
    "random_world",
    "recall_at_k",
    "sample_tuples",
    "self_supervised_world",
    "supervised_world",
]
