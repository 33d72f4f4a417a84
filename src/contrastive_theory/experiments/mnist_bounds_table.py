"""The table and the figure of ``mnist-bounds``, derived from the norms that it measured."""

import math
from dataclasses import fields, replace
from typing import TYPE_CHECKING

import pandas as pd

from contrastive_theory.bounds.deep.norms import LayerNorms, NetworkNorms
from contrastive_theory.bounds.deep.theorems import (
    RESULTS,
    THEOREMS,
    bound_from_norms,
    log_dominant_factors,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RUN = ["depth", "width", "negatives", "seed"]
OUTCOMES = ["converged", "epochs", "accuracy"] + [
    f"{split}_{loss}"
    for split in ("train", "pool", "test")
    for loss in ("loss", "clipped", "error")
]


def measured_norms(rows: pd.DataFrame) -> NetworkNorms:
    """One run's rows, as the theorems read them."""
    layers = [
        LayerNorms(**{name: value for name, value in layer.items() if not pd.isna(value)})
        for layer in rows[[field.name for field in fields(LayerNorms)]].to_dict("records")
    ]
    first = rows.iloc[0]
    return NetworkNorms(layers, first["input_norm"], first["tuples"], first["negatives"])


def published_factors(rows: pd.DataFrame) -> dict[str, float]:
    """The log factors as the authors' public code computes them. They bound nothing.

    That code counts batches for n, leaves out the head's weights but keeps its output, sums the
    columns of the weights with no reference, and leaves Theorem 3's spectral norms at zero.
    """
    norms = measured_norms(rows)
    *hidden, head = [
        replace(layer, distance=columns)
        for layer, columns in zip(norms.layers, rows["column_sum"], strict=True)
    ]
    hidden[-1] = replace(hidden[-1], outputs=head.outputs, activation=head.activation)
    batches = math.ceil(norms.n / rows["batch_size"].iloc[0])
    factors = log_dominant_factors(replace(norms, layers=hidden, n=batches))
    flat = [replace(each, spectral=0, activation=max(each.activation, 1)) for each in hidden]
    factors["thm3"] = log_dominant_factors(replace(norms, layers=flat, n=batches))["thm3"]
    del factors["thm4"]
    return factors


def tabulate(measurements: pd.DataFrame) -> pd.DataFrame:
    """A row for each run, convention and bound. Only the theorems have an ``ln_bound``."""
    table = []
    for key, rows in measurements.groupby(RUN):
        run, norms = dict(zip(RUN, key, strict=True)), measured_norms(rows)
        outcomes = rows[OUTCOMES].to_dict("records")[0]
        conventions = {"published": published_factors(rows), "theorem": log_dominant_factors(norms)}
        for convention, factors in conventions.items():
            for name, factor in factors.items():
                valid = convention == "theorem" and name in THEOREMS
                bound = bound_from_norms(norms, name).log_value if valid else math.nan
                row = {"convention": convention, "bound": name, "ln_factor": factor}
                table.append(run | row | {"ln_bound": bound} | outcomes)
    # More digits would differ between machines that derive the table from the same norms.
    return pd.DataFrame(table).round(8)


def plot(table: pd.DataFrame) -> "Figure":
    """Both conventions against depth and width, at the fewest negatives, with the seeds' range."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 7), layout="constrained")
    axes = figure.subplots(2, 2, sharex="col", sharey="row")
    table = table[table["negatives"] == table["negatives"].min()]
    sweeps = {"depth": table[table["width"] == 64], "width": table[table["depth"] == 3]}
    for row, convention in zip(axes, ("published", "theorem"), strict=True):
        for ax, (size, sweep) in zip(row, sweeps.items(), strict=True):
            chosen = sweep[sweep["convention"] == convention]
            for number, (name, label) in enumerate(RESULTS.items()):
                runs = chosen[chosen["bound"] == name]
                values, colour = runs.groupby(size)["ln_factor"], f"C{number}"
                ax.plot(values.mean(), "o-", color=colour, label=label, markersize=3)
                ax.fill_between(
                    values.min().index, values.min(), values.max(), color=colour, alpha=0.2
                )
                unfinished = runs[~runs["converged"]]
                ax.plot(unfinished[size], unfinished["ln_factor"], "kx")
            ax.set(xlabel=size, ylabel="ln factor", title=f"{convention} convention")
    axes[1, 0].plot([], [], "kx", label="not converged")
    figure.legend(*axes[1, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
