"""The time of one training epoch in ``mnist-bounds``, beside a pass for each role and the floor.

    python benchmarks/epoch.py [--negatives 10 64] [--rounds 5] [--threads 1] [--profile]

The contenders take turns, so that a slow spell of the machine falls on all of them alike.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from contrastive_theory import load_mnist, sample_tuples
from contrastive_theory.experiments.mnist_bounds import PROTOCOL, paper_network
from contrastive_theory.training import TupleObjective, logistic_loss, train

DEPTH, WIDTH, TUPLES, BATCH = 3, 64, int(PROTOCOL["tuples"]), int(PROTOCOL["batch_size"])


class Separate(TupleObjective):
    """m + 2 forward passes, and a term of the loss for each negative, as the formula reads."""

    def embeddings(self, model: nn.Module, rows: Tensor) -> list[Tensor]:
        roles = [self.anchors[rows], self.positives[rows], *self.negatives[rows].T]
        return [model(self.inputs.index_select(0, role)) for role in roles]

    def forward(self, model: nn.Module, rows: Tensor) -> Tensor:
        anchors, positives, *others = self.embeddings(model, rows)
        terms = [(anchors * (other - positives)).sum(dim=1).exp() for other in others]
        return sum(terms[1:], terms[0]).log1p().mean()


class SeparateOneLoss(Separate):
    """m + 2 forward passes with the package's loss, which leaves only the gain of stacking."""

    def forward(self, model: nn.Module, rows: Tensor) -> Tensor:
        anchors, positives, *others = self.embeddings(model, rows)
        return self.loss(anchors, positives, torch.stack(others, dim=1))


class Distinct(TupleObjective):
    """One pass, in which an image that appears twice in a batch is embedded once."""

    def forward(self, model: nn.Module, rows: Tensor) -> Tensor:
        table = torch.column_stack([self.anchors[rows], self.positives[rows], self.negatives[rows]])
        images, places = table.flatten().unique(return_inverse=True)
        embedded = model(self.inputs.index_select(0, images)).index_select(0, places)
        anchors, positives, others = embedded.unflatten(0, table.shape).tensor_split([1, 2], dim=1)
        return self.loss(anchors.squeeze(1), positives.squeeze(1), others)


def epoch(objective: TupleObjective) -> Callable[[], object]:
    adam = partial(torch.optim.Adam, amsgrad=True, fused=True)
    model = paper_network(DEPTH, WIDTH)
    return partial(train, model, objective, batch_size=BATCH, optimizer=adam, progress=False)


def bare_products(negatives: int) -> Callable[[], None]:
    """Only the matrix products that an epoch needs, on data that are already in place."""
    weights = [
        layer.get_parameter("weight").detach() for layer in list(paper_network(DEPTH, WIDTH))[::2]
    ]
    rows = BATCH * (negatives + 2)
    layers = [(w, torch.rand(rows, w.shape[1]), torch.rand(rows, w.shape[0])) for w in weights]

    def run() -> None:
        for _ in range(TUPLES // BATCH):
            for number, (weight, inputs, gradient) in enumerate(layers):
                torch.mm(inputs, weight.T)
                torch.mm(gradient.T, inputs)
                if number:  # The images need no gradient.
                    torch.mm(gradient, weight)

    return run


def gradient(objective: TupleObjective) -> Tensor:
    model = paper_network(DEPTH, WIDTH)
    parts = torch.autograd.grad(objective(model, torch.arange(BATCH)), list(model.parameters()))
    return nn.utils.parameters_to_vector(parts)


def compare(objectives: dict[str, TupleObjective], negatives: int, rounds: int) -> None:
    contenders = {name: epoch(objective) for name, objective in objectives.items()}
    contenders["bare products"] = bare_products(negatives)
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, run in contenders.items():
            start = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - start)
    reference = gradient(objectives["separate passes"])
    baseline = statistics.median(seconds["separate passes"][1:])
    print(f"m = {negatives:<13}median s    range s   speed-up   gradient differs by")
    for name, (_, *times) in seconds.items():  # The first round only warms up.
        median = statistics.median(times)
        line = f"{name:17}{median:8.3f}{min(times):6.2f}-{max(times):.2f}{baseline / median:11.2f}"
        if name in objectives:
            line += f"{(gradient(objectives[name]) - reference).norm() / reference.norm():10.0e}"
        print(line)


def profile(objective: TupleObjective) -> None:
    run = epoch(objective)
    run()
    with torch.profiler.profile() as profiler:
        run()
    events = sorted(profiler.key_averages(), key=lambda event: -event.self_cpu_time_total)
    total = sum(event.self_cpu_time_total for event in events)
    for event in events[:8]:
        print(f"  {event.self_cpu_time_total / total:6.1%}  {event.key}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--negatives", type=int, nargs="+", default=[10, 64])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--profile", action="store_true", help="list the costliest operations")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    mnist = load_mnist()
    kinds = {
        "separate passes": Separate,
        "  with one loss": SeparateOneLoss,
        "stacked": TupleObjective,
        "  each image once": Distinct,
    }
    for negatives in arguments.negatives:
        tuples = sample_tuples(mnist.train_labels, TUPLES, negatives)
        objectives = {
            name: kind(mnist.train_images, tuples, logistic_loss) for name, kind in kinds.items()
        }
        compare(objectives, negatives, arguments.rounds)
        if arguments.profile:
            profile(objectives["stacked"])


if __name__ == "__main__":
    main()
