import numpy as np
import pytest
import torch

import contrastive_theory as ct
from contrastive_theory.training import (
    Objective,
    TupleObjective,
    contrastive_loss,
    embed,
    mlp,
    train,
)

LABELS = np.arange(60) % 3
POINTS = np.eye(3)[LABELS] + np.random.default_rng(0).normal(scale=0.2, size=(60, 3))


class Distance(Objective):
    """Half the squared distance from the model's one weight to each of ``targets``."""

    def __init__(self, targets):
        super().__init__()
        self.targets, self.seen = torch.tensor(targets), []

    def __len__(self):
        return len(self.targets)

    def forward(self, model, rows):
        self.seen += rows.tolist()
        return ((model.weight - self.targets[rows]) ** 2).mean() / 2


def descend(objective, **options):
    model = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(model.weight)
    options = {"optimizer": torch.optim.SGD, "learning_rate": 0.5, "progress": False} | options
    return model, train(model, objective, **options)


def test_gradient_descent_follows_its_closed_form():
    steps = []
    model, history = descend(Distance([1.0]), epochs=4, on_step=steps.append)
    assert model.weight.item() == 1 - 0.5**4
    assert history.step_losses.tolist() == [0.25**t / 2 for t in range(4)]
    assert steps == [0, 1, 2, 3, 4]


def test_schedule_and_early_stop():
    model, _ = descend(Distance([1.0]), epochs=2, schedule=lambda done: 1 - done)
    assert model.weight.item() == 1 - 0.5 * 0.75
    _, history = descend(Distance([1.0]), epochs=50, stop_below=0.04)
    assert len(history.epoch_losses) == 3


def test_each_epoch_sees_each_example_once():
    objective = Distance([0.0] * 7)
    descend(objective, epochs=2, batch_size=3)
    assert sorted(objective.seen[:7]) == sorted(objective.seen[7:]) == list(range(7))
    assert objective.seen[:7] != objective.seen[7:]


def test_progress_bar(capsys):
    descend(Distance([1.0]), progress=True)
    assert "training" in capsys.readouterr().err


def test_divergence_and_a_missing_device_are_named():
    with pytest.raises(FloatingPointError, match="learning_rate below"):
        descend(Distance([1.0]), epochs=50, learning_rate=1e9)
    with pytest.raises(ValueError, match="device 'abacus' cannot be used"):
        descend(Distance([1.0]), device="abacus")


@pytest.mark.parametrize("shared", [False, True])
def test_the_objective_is_the_empirical_risk(shared):
    tuples, encoder = ct.sample_tuples(LABELS, 20, 4), mlp([3, 8, 2])
    if shared:
        tuples = ct.Tuples(tuples.anchors, tuples.positives, tuples.negatives[0])
    f = embed(encoder, POINTS)
    value = TupleObjective(POINTS, tuples, contrastive_loss)(encoder, torch.arange(20))
    assert value.item() == pytest.approx(ct.empirical_risk(f @ f.T, tuples, 0.1), abs=1e-6)


def test_training_is_repeatable_and_leaves_global_randomness_alone():
    def run(seed):
        encoder = mlp([3, 16, 3], normalize=True, seed=seed)
        objective = TupleObjective(POINTS, ct.sample_tuples(LABELS, 200, 4))
        train(encoder, objective, epochs=20, learning_rate=0.02, seed=seed, progress=False)
        return embed(encoder, POINTS)

    state = torch.get_rng_state()
    f = run(0)
    assert torch.equal(state, torch.get_rng_state())
    assert np.array_equal(f, run(0))
    assert not np.array_equal(f, run(1))
    assert np.linalg.norm(f, axis=1) == pytest.approx(1, abs=1e-6)
    assert ct.auc(f @ f.T, LABELS[:, None] == LABELS) > 0.99


def test_embed_switches_dropout_off_and_back_on():
    model = torch.nn.Dropout(0.9)
    assert (embed(model, np.ones((5, 4)), batch_size=2) == 1).all()
    assert model.training
