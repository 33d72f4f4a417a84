"""The long experiments: running them, and reading their recorded results."""

from contrastive_theory.experiments.catalogue import experiment_names
from contrastive_theory.experiments.runner import reproduce
from contrastive_theory.experiments.store import load_record, load_results

__all__ = ["experiment_names", "load_record", "load_results", "reproduce"]
