"""The Bound record, and Part II's formulas against values worked by hand."""

import math

import numpy as np
import pytest

from contrastive_theory.bounds import Bound, generalization_bound, inner_error_bound

pytestmark = pytest.mark.filterwarnings("error")


def test_a_record_adds_its_terms_and_compares_them_with_the_trivial_bound():
    bound = Bound.from_terms("T", {"a": 0.25, "b": 0.5, "c": 0}, trivial=1, delta=0.1)
    assert bound.terms == pytest.approx({"a": 0.25, "b": 0.5, "c": 0})
    assert (bound.value, bound.vacuous, bound.delta) == (pytest.approx(0.75), False, 0.1)
    assert "0.75 = 0.25 (a) + 0.5 (b) + 0 (c); T, delta = 0.1; not vacuous" in repr(bound)
    assert Bound.from_terms("T", {"a": 0.3, "b": 0.7}, trivial=1).vacuous


def test_a_record_keeps_a_value_that_no_float_holds():
    bound = Bound("T", {"a": 1000 * math.log(10), "b": 0.0}, trivial=1)
    assert (bound.value, bound.vacuous) == (math.inf, True)
    assert "10^1000 (a)" in repr(bound)


@pytest.mark.parametrize(
    ("terms", "trivial", "delta", "message"),
    [
        ({}, 1, None, "at least one term"),
        ({"a": -1}, 1, None, "'a'"),
        ({"a": math.nan}, 1, None, "'a'"),
        ({"a": 1}, -1, None, "trivial"),
        ({"a": 1}, 1, 1.0, "delta"),
    ],
)
def test_a_record_refuses_nonsense(terms, trivial, delta, message):
    with pytest.raises(ValueError, match=message):
        Bound.from_terms("T", terms, trivial, delta)


def test_inner_error_bounds_where_the_exponential_is_three():
    score_bound = 0.5 * math.log(3)
    assert inner_error_bound(10, score_bound, 0.5).value == pytest.approx(0.5 * 4 / 20)
    assert inner_error_bound(10, score_bound, 0.5, "stability").value == pytest.approx(0.5 * 6.4)
    assert inner_error_bound(10, score_bound, 0.5).trivial == pytest.approx(math.log(3))


def test_generalization_bounds_term_by_term():
    # D = 2, P = 4·3 + 3·2 = 18 and B = (0.5 · 3 · 2)² = 9, so B/τ = 1.5.
    arguments = {"tau": 6, "delta": 0.1, "input_norm": 0.5}
    own = generalization_bound(5000, 200, [4, 3, 2], [3, 2], **arguments)
    shared = generalization_bound(5000, 200, [4, 3, 2], [3, 2], design="shared", **arguments)
    bias = 6 * math.expm1(1.5) ** 2 / 400
    outer = [0.0072 + 0.36 * math.sqrt(18 * math.log(40001) + math.log(k)) for k in (20, 40)]
    pool = 0.09 + 0.3 * math.expm1(3) * math.sqrt(18 * math.log(1601) + math.log(40))
    assert own.terms == pytest.approx({"outer": outer[0], "bias": bias})
    assert shared.terms == pytest.approx({"outer": outer[1], "pool": pool, "bias": bias})
    assert (own.trivial, own.delta, shared.delta) == (pytest.approx(36), 0.1, 0.1)
    assert (own.vacuous, shared.vacuous) == (False, True)


@pytest.mark.parametrize("design", ["independent", "shared"])
@pytest.mark.parametrize(("depth", "cap"), [(2, 2.0), (50, 2.0), (50, 100.0)])
def test_cold_and_deep_classes_do_not_overflow(design, depth, cap):
    bound = generalization_bound(10**6, 10**4, [64] * (depth + 1), cap, design=design, tau=0.01)
    assert np.isfinite(list(bound.log_terms.values())).all()
    assert bound.log_value == pytest.approx(2 * cap ** (2 * depth) / 0.01, rel=0.01)
    assert bound.vacuous
    assert len(repr(bound)) < 250


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n": 0}, "number of anchors"),
        ({"m": 0.5}, "number of negatives"),
        ({"widths": 4}, "input and an output"),
        ({"spectral_norms": [1, 1, 1]}, "each of the 2 layers"),
        ({"spectral_norms": -1}, "positive"),
        ({"spectral_norms": 1e200}, "10\\^800"),
        ({"design": "in-batch"}, "'independent', 'shared'"),
        ({"delta": 5}, "delta"),
        ({"tau": 0}, "tau"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        generalization_bound(**{"n": 9, "m": 9, "widths": [4, 3, 2], "spectral_norms": 1} | change)


def test_narrow_integers_do_not_overflow():
    size = np.int32(2**30)
    narrow = generalization_bound(size, size, [3, 2], 1, design="shared")
    assert narrow == generalization_bound(2**30, 2**30, [3, 2], 1, design="shared")
