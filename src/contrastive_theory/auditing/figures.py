"""The audit's three plots. This module alone loads matplotlib."""

import base64
import io

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from contrastive_theory.auditing.result import LABELS, Audit
from contrastive_theory.display.style import COLOURS, STYLE

CURVES = {
    "risk": "The risk against the temperature",
    "info_nce": "InfoNCE against the temperature",
    "inner_error": "The inner error against the number of negatives",
}
DIRECTION_COLOURS = (COLOURS.blue, COLOURS.orange)


def draw(audit: Audit, curve: str, ax: Axes) -> Axes:
    if curve == "inner_error":
        _against_m(ax, audit)
    else:
        _against_tau(ax, audit, curve)
    return ax


def picture(audit: Audit, curve: str) -> str:
    """An HTML image that holds the plot itself."""
    with mpl.rc_context(STYLE | {"svg.hashsalt": "audit"}):
        figure, file = Figure(figsize=(5.4, 3.3)), io.BytesIO()
        draw(audit, curve, figure.subplots())
        figure.savefig(file, format="svg", metadata={"Date": None})
    content = base64.b64encode(file.getvalue()).decode()
    return f'<img alt="{CURVES[curve]}" src="data:image/svg+xml;base64,{content}">'


def _against_tau(ax: Axes, audit: Audit, curve: str) -> None:
    lines = [found["against_tau"] for found in (audit.query_to_item, audit.item_to_query)]
    for line, label, colour in zip(lines, LABELS, DIRECTION_COLOURS, strict=True):
        ax.semilogx(line["tau"], line[curve], label=label, color=colour)
    ax.axvline(audit.tau, color=COLOURS.grey, linewidth=1, label="your τ")
    # At low temperatures InfoNCE grows like 1 / τ, and would flatten the part that matters.
    top = 1.5 * max(max(line[curve][len(line[curve]) // 2 :]) for line in lines)
    if curve == "info_nce" and ax.get_ylim()[1] > top > 0:
        ax.set_ylim(0, top)
    ax.set(xlabel="temperature τ", ylabel="risk" if curve == "risk" else "InfoNCE")
    ax.legend()


def _against_m(ax: Axes, audit: Audit) -> None:
    ax.set(xlabel="negatives m", ylabel="inner error")
    if not any(direction.curves.gains.any() for direction in audit._directions):
        words = "Too few negatives, or they all score alike."
        ax.text(0.5, 0.5, words, ha="center", transform=ax.transAxes)
        return
    for direction, label, colour in zip(audit._directions, LABELS, DIRECTION_COLOURS, strict=True):
        errors = direction.curves.inner_errors
        m = 2.0 ** np.arange(len(errors))
        ax.loglog(m, errors, label=label, markersize=4, color=colour, marker="o")
        ax.fill_between(m, errors, direction.curves.wary_inner_errors, color=colour, alpha=0.15)
        leading = audit.tau * direction.curves.chi_squared / (2 * m)
        shown = leading < 3 * errors[0]
        ax.loglog(m[shown], leading[shown], ":", color=colour, linewidth=1.2)
        ax.axhline(direction.for_standard_error.target, color=colour, linestyle="--", linewidth=0.8)
    ax.plot([], [], ":", color=COLOURS.black, linewidth=1.2, label="τχ²/(2m)")
    ax.plot([], [], "--", color=COLOURS.black, linewidth=0.8, label="standard error")
    ax.axhline(direction.for_tolerance.target, color=COLOURS.grey, linewidth=1, label="tolerance")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), handlelength=1.5)
