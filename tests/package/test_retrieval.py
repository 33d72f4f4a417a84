import itertools

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score, top_k_accuracy_score

import contrastive_theory as ct


def tied_problem(seed, queries, items):
    rng = np.random.default_rng(seed)
    relevant = rng.random((queries, items)) < 0.3
    relevant[:, 0], relevant[:, 1] = True, False
    return rng.integers(3, size=(queries, items)), relevant


def test_auc_agrees_with_scikit_learn_on_ties():
    scores, relevant = tied_problem(0, 20, 15)
    assert ct.auc(scores, relevant) == pytest.approx(
        roc_auc_score(relevant, scores, average="samples")
    )


def test_recall_agrees_with_scikit_learn_without_ties():
    scores = np.random.default_rng(0).normal(size=(40, 40)) + np.eye(40)
    assert ct.recall_at_k(scores, 5) == top_k_accuracy_score(range(40), scores, k=5)


@pytest.mark.parametrize("k", [1, 2, 3, 6, 9])
def test_recall_averages_over_every_way_to_break_ties(k):
    scores, relevant = tied_problem(k, 8, 6)
    hits = [
        wanted[np.lexsort((order, -row))[:k]].any()
        for row, wanted in zip(scores, relevant, strict=True)
        for order in itertools.permutations(range(6))
    ]
    assert ct.recall_at_k(scores, k, relevant) == pytest.approx(np.mean(hits))


def test_a_constant_scorer_is_at_chance():
    assert ct.auc(np.ones((50, 50))) == pytest.approx(0.5)
    assert ct.recall_at_k(np.ones((50, 50)), 5) == pytest.approx(0.1)


def test_the_mean_classifier_uses_inner_products_not_distances():
    embeddings, labels = [[4, 0], [2, 0], [0.9, 0.1]], ["long", "long", "near"]
    assert ct.mean_classifier(embeddings, labels, [[1, 0], [-1, 0]]).tolist() == ["long", "near"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ct.auc([[1.0]]), "no negatives"),
        (lambda: ct.auc(np.ones((2, 3))), "Pass relevant="),
        (lambda: ct.auc([[1, np.nan], [0, 1]]), "NaN"),
        (lambda: ct.auc(np.eye(2), [[1, 0], [0, 0]]), "Query 1 has no relevant"),
        (lambda: ct.auc(np.eye(2), [[2, 0], [0, 1]]), "True and False"),
        (lambda: ct.recall_at_k(np.eye(2), 0), "k must be"),
        (lambda: ct.recall_at_k(np.eye(2), 1, np.eye(3)), "shape"),
        (lambda: ct.mean_classifier(np.eye(2), [0, 1], np.eye(3)), "shapes"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
