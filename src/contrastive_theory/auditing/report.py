"""An audit in words: plain text, a notebook's table, and a page that stands alone."""

import math
import textwrap
from html import escape

from contrastive_theory.auditing.curves import Advice
from contrastive_theory.auditing.measures import Estimate
from contrastive_theory.auditing.result import LABELS, Audit, Direction

NAMES = {"risk": "risk", "info_nce": "InfoNCE", "auc": "AUC"}

STYLE = """
:root { color-scheme: light dark; --line: #8884; }
body { font: 16px/1.55 system-ui, sans-serif; max-width: 46rem; margin: 2rem auto; padding: 0 1rem;
       overflow-wrap: break-word; }
h1 { font-size: 1.7rem; margin-bottom: .2rem; } h2 { font-size: 1.2rem; margin-top: 2rem; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { padding: .35rem .5rem; border-bottom: 1px solid var(--line); vertical-align: top; }
tbody th { font-weight: normal; } small { opacity: .75; display: inline-block; }
.audit-warning { border-left: 4px solid #E69F00; background: #E69F0018; padding: .5rem .8rem; }
img { width: 100%; max-width: 34rem; display: block; margin: 1rem auto; border-radius: 4px; }
"""

TEMPERATURE = """The risk is the mean over queries of τ log mean exp(Δ/τ), where Δ is a negative's
    score less the positive's. It never rises with τ, so it cannot choose one. InfoNCE, the mean of
    log(1 + Σ exp(Δ/τ)), can: it is least at the temperature where the scores are best read as
    probabilities. AUC and recall do not depend on τ."""

NEGATIVES = """With only m negatives the risk is underestimated, on average by the inner error. Once
    m is well past χ², that error is about τχ²/(2m), the dotted line. The curve is measured as far
    as the sample reaches, and assumes that the error falls like 1/m from there on. The shading
    shows how much higher it lies if the error keeps to the pace at which it was last seen to fall.
    Where the shading is wide, the sample is too small to tell. This is the m at which the loss is
    <em>measured</em> well; training may need fewer."""

LIMITS = """The excess risk, and so the distance from the best possible AUC: that depends on the law
    of the data, which embeddings do not reveal. Whether these pairs were seen in training: if they
    were, every figure flatters the model. Whether some rare item, absent from this sample, scores
    far above the rest: one such item can raise both the risk and the number of negatives needed.
    Recall and InfoNCE also depend on the number of pairs, so compare them only at equal sizes."""


def text(audit: Audit) -> str:
    """ASCII, apart from the user's own names, so that any console shows it."""
    cells: list[tuple[str, ...]] = [("", *LABELS)]
    cells += [(name, *(" ".join(cell).strip() for cell in row)) for name, row in _rows(audit)]
    widths = [max(len(row[column]) for row in cells) for column in range(3)]
    table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    remarks = [_footnote(audit), *(f"Note: {note}" for note in audit.notes)]
    remarks += [f"Warning: {warning}" for warning in audit.warnings]
    wrapped = [
        textwrap.fill(
            remark, 80, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
        )
        for remark in remarks
    ]
    return "\n".join([_summary(audit).replace(". ", ".\n"), "", *table, "", *wrapped])


def fragment(audit: Audit) -> str:
    left, right = 'style="text-align: left"', 'style="text-align: right"'
    head = "".join(f'<th scope="col" {right}>{label}</th>' for label in LABELS)
    body = "".join(
        f'<tr><th scope="row" {left}>{_greek(name)}</th>'
        + "".join(
            f"<td {right}>{escape(value)} <small>{range_}</small></td>" for value, range_ in row
        )
        + "</tr>"
        for name, row in _rows(audit)
    )
    parts = [
        f"<p>{_greek(_summary(audit))}</p>",
        f"<table><thead><tr><td></td>{head}</tr></thead><tbody>{body}</tbody></table>",
        f"<p>{escape(_footnote(audit))}</p>",
        *(f'<p class="audit-warning"><b>Warning.</b> {escape(w)}</p>' for w in audit.warnings),
        *(f"<p><small>{escape(note)}</small></p>" for note in audit.notes),
    ]
    # The classes keep MathJax away from a dollar sign in a file's name.
    return '<div class="tex2jax_ignore mathjax_ignore">' + "\n".join(parts) + "</div>"


def page(audit: Audit) -> str:
    from contrastive_theory.auditing.figures import picture

    queries, items = map(escape, audit.sources)
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>Audit of {queries} and {items}</title>
<style>{STYLE}</style>
</head>
<body>
<h1>Audit of paired embeddings</h1>
<p>Queries: <code>{queries}</code><br>Items: <code>{items}</code></p>
{fragment(audit)}
<h2>Which temperature?</h2>
<p>{TEMPERATURE}</p>
{picture(audit, "risk")}
{picture(audit, "info_nce")}
<h2>How many negatives?</h2>
<p>{NEGATIVES}</p>
{picture(audit, "inner_error")}
<h2>What this cannot tell</h2>
<p>{LIMITS}</p>
</body>
</html>
"""


def _summary(audit: Audit) -> str:
    groups = f" in {audit.groups:,} groups" if audit.groups else ""
    return (
        f"{audit.pairs:,} pairs{groups}, dimension {audit.dimension}, {audit.score} scores, "
        f"tau = {audit.tau:.4g}. Brackets hold 95% intervals."
    )


def _footnote(audit: Audit) -> str:
    masked = " with same-group rows masked" if audit.groups else ""
    return (
        "Each m is the number of negatives at which the inner error falls to the size shown. "
        f"CLIP's loss on these pairs as one batch{masked}, which is the mean InfoNCE, is "
        f"{audit.clip_cross_entropy:.4f}."
    )


def _rows(audit: Audit) -> list[tuple[str, list[tuple[str, str]]]]:
    """Each row's name, and for each direction a value and what qualifies it."""
    columns = [_column(direction) for direction in audit._directions]
    return [(name, [column[name] for column in columns]) for name in columns[0]]


def _column(direction: Direction) -> dict[str, tuple[str, str]]:
    curves = direction.curves
    chi_squared = (
        f"{curves.chi_squared:.3g}" if curves.chi_squared < 100 else f"{curves.chi_squared:,.0f}"
    )
    return {
        **{
            NAMES.get(name, name): _estimate(name, found)
            for name, found in direction.estimates.items()
        },
        "best tau, by InfoNCE": (
            f"{curves.best_tau:.3g}" if curves.best_tau else "not in range",
            "",
        ),
        "chi-squared": (chi_squared + ("" if curves.settled else "?"), ""),
        "m for the tolerance": _advice(direction.for_tolerance),
        "m for the standard error": _advice(direction.for_standard_error),
    }


def _estimate(name: str, found: Estimate) -> tuple[str, str]:
    small = name == "risk" and 0 < found.standard_error < 1e-4
    digits = min(8, 1 - math.floor(math.log10(found.standard_error))) if small else 4
    interval = (
        "no interval"
        if math.isnan(found.low)
        else f"{found.low:z.{digits}f}, {found.high:z.{digits}f}"
    )
    return f"{found.value:z.{digits}f}", f"[{interval}]"


def _advice(advice: Advice) -> tuple[str, str]:
    if advice.m is None:
        return "unknown", ""
    return f"{advice.m:,}{'' if advice.reliable else '?'}", f"(error {advice.target:.2g})"


def _greek(words: str) -> str:
    return escape(words).replace("tau", "τ").replace("chi-squared", "χ²")
