"""The audit's three plots. This module alone loads matplotlib."""

import base64
import io

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from contrastive_theory.auditing.result import LABELS, Audit
from contrastive_theory.display.style import COLOURS, STYLE

LINES = [{"color": COLOURS.blue, "marker": "o"}, {"color": COLOURS.red, "marker": "s"}]


def draw(audit: Audit) -> Figure:
    import matplotlib.pyplot as plt

    with mpl.rc_context(STYLE):
        figure, axes = plt.subplot_mosaic("AB;CC", figsize=(6.4, 6.2))
        _against_tau(axes["A"], audit, "risk")
        _against_tau(axes["B"], audit, "InfoNCE")
        _against_m(axes["C"], audit)
    return figure


def pictures(audit: Audit) -> dict[str, str]:
    """Each plot's description, and the plot as a data address."""
    plots = {
        "The risk against the temperature": lambda ax: _against_tau(ax, audit, "risk").legend(),
        "InfoNCE against the temperature": lambda ax: _against_tau(ax, audit, "InfoNCE").legend(),
        "The inner error against the number of negatives": lambda ax: _against_m(ax, audit),
    }
    found = {}
    for description, plot in plots.items():
        with mpl.rc_context({**STYLE, "svg.hashsalt": "audit"}):
            figure, file = Figure(figsize=(5.4, 3.3)), io.BytesIO()
            plot(figure.subplots())
            figure.savefig(file, format="svg", metadata={"Date": None})
        found[description] = (
            "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
        )
    return found


def _against_tau(ax: Axes, audit: Audit, name: str) -> Axes:
    for direction, label, line in zip(audit._directions, LABELS, LINES, strict=True):
        curves = direction.curves
        values = curves.risks if name == "risk" else curves.info_nces
        ax.semilogx(curves.taus, values, label=label, color=line["color"])
    ax.axvline(audit.tau, color=COLOURS.grey, linewidth=1, label="your τ")
    # At low temperatures InfoNCE grows like 1 / τ, and would flatten the part that matters.
    worst = max(
        direction.curves.info_nces[len(values) // 2 :].max() for direction in audit._directions
    )
    if name == "InfoNCE" and ax.get_ylim()[1] > 1.5 * worst > 0:
        ax.set_ylim(0, 1.5 * worst)
    ax.set(xlabel="temperature τ", ylabel=name)
    return ax


def _against_m(ax: Axes, audit: Audit) -> None:
    ax.set(xlabel="negatives m", ylabel="inner error")
    if not any(direction.curves.gains.any() for direction in audit._directions):
        words = "Too few negatives, or they all score alike."
        ax.text(0.5, 0.5, words, ha="center", transform=ax.transAxes)
        return
    for direction, label, line in zip(audit._directions, LABELS, LINES, strict=True):
        errors = direction.curves.inner_errors
        m = 2.0 ** np.arange(len(errors))
        ax.loglog(m, errors, label=label, markersize=4, color=line["color"], marker=line["marker"])
        leading = audit.tau * direction.curves.chi_squared / (2 * m)
        shown = leading < 3 * errors[0]
        ax.loglog(m[shown], leading[shown], ":", color=line["color"], linewidth=1.2)
        ax.axhline(
            direction.for_standard_error.target, color=line["color"], linestyle="--", linewidth=0.8
        )
    ax.plot([], [], ":", color=COLOURS.black, linewidth=1.2, label="τχ²/(2m)")
    ax.plot([], [], "--", color=COLOURS.black, linewidth=0.8, label="standard error")
    ax.axhline(direction.for_tolerance.target, color=COLOURS.grey, linewidth=1, label="tolerance")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), handlelength=1.5)
