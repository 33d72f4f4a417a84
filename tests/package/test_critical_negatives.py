"""The experiment critical-negatives: its trainer, its estimator and its recorded table."""

import numpy as np
import pandas as pd
import pytest

import contrastive_theory as ct
from contrastive_theory.cli import main
from contrastive_theory.experiments import critical_negatives as experiment
from contrastive_theory.experiments import load_record, load_results

WORLD = experiment.WORLD


def test_the_model_contains_the_optimum():
    pairs = np.round(1e9 * WORLD.p_pos).astype(int)
    assert WORLD.excess_risk(experiment.fit(pairs, [WORLD.p_neg[:1]] * 8)) < 1e-11


@pytest.mark.parametrize("design", experiment.DESIGNS)
def test_fitting_counts_minimises_the_empirical_risk_of_the_tuples(design):
    tuples = WORLD.sample(200, 30, design=design, seed=0)
    pairs = np.zeros((8, 8), dtype=int)
    np.add.at(pairs, (tuples.anchors, tuples.positives), 1)
    shares = np.eye(8)[tuples.negatives].mean(axis=-2)
    negatives = [
        shares[None] if design == "shared" else shares[tuples.anchors == x] for x in range(8)
    ]
    scores = experiment.fit(pairs, negatives)
    least = ct.empirical_risk(scores, tuples)
    for step in 1e-3 * np.vstack([np.eye(6), -np.eye(6)]):
        assert ct.empirical_risk(scores + experiment.FEATURES @ step, tuples) > least


def test_the_estimator_recovers_a_planted_exponent_and_admits_a_miss():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"design": "shared", "n": n, "m": m, "repeat": repeat}
        | {"excess_risk": (1 / n + 1 / m**2) * rng.gamma(20, 1 / 20)}
        for n in (10**2, 10**3, 10**4, 10**5)
        for m in (*2.0 ** np.arange(11), np.inf)
        for repeat in range(30)
    )
    sizes = experiment.critical_sizes(table, "shared", resamples=200)
    assert sizes.iloc[0].tolist() == pytest.approx(np.sqrt(sizes.columns).tolist(), rel=0.2)
    _, low, high = experiment.exponent(sizes)
    assert 0.45 < low < 0.5 < high < 0.55
    short = experiment.critical_sizes(table[table["m"].isin([4, 64, np.inf])], "shared", 1)
    assert short.iloc[0].isna().tolist() == [False, False, True, True]


def test_the_quick_run_repeats_the_start_of_the_recorded_one(tmp_path):
    assert main(["reproduce", "critical-negatives", "--quick", "--out", str(tmp_path)]) == 0
    quick = load_results("critical-negatives", tmp_path)
    both = quick.merge(load_results("critical-negatives"), on=["design", "n", "m", "repeat"])
    assert len(both) == len(quick) > 0
    assert both["excess_risk_x"].tolist() == pytest.approx(both["excess_risk_y"].tolist(), rel=0.01)
    assert (tmp_path / "critical-negatives.png").read_bytes().startswith(b"\x89PNG")


def test_the_recorded_run_is_the_full_sweep_of_this_code():
    record = load_record("critical-negatives")
    assert [run["settings"] for run in record["runs"]] == experiment.runs(quick=False)
    assert record["revision"] == experiment.EXPERIMENT.revision
    for design in experiment.DESIGNS:
        sizes = experiment.critical_sizes(load_results("critical-negatives"), design, 100)
        assert sizes.columns.max() >= 1000 * sizes.columns.min()
        assert sizes.notna().all(axis=None)
