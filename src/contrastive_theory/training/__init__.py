"""Losses, encoders and the training loop, in PyTorch."""

from contrastive_theory.training.encoders import embed, mlp
from contrastive_theory.training.loop import History, Objective, train
from contrastive_theory.training.losses import (
    clip_loss,
    contrastive_loss,
    hinge_loss,
    info_nce_loss,
    logistic_loss,
)
from contrastive_theory.training.objectives import TupleObjective

__all__ = [
    "History",
    "Objective",
    "TupleObjective",
    "clip_loss",
    "contrastive_loss",
    "embed",
    "hinge_loss",
    "info_nce_loss",
    "logistic_loss",
    "mlp",
    "train",
]
