"""Li's Figure 1 at a student's scale: a two-tower model on n pairs, with a pool of m negatives.

Each n is half of the one before. The pool is drawn from the anchors, m runs through Li's five
ratios and a logarithmic grid, and every model sees the same number of samples.

Columns: ``study`` ("main"), ``negatives``, ``batch_size``, ``n``, ``m``, ``seed``, ``captions``
(distinct, among the anchors), ``train_loss`` (in the last epoch), and on the test split ``risk``
(the symmetric loss against the whole split), recall@1 as ``image_to_text`` and ``text_to_image``,
and ``zero_shot`` accuracy.
"""

from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from contrastive_theory.datasets import Pairs, evaluate_pairs, load_emoji, load_pairs
from contrastive_theory.experiments.clip_analysis import RATIOS, log_grid, plot
from contrastive_theory.experiments.runner import Experiment

BATCH_SIZE = 320
# The settings of a run that go straight to train_clip.
OPTIONS = (
    "negatives",
    "n",
    "samples",
    "batch_size",
    "width",
    "tau",
    "learning_rate",
    "mask_repeats",
    "seed",
)


def splits(data: str | Path | None) -> tuple[Pairs, Pairs]:
    """The training and test pairs, read once by each process unless the file changes."""
    return _splits(data, None if data is None else Path(data).stat().st_mtime_ns)


@lru_cache(maxsize=1)
def _splits(data: str | Path | None, modified: int | None) -> tuple[Pairs, Pairs]:
    pairs = load_emoji() if data is None else load_pairs(data)
    training, test = pairs.split("train"), pairs.split("test")
    if len(training) < 16 or not (training.groups.any() and test.groups.any()):
        raise ValueError(
            "The sweep needs 16 training pairs, and two unrelated captions in both the training "
            f"and the test split. {data} has {len(training)} training pairs with "
            f"{training.groups.max() + 1} such captions, and {test.groups.max() + 1} for testing."
        )
    return training, test


def protocol(quick: bool, data: Path | None) -> dict[str, Any]:
    """The settings of the largest run, which is ten epochs on nearly all the training pairs."""
    available = len(splits(data)[0])
    n = min(available, BATCH_SIZE) if quick else available
    n -= n % BATCH_SIZE if n > 2 * BATCH_SIZE else 0
    return {
        "negatives": "pool",
        "n": n,
        "samples": 10 * n,
        "batch_size": max(8, min(BATCH_SIZE, n // (4 if quick else 16))),
        "width": 32 if quick else 256,
        "tau": 0.05,
        "learning_rate": 3e-3,
        "mask_repeats": True,
        "whole_captions": False,
    }


def runs(quick: bool, data: Path | None = None) -> list[dict[str, Any]]:
    base = protocol(quick, data)
    sizes = [base["n"] >> k for k in range(2 if quick else 5) if base["n"] >> k >= 8]
    grids = {n: {max(2, round(n * ratio)) for ratio in RATIOS}.union(log_grid(n)) for n in sizes}
    grids[sizes[-1] // 2] = {sizes[-1] // 2}  # The halving rule compares with half as many anchors.
    return [
        base | {"study": "main", "n": n, "ms": sorted(ms), "seed": seed}
        for n, ms in grids.items()
        for seed in range(2 if quick else 5)
    ]


def measure(run: dict[str, Any], device: str) -> list[dict[str, Any]]:
    return measure_on(*splits(run.get("data")), run, device)


def measure_on(
    training: Pairs, test: Pairs, run: dict[str, Any], device: str
) -> list[dict[str, Any]]:
    """Train and test a model for each m in ``run["ms"]``, where 0 stands for no pool."""
    import torch

    from contrastive_theory.training import clip_loss, train_clip
    from contrastive_theory.training.two_tower import shuffled

    n, seed = run["n"], run["seed"]
    if run["whole_captions"]:
        # Take all the images of one caption before those of the next, and at least two captions.
        places = np.random.default_rng(seed).permutation(training.groups.max() + 1)[training.groups]
        needed = max(n, int((places == 0).sum()) + 1)
        training = training.take(np.argsort(places, kind="stable")[:needed])
    captions = len(set(training.captions[shuffled(training, seed)[:n]]))
    options = {name: run[name] for name in OPTIONS}
    rows = []
    for m in run["ms"]:
        model, history = train_clip(training, m=m or None, device=device, progress=False, **options)
        embedded = model.embed(test)
        images, texts = map(torch.from_numpy, (embedded.image_features, embedded.text_features))
        measured = {
            "train_loss": history.epoch_losses[-1],
            "risk": clip_loss(images, texts, run["tau"]).item(),
            **asdict(evaluate_pairs(embedded)),
        }
        rows.append(
            {name: run[name] for name in ("study", "negatives", "batch_size")}
            | {"n": n, "m": m, "seed": seed, "captions": captions}
            | {name: round(value, 4) for name, value in measured.items()}
        )
    return rows


EXPERIMENT = Experiment("clip-subsets", runs, measure, plot, takes_data=True)
