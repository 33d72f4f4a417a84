"""The sweeps of chapter 8, and the rules for the critical m."""

import numpy as np
import pandas as pd
import pytest

from contrastive_theory import cli
from contrastive_theory.datasets import Pairs, save_pairs
from contrastive_theory.experiments import clip_ablations, clip_subsets, load_record, load_results
from contrastive_theory.experiments.clip_analysis import RATIOS, critical_sizes, log_grid
from contrastive_theory.experiments.critical_negatives import exponent


def feature_file(folder, rows):
    texts = np.random.default_rng(0).normal(size=(rows, 6))
    save_pairs(Pairs(texts[:, ::-1], texts, np.arange(rows)), folder / "own.npz")
    return str(folder / "own.npz")


def test_both_rules_find_a_known_crossing():
    """Recall is linear in log m up to m = n / 2, so that interpolation is exact."""
    rows = [
        {"n": n, "m": m, "seed": seed, "image_to_text": np.log(min(m, n / 2)) / 10}
        for n in (64, 128, 256, 512)
        for m in (log_grid(n) if n > 64 else [n])
        for seed in range(3)
    ]
    table = pd.DataFrame(rows).assign(study="main", text_to_image=lambda t: t.image_to_text)
    n = np.array([128, 256, 512])
    np.testing.assert_allclose(critical_sizes(table).iloc[0], (n / 2) ** 0.9)
    np.testing.assert_allclose(critical_sizes(table, rule="halving").iloc[0], n / 4)
    assert exponent(critical_sizes(table)) == pytest.approx((0.9, 0.9, 0.9))
    table["image_to_text"] += np.random.default_rng(0).normal(0, 0.02, len(table))
    _, low, high = exponent(critical_sizes(table))
    assert low + 0.02 < high


def test_the_recorded_sweep_follows_the_protocol():
    table = load_results("clip-subsets")
    for n in (320, 640, 1280, 2560, 5120):
        seeds = table[table.n == n].groupby("m").seed.nunique()
        assert set(seeds.index) == {round(n * ratio) for ratio in RATIOS} | set(log_grid(n))
        assert (seeds == 5).all()
    for run in load_record("clip-subsets")["runs"]:
        assert run["settings"]["samples"] == 51_200
        assert 51_200 % run["settings"]["n"] == 0


@pytest.mark.parametrize("module", [clip_subsets, clip_ablations])
def test_the_code_still_gives_the_recorded_rows(module):
    table, planned = load_results(module.EXPERIMENT.name), module.runs(False)
    assert [run["settings"] for run in load_record(module.EXPERIMENT.name)["runs"]] == planned
    run = next(run for run in planned if run["n"] == 320) | {"ms": [160]}
    (row,) = module.measure(run, "cpu")
    recorded = table.set_index(["study", "n", "m", "seed"]).sort_index()
    recorded = recorded.loc[run["study"], 320, 160, 0].squeeze()
    for name in ("captions", "train_loss", "risk", "image_to_text"):
        assert row[name] == pytest.approx(recorded[name], abs=0.01)


def test_a_quick_run_on_the_emoji(tmp_path):
    assert cli.main(["reproduce", "clip-subsets", "--quick", "--out", str(tmp_path)]) == 0
    table = load_results("clip-subsets", tmp_path)
    assert table.query("n == m == 320").image_to_text.min() > 10 / 267
    assert table.zero_shot.mean() > 0.25


@pytest.mark.parametrize("name", ["clip-subsets", "clip-ablations"])
def test_a_readers_file_with_no_classes(tmp_path, name):
    arguments = ["--quick", "--data", feature_file(tmp_path, 40), "--out", str(tmp_path)]
    assert cli.main(["reproduce", name, *arguments]) == 0
    table = load_results(name, tmp_path)
    assert table.n.max() == 26
    assert table.zero_shot.isna().all()
    assert table.image_to_text.between(0, 1).all()
    assert (tmp_path / f"{name}.png").is_file()


def test_too_small_a_file_is_refused(tmp_path, capsys):
    arguments = ["--data", feature_file(tmp_path, 12), "--out", str(tmp_path)]
    assert cli.main(["reproduce", "clip-subsets", *arguments]) == 1
    assert "needs 16 training pairs" in capsys.readouterr().err
