"""An audit's findings, and their forms as a table and as JSON."""

import json
import math
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from contrastive_theory import _checks as checks
from contrastive_theory._atomic import write_atomically
from contrastive_theory.auditing.curves import Advice, Curves
from contrastive_theory.auditing.measures import LEVEL, Estimate

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

FORMAT_VERSION = 1
KEYS = ("query_to_item", "item_to_query")
LABELS = ("query to item", "item to query")


@dataclass(frozen=True, eq=False)
class Direction:
    """The findings for one direction of retrieval."""

    estimates: dict[str, Estimate]
    curves: Curves
    for_tolerance: Advice
    for_standard_error: Advice

    def to_dict(self) -> dict[str, Any]:
        curves, errors = self.curves, self.curves.inner_errors.tolist()
        return {
            **{name: found.value for name, found in self.estimates.items()},
            "intervals": {name: [found.low, found.high] for name, found in self.estimates.items()},
            "standard_errors": {
                name: found.standard_error for name, found in self.estimates.items()
            },
            "best_tau": curves.best_tau,
            "against_tau": {
                "tau": curves.taus.tolist(),
                "risk": curves.risks.tolist(),
                "info_nce": curves.info_nces.tolist(),
            },
            "against_m": {
                "m": [2**k for k in range(len(errors))],
                "inner_error": errors,
                "wary_inner_error": curves.wary_inner_errors.tolist(),
            },
            "curve_queries": curves.queries,
            "chi_squared": curves.chi_squared,
            "chi_squared_reliable": curves.settled,
            "m_for_tolerance": asdict(self.for_tolerance),
            "m_for_standard_error": asdict(self.for_standard_error),
        }


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """What ``audit`` found. It prints as a table, in a terminal and in a notebook.

    ``query_to_item`` and ``item_to_query`` are dictionaries with the keys of the JSON, such as
    ``"risk"``, ``"auc"`` and ``"recall@1"``.

    >>> from contrastive_theory import audit
    >>> result = audit([[1, 0], [0, 1], [-1, 0]], [[2, 0], [0, 2], [-2, 1]], tau=0.5)
    >>> result.pairs, result.item_to_query["auc"]
    (3, 1.0)
    >>> result.table().columns.tolist()
    ['value', 'standard_error', 'low', 'high']
    """

    _directions: tuple[Direction, ...]
    pairs: int
    dimension: int
    groups: int | None
    tau: float
    score: str
    seed: int
    sources: tuple[str, str]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    @property
    def query_to_item(self) -> dict[str, Any]:
        return self._directions[0].to_dict()

    @property
    def item_to_query(self) -> dict[str, Any]:
        return self._directions[1].to_dict()

    @property
    def clip_cross_entropy(self) -> float:
        """The mean InfoNCE: CLIP's loss on these pairs as one batch, with any groups masked."""
        return (self.query_to_item["info_nce"] + self.item_to_query["info_nce"]) / 2

    def table(self) -> "pd.DataFrame":
        """A row for each direction and measure: its value, standard error and 95% interval."""
        import pandas as pd

        rows = {
            (key, name): asdict(found)
            for key, direction in zip(KEYS, self._directions, strict=True)
            for name, found in direction.estimates.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["direction", "measure"])

    def to_json(self) -> str:
        """Everything, as one JSON object. What could not be estimated is null."""
        record = {
            "format_version": FORMAT_VERSION,
            **{
                name: getattr(self, name)
                for name in ("pairs", "dimension", "groups", "tau", "score", "seed")
            },
            "interval_level": LEVEL,
            **{
                name: getattr(self, name)
                for name in (*KEYS, "clip_cross_entropy", "notes", "warnings")
            },
        }
        return json.dumps(_without_nan(record), indent=2, allow_nan=False)

    def plot(self, curve: str = "inner_error", ax: "Axes | None" = None) -> "Axes":
        """Draw ``"inner_error"`` against m, or ``"risk"`` or ``"info_nce"`` against τ."""
        import matplotlib.pyplot as plt

        from contrastive_theory.auditing.figures import CURVES, draw

        checks.one_of("curve", curve, CURVES)
        return draw(self, curve, ax or plt.subplots(layout="constrained")[1])

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML file, with the table and the plots, that needs nothing else."""
        from contrastive_theory.auditing.report import page

        write_atomically(Path(path), page(self).encode("utf-8", errors="replace"))

    def __repr__(self) -> str:
        from contrastive_theory.auditing.report import text

        return text(self)

    def _repr_html_(self) -> str:
        from contrastive_theory.auditing.report import fragment

        return fragment(self)


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return [_without_nan(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
