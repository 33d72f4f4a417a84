"""The critical m in the tables of ``clip-subsets`` and ``clip-ablations``, and their figures."""

from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from contrastive_theory import _checks as checks
from contrastive_theory._checks import Floats
from contrastive_theory.experiments.critical_negatives import exponent

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

RATIOS = (0.01, 0.1, 0.4, 0.7, 1.0)  # Li's values of m / n.
METRICS = {
    "zero_shot": "Zero-shot accuracy",
    "image_to_text": "Image to text, recall@1",
    "text_to_image": "Text to image, recall@1",
}
Rule = Literal["90%", "halving"]


def log_grid(n: int) -> list[int]:
    """n and its repeated halves, down to about 5, in rising order."""
    return [n >> k for k in reversed(range(n.bit_length())) if n >> k >= 4]


def with_recall(table: pd.DataFrame, study: str = "main") -> pd.DataFrame:
    """One study's rows, with ``recall``: the mean of the two directions, as Li reports it."""
    checks.one_of("study", study, table["study"].unique().tolist())
    rows = table[table["study"] == study]
    return rows.assign(recall=(rows["image_to_text"] + rows["text_to_image"]) / 2)


def critical_sizes(
    table: pd.DataFrame, study: str = "main", rule: Rule = "90%", resamples: int = 1000
) -> pd.DataFrame:
    """The m at which recall@1, averaged over directions and seeds, first reaches a target.

    By the ``"90%"`` rule the target is 90% of the recall with the largest pool. By the
    ``"halving"`` rule it is the recall of half as many anchors with their full pool. Recall is
    interpolated in log m over ``log_grid(n)``, and the result is kept within that grid.

    There is a column for each n. Row 0 is the estimate, and each other row is the same on a
    bootstrap resample of the seeds.
    """
    checks.one_of("rule", rule, ("90%", "halving"))
    rows = with_recall(table, study)
    wide = rows.pivot(index="seed", columns=["n", "m"], values="recall")
    picks = np.random.default_rng(0).integers(len(wide), size=(resamples + 1, len(wide)))
    picks[0] = np.arange(len(wide))
    means = pd.DataFrame(wide.to_numpy()[picks].mean(axis=1), columns=wide.columns)
    columns = {}
    for n in sorted(set(rows["n"][rows["m"] < rows["n"]])):
        grid = [m for m in log_grid(n) if (n, m) in means]
        targets = 0.9 * means[n, grid[-1]] if rule == "90%" else means[n // 2, n // 2]
        curves = zip(means[n][grid].to_numpy(), targets, strict=True)
        columns[n] = [_first_reach(grid, curve, target) for curve, target in curves]
    return pd.DataFrame(columns)


def _first_reach(grid: list[int], curve: Floats, target: float) -> float:
    reached = np.flatnonzero(curve >= target)
    if not reached.size or reached[0] == 0:
        return float(grid[0] if reached.size else grid[-1])
    step = slice(reached[0] - 1, reached[0] + 1)
    return float(np.exp(np.interp(target, curve[step], np.log(grid[step]))))


def plot_curves(table: pd.DataFrame, metric: str, ax: "Axes") -> None:
    """Li's Figure 1a: a metric against m for each n, with a band of one standard error."""
    from matplotlib import colormaps

    curves = [
        (n, rows.groupby("m")[metric]) for n, rows in table.groupby("n") if rows["m"].nunique() > 1
    ]
    scale = 100 if metric in METRICS else 1
    colours = colormaps["viridis"](np.linspace(0.85, 0, len(curves)))
    for (n, by_m), colour in reversed(list(zip(curves, colours, strict=True))):
        mean, error = scale * by_m.mean(), scale * by_m.sem()
        ax.semilogx(mean, ".-", color=colour, lw=1.5, ms=5, label=f"n = {n:,}")
        ax.fill_between(mean.index, mean - error, mean + error, color=colour, alpha=0.2, lw=0)
    ax.set(xlabel="negatives m", title=METRICS.get(metric, f"Test {metric}"))
    if metric in METRICS:
        ax.set(ylabel="%", ylim=(0, None))


def plot_critical(table: pd.DataFrame, ax: "Axes") -> None:
    """Li's Figure 1b: the critical m against n by both rules, with 95% bootstrap intervals."""
    rules: dict[Rule, str] = {"90%": "o", "halving": "s"}
    for rule, marker in rules.items():
        sizes = critical_sizes(table, rule=rule)
        n = sizes.columns.to_numpy(float)
        label = f"{rule} rule: slope {exponent(sizes)[0]:.2f}"
        (line,) = ax.loglog(n, sizes.iloc[0], marker + "-", lw=1, ms=5, label=label)
        ax.vlines(n, *sizes.iloc[1:].quantile([0.025, 0.975]).to_numpy(), color=line.get_color())
    ax.plot(n, n, "--", color="grey", lw=1, label="m = n")
    ax.plot(n, n**0.5, ":", color="grey", lw=1, label="m = √n")
    ax.set_xticks(n, [f"{size:,.0f}" for size in n])
    ax.set_xticks([], minor=True)
    ax.set(xlabel="anchors n", ylabel="critical m", ylim=(None, 8 * n.max()))
    ax.legend(loc="upper left", ncols=2)


def plot_studies(table: pd.DataFrame, ax: "Axes") -> None:
    """The critical m of each study but "sources", at each n, with 95% bootstrap intervals."""
    studies = [study for study in table["study"].unique() if study != "sources"]
    for place, study in enumerate(studies):
        for k, (n, sizes) in enumerate(critical_sizes(table, study).items()):
            height, label = place + 0.24 * k - 0.12, None if place else f"n = {n:,}"
            ax.semilogx(sizes[0], height, "os"[k], color=f"C{k}", ms=5, label=label)
            ax.hlines(height, *sizes[1:].quantile([0.025, 0.975]), color=f"C{k}")
    ax.set_yticks(range(len(studies)), studies)
    ax.set(xlabel="critical m, by the 90% rule", ylim=(len(studies) - 0.5, -0.5))
    ax.legend()


def plot_sources(table: pd.DataFrame, ax: "Axes") -> None:
    """Recall against batch size for each source of negatives, with one standard error."""
    rows = with_recall(table, "sources")
    names = {"batch": "the batch", "fastclip": "FastCLIP", "pool": "a pool of one batch"}
    for (source, name), marker in zip(names.items(), "os^", strict=True):
        recall = rows[rows["negatives"] == source].groupby("batch_size")["recall"]
        sizes = recall.mean().index
        ax.errorbar(sizes, 100 * recall.mean(), 100 * recall.sem(), marker=marker, label=name)
    ax.set(xscale="log", xlabel="batch size", ylabel="recall@1 (%)", ylim=(0, None))
    ax.set_xticks(sizes, map(str, sizes))
    ax.set_xticks([], minor=True)
    ax.legend(title="negatives from")


def plot(table: pd.DataFrame) -> "Figure":
    from matplotlib import pyplot as plt

    metrics = [metric for metric in METRICS if table[metric].notna().any()]
    figure, axes = plt.subplots(2, 2, figsize=(9, 7), layout="constrained")
    for metric, ax in zip(metrics, axes.flat, strict=False):
        plot_curves(table, metric, ax)
    axes[0, 1].legend()
    plot_critical(table, axes.flat[len(metrics)])
    axes[1, 1].set_visible(len(metrics) == 3)
    return figure
