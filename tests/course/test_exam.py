"""The exam's marks add up, and the numbers in its marking scheme are the package's."""

import itertools
import math
import re
from fractions import Fraction

import numpy as np
import pytest

import contrastive_theory as ct
from contrastive_theory.bounds import holdout_certificate
from coursework.source import SOURCES

SMALL = ct.World([1 / 4, 1 / 2, 1 / 4], [1 / 8, 3 / 8, 1 / 2])
RATIO = SMALL.p_pos[0] / SMALL.p_neg[0]


def parts(name):
    """The text of each part, under keys like '1a'."""
    questions = (SOURCES / name).read_text(encoding="utf-8").split("\n## Question ")[1:]
    pattern = r"(?s)\n\*\*\((\w)\)\*\*(.*?)(?=\n\*\*\(|\Z)"
    return {q[0] + letter: text for q in questions for letter, text in re.findall(pattern, q)}


def marks(text):
    return sum(map(int, re.findall(r"\[(\d)[\]:]", text)))


def fraction(value):
    return str(Fraction(value).limit_denominator(1000))


def test_the_scheme_awards_what_the_paper_offers():
    paper = {key: marks(text) for key, text in parts("exam.md").items()}
    assert paper == {key: marks(text) for key, text in parts("exam-marking-scheme.md").items()}
    assert [sum(n for key, n in paper.items() if key[0] == q) for q in "12345"] == [20] * 5


def test_the_schemes_numbers():
    gap = SMALL.optimal_auc() - SMALL.auc(SMALL.p_pos)
    halves, weights = ct.World([0.5, 0.5], [0.5, 0.5]), np.log([0.5, 1.5])
    least = ct.oce(RATIO, ct.MeanVariance(), weights=SMALL.p_neg[0]) - SMALL.p_pos[0] @ RATIO
    slope = ct.oce([1, 0, 0], ct.CVaR(0.75), weights=SMALL.p_neg[0]) - SMALL.p_pos[0, 0]
    expected = {
        "1b": [", ".join(map(fraction, RATIO)), fraction(SMALL.optimal_auc())],
        "1c": [fraction(SMALL.auc(SMALL.p_pos)), fraction(gap), f"{1.5 * gap**2:.4f}"],
        "1d": [fraction(SMALL.auc(s)) for s in ([0, 10, 9], [10, 0, 9], [5, 5, 9])],
        "2b": [f"{halves.inner_error(weights, m):.3f}" for m in (1, 2)],
        "2d": [f"{0.1 * math.sqrt(1 / 100 + 8 / 1e8):.3f}", f"{0.1 * 9 / 200:.4f}"],
        "3c": [f"{np.linalg.norm(np.eye(64), axis=1).sum() ** (2 / 3):.0f}k"],
        "3d": [f"{holdout_certificate(0, 3000, delta=0.05 / k).value:.4f}" for k in (1, 20)],
        "5b": [fraction(least).replace("/", r"\tau/")],
        "5c": [fraction(slope).replace("1/", "c/")],
    }
    scheme = parts("exam-marking-scheme.md")
    assert not [
        (key, n) for key, numbers in expected.items() for n in numbers if n not in scheme[key]
    ]


def test_the_stratified_sampler_of_2c():
    w = np.array([0.7, 0.9, 1.0, 1.4])  # two groups of two, with mean weights 0.8 and 1.2
    means = np.mean(list(itertools.product(w[:2], w[:2], w[2:], w[2:])), axis=1)
    assert means.var() == pytest.approx((w.var() - 0.2**2) / 4)
    assert 0 < -np.log(means).mean() <= means.var() / (2 * 0.7)
