"""Finding the experiments: each is a module of this package that assigns ``EXPERIMENT``."""

import importlib
import re
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from contrastive_theory.experiments.runner import Experiment


def experiment_names() -> list[str]:
    """The known names. Sources are read and not imported, so that a list needs no torch.

    >>> "mnist-bounds" in experiment_names()
    True
    """
    return sorted(
        path.stem.replace("_", "-")
        for path in Path(__file__).parent.glob("*.py")
        if re.search(r"^EXPERIMENT\b", path.read_text(encoding="utf-8"), re.MULTILINE)
    )


def find_experiment(name: str) -> "Experiment":
    known = experiment_names()
    if name not in known:
        raise ValueError(f"There is no experiment {name!r}. Choose one of: {', '.join(known)}.")
    return importlib.import_module(f"{__package__}.{name.replace('-', '_')}").EXPERIMENT
