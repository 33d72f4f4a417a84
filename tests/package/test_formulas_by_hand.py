"""Constants, signs and tie rules that decide a result only in a corner, each checked there."""

import math
from decimal import Decimal, localcontext

import numpy as np
import pytest
import torch
from scipy import stats
from scipy.optimize import brentq

import contrastive_theory as ct
from contrastive_theory.auditing import audit
from contrastive_theory.bounds import LayerNorms, NetworkNorms, bound_from_norms
from contrastive_theory.datasets import Pairs, evaluate_pairs
from contrastive_theory.training import train_clip, two_tower


@pytest.mark.parametrize("slope", ["0.001", "0.015", "0.0299"])
def test_the_series_for_psi_has_twelve_digits(slope):
    """The supremum is at λ when the gap is coth λ − 1/λ, so no solver is needed."""
    with localcontext(prec=50):
        t = Decimal(slope)
        sinh, cosh = ((t.exp() + sign * (-t).exp()) / 2 for sign in (-1, 1))
        gap = cosh / sinh - 1 / t
        psi = t * gap - (sinh / t).ln()
    assert ct.calibration_function(float(gap)) == pytest.approx(float(psi), rel=1e-12, abs=0)


def test_the_mean_classifier_gives_a_tie_to_the_label_that_sorts_first():
    guesses = ct.mean_classifier(np.eye(3), ["owl", "cat", "dog"], [[1, 1, 1], [1, 0, 1]])
    assert guesses.tolist() == ["cat", "dog"]


def test_the_mean_classifier_does_not_favour_a_large_class():
    embeddings, labels = np.eye(2)[[0, 0, 0, 1]], ["cat", "cat", "cat", "dog"]
    assert ct.mean_classifier(embeddings, labels, [[2, 3], [3, 2]]).tolist() == ["dog", "cat"]


def one_weight(cap):
    """A network with σ = 2 and a = 3 on inputs of length 1, so T̂ = 3 / cap."""
    layer = LayerNorms(inputs=1, outputs=1, spectral=2, frobenius=2, distance=3, activation=cap)
    return NetworkNorms([layer], input_norm=1, n=64, m=1)


def test_under_a_low_cap_the_ramp_sets_the_slope_in_theorem_3():
    """At b = 0.1, Γ₃ = max(4b², 1/2) T̂ takes its second entry."""
    chaining = 84 * 6 * math.sqrt(math.log(385) / 64)  # 84 ⌈log₂ n⌉ √(log(2n(m + 2) + 1) / n)
    terms = bound_from_norms(one_weight(0.1), "thm3", post_hoc=False).terms
    assert terms["complexity"] == pytest.approx(chaining * 0.5 * 30)


@pytest.mark.parametrize("theorem", ["thm1", "thm2", "thm3", "thm4"])
def test_a_loss_in_other_units_rescales_every_term(theorem):
    plain = bound_from_norms(one_weight(2), theorem).terms
    percent = bound_from_norms(one_weight(2), theorem, lipschitz=100, loss_range=100).terms
    assert percent == pytest.approx({name: 100 * term for name, term in plain.items()})


def test_train_clip_anneals_as_pytorchs_cosine_schedule_does(monkeypatch):
    given = {}
    monkeypatch.setattr(two_tower, "train", lambda *_, **options: given.update(options))
    train_clip(Pairs(np.eye(6), np.eye(6), range(6)))
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1.0)
    annealing = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=8)
    for step in range(8):
        assert given["schedule"](step / 8) == pytest.approx(annealing.get_last_lr()[0])
        optimizer.step()
        annealing.step()


@pytest.mark.parametrize("name", ["auc", "recall@1"])
def test_a_proportions_interval_inverts_the_score_test(name):
    """Wilson's interval, for the number of tosses that has the jackknife's standard error."""
    queries, noise = np.random.default_rng(0).normal(size=(2, 25, 8))
    found = audit(queries, queries + noise, 0.2).query_to_item
    value = found[name]
    tosses = value * (1 - value) / found["standard_errors"][name] ** 2

    def surplus(p):
        return abs(value - p) - stats.t(24).ppf(0.975) * math.sqrt(p * (1 - p) / tosses)

    ends = brentq(surplus, 0, value), brentq(surplus, value, 1)
    assert found["intervals"][name] == pytest.approx(ends)


def test_zero_shot_accuracy_counts_an_image_once_however_many_captions_it_has():
    # The first image has three captions and is classified rightly. The second is not.
    pairs = Pairs(
        image_features=[[1, 0], [1, 0], [1, 0], [2, 1]],
        text_features=np.ones((4, 2)),
        captions=["a cat", "a kitten", "a pet", "a dog"],
        images=["first", "first", "first", "second"],
        labels=["cat", "cat", "cat", "dog"],
        prompt_features=np.eye(2),
        prompt_labels=["cat", "dog"],
    )
    assert evaluate_pairs(pairs).zero_shot == 0.5
