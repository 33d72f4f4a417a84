"""World, its builders and its samplers, against loops over every outcome."""

import itertools
import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

import contrastive_theory as ct


@st.composite
def worlds_and_scores(draw):
    """Small worlds rich in zero probabilities, with scores rich in ties."""
    anchors, items = draw(st.integers(1, 3)), draw(st.integers(1, 5))

    def law(size):
        weights = np.array(draw(st.lists(st.integers(0, 3), min_size=size, max_size=size)), float)
        weights[draw(st.integers(0, size - 1))] += 1
        return weights / weights.sum()

    p_pos, p_neg = ([law(items) for _ in range(anchors)] for _ in range(2))
    scores = draw(st.lists(st.integers(-2, 2), min_size=anchors * items, max_size=anchors * items))
    return ct.World(p_pos, p_neg, law(anchors)), np.reshape(scores, (anchors, items)) / 2


@given(worlds_and_scores(), st.sampled_from([0.1, 1.0, 7.0]))
def test_risk_and_auc_match_their_definitions(case, tau):
    world, s = case
    risk = auc = 0.0
    for x, y in np.ndindex(world.shape):
        chance, gaps = world.p_anchor[x] * world.p_pos[x, y], s[x] - s[x, y]
        risk += chance * tau * math.log(world.p_neg[x] @ np.exp(gaps / tau))
        auc += chance * (world.p_neg[x] @ ((gaps < 0) + (gaps == 0) / 2))
    assert world.risk(s, tau) == pytest.approx(risk, abs=1e-12)
    assert world.auc(s) == pytest.approx(auc)


@given(worlds_and_scores())
def test_optimal_auc_is_the_best_over_all_orders(case):
    world, _ = case
    best = 0.0
    for weight, p_pos, p_neg in zip(world.p_anchor, world.p_pos, world.p_neg, strict=True):
        one = ct.World(p_pos, p_neg)
        best += weight * max(map(one.auc, itertools.permutations(range(world.shape[1]))))
    assert world.optimal_auc() == pytest.approx(best)


@given(worlds_and_scores())
def test_optimal_scores_attain_the_optimal_risk_even_with_zeros(case):
    world, _ = case
    assert world.risk(world.optimal_scores(0.3), 0.3) == pytest.approx(world.optimal_risk(0.3))


def test_disjoint_supports():
    world = ct.World([0.5, 0.5, 0], [0, 0, 1])
    assert world.optimal_risk() == -np.inf
    assert world.excess_risk([1, 1, 0]) == np.inf
    assert world.optimal_auc() == 1


def test_an_anchor_that_never_occurs_changes_nothing():
    world = ct.World([[0.8, 0.2], [1, 0]], [[0.5, 0.5], [0, 1]], p_anchor=[1, 0])
    assert world.optimal_risk() == pytest.approx(-0.8 * math.log(1.6) - 0.2 * math.log(0.4))


def test_a_cold_risk_is_the_hardest_possible_negative():
    world = ct.World([1, 0, 0], [0.5, 0.5, 0])
    assert world.risk([0, 5, 900], tau=0.001) == pytest.approx(5 + 0.001 * math.log(0.5))


def test_a_world_keeps_its_own_read_only_copy():
    p_pos = np.array([0.8, 0.2])
    world = ct.World(p_pos, [0.5, 0.5])
    p_pos[0] = 0
    assert world.p_pos[0, 0] == 0.8
    with pytest.raises(ValueError, match="read-only"):
        world.p_pos[0, 0] = 0


def test_self_supervised_world_allows_an_empty_row():
    world = ct.self_supervised_world([[0.1, 0.3], [0, 0], [0.6, 0]])
    assert world.p_anchor == pytest.approx([0.4, 0, 0.6])
    assert world.p_pos[0] == pytest.approx([0.25, 0.75])
    assert world.p_neg[2] == pytest.approx([0.7, 0.3])


def test_supervised_world_follows_bayes_rule():
    world = ct.supervised_world([[0.1, 0.3], [0.3, 0.3]], [[0.9, 0.2], [1, 0]])
    assert world.p_pos == pytest.approx(np.array([[0.6, 0.4], [1, 0]]))
    assert world.p_neg == pytest.approx(np.array([[0.04, 0.96], [0, 1]]))


def assert_law(columns, law):
    counts = np.zeros(law.shape)
    np.add.at(counts, columns, 1)
    assert counts[law == 0].sum() == 0
    assert chisquare(counts[law > 0], counts.sum() * law[law > 0]).pvalue > 1e-3


def triple_law(world):
    return np.einsum("x,xy,xz->xyz", world.p_anchor, world.p_pos, world.p_neg)


def test_independent_samples_have_the_worlds_law():
    world = ct.World([[0.7, 0.3, 0], [0.1, 0.1, 0.8]], [[0, 0.5, 0.5], [0.6, 0.2, 0.2]], [0.3, 0.7])
    t = world.sample(20_000, 2)
    assert_law((t.anchors, t.positives, t.negatives[:, 1]), triple_law(world))


def test_shared_and_in_batch_negatives():
    world = ct.pet_world()
    assert_law(world.sample(2, 20_000, design="shared").negatives, world.p_neg[0])
    batch = world.sample(6, design="in-batch")
    for i in range(6):
        assert batch.negatives[i].tolist() == np.delete(batch.positives, i).tolist()


def test_sample_tuples_draws_from_the_class_world():
    labels = ["b", "a", "c", "b", "b", "a"]
    t = ct.sample_tuples(labels, 20_000, 2)
    assert_law((t.anchors, t.positives, t.negatives[:, 0]), triple_law(ct.class_world(labels)))


@pytest.mark.parametrize("seed", [-1, 0.5, "seven"])
def test_a_bad_seed_is_named(seed):
    with pytest.raises(ValueError, match="seed must be an integer"):
        ct.pet_world().sample(3, 2, seed=seed)


def test_seeds_fix_the_samples():
    labels = np.arange(50) % 5
    first, again, other = (ct.sample_tuples(labels, 9, 3, seed=seed) for seed in (1, 1, 2))
    assert (first.negatives == again.negatives).all()
    assert (first.negatives != other.negatives).any()


@pytest.mark.parametrize("design", ["independent", "shared"])
def test_empirical_risk_tends_to_the_risk(design):
    world, s = ct.pet_world(), [[1, 0.2, -1], [0, 0.3, 0.5]]
    estimate = ct.empirical_risk(s, world.sample(4000, 500, design=design), tau=0.7)
    assert estimate == pytest.approx(world.risk(s, 0.7), abs=0.04)


PETS, APART = ct.pet_world(), ct.class_world([0, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ct.World([[0.5, 0.5], [0.5, 0.4]], [0.5, 0.5]), "row 1 of p_pos sums to 0.9"),
        (lambda: ct.World([1.5, -0.5], [0.5, 0.5]), r"p_pos\[0, 1\] is -0.5"),
        (lambda: ct.World([0.5, 0.5], [np.nan, 0.5]), r"p_neg\[0\] is nan"),
        (lambda: ct.World([0.5, 0.5], [0.2, 0.3, 0.5]), "p_neg must have the shape"),
        (lambda: ct.World([0.5, 0.5], [0.5, 0.5], [0.5, 0.5]), "p_anchor must have shape"),
        (lambda: ct.World([[0.5, 0.5], [1]], [0.5, 0.5]), "rectangular"),
        (lambda: ct.World([], []), "empty"),
        (lambda: PETS.risk(np.zeros((3, 2))), r"shape \(2, 3\)"),
        (lambda: PETS.auc(np.full((2, 3), np.nan)), "NaN"),
        (lambda: PETS.risk(np.full((2, 3), np.inf)), "only where p_neg is 0"),
        (lambda: PETS.risk(np.zeros((2, 3)), tau=0), "tau must be .* above 0"),
        (lambda: PETS.optimal_risk(tau=-1), "tau must be .* above 0"),
        (lambda: PETS.sample(5, 0), "number of negatives"),
        (lambda: PETS.sample(1, design="in-batch"), "at least 2"),
        (lambda: PETS.sample(5, 2, design="in-batch"), "leave m out"),
        (lambda: PETS.sample(5, 2, design="pool"), "'shared'"),
        (lambda: APART.sample(5, 2, design="shared"), "the same law"),
        (lambda: APART.sample(5, design="in-batch"), "marginal"),
        (lambda: ct.self_supervised_world([[0.5, 0.5], [0.5, 0.5]]), "sums to 2"),
        (lambda: ct.supervised_world([0.5, 0.5], [1, 1]), "no negatives"),
        (lambda: ct.supervised_world([0.5, 0.5], [2, 0]), "between 0 and 1"),
        (lambda: ct.class_world(np.arange(60_000) % 10), "29 GB each.*sample_tuples"),
        (lambda: ct.sample_tuples([3, 3, 3], 5, 2), "no negatives"),
        (lambda: ct.Tuples([0, 1], [0], [1]), "shapes"),
        (lambda: ct.empirical_risk([[0, 1]], ct.Tuples([0], [0], [2])), "reach .* item 2"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_empirical_risk_explains_a_plain_tuple():
    with pytest.raises(TypeError, match=r"Tuples\(anchors"):
        ct.empirical_risk([[0, 1]], ([0], [0], [1]))


def test_importing_the_package_loads_no_torch():
    code = "import sys, contrastive_theory; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
