"""How often the audit's intervals and its advice on m are right, in worlds with a known truth.

    python benchmarks/audit_advice.py [--repeats 100]

Each world has 60 anchors and 3,000 items, with Gaussian embeddings whose inner products are the
scores. Samples of pairs are drawn from it and audited.
"""

import argparse
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import softmax

import contrastive_theory as ct
from contrastive_theory.auditing import Audit, audit

TOLERANCE = 0.05


@dataclass(frozen=True)
class Model:
    world: ct.World
    queries: NDArray[np.float64]
    items: NDArray[np.float64]

    @property
    def scores(self) -> NDArray[np.float64]:
        return self.queries @ self.items.T

    def audit(self, n: int, seed: int) -> Audit:
        drawn = self.world.sample(n, 1, seed=seed)
        queries, items = self.queries[drawn.anchors], self.items[drawn.positives]
        return audit(queries, items, 1.0, score="dot", tolerance=TOLERANCE, seed=seed)

    def negatives_needed(self, target: float) -> float:
        def excess(log_m: float) -> float:
            return self.world.inner_error(self.scores, round(np.exp(log_m))) - target

        return float(np.exp(brentq(excess, 0, 20, xtol=0.01)))


def model(spread: float, hubs: float = 0.0) -> Model:
    """Scores have standard deviation about ``spread``. ``hubs`` adds a bias to each item, which
    the true law lacks, so that sharing the negatives matters."""
    rng = np.random.default_rng(0)
    queries, items = rng.normal(size=(60, 16)), rng.normal(size=(3000, 16))
    queries *= spread / np.linalg.norm(queries, axis=1, keepdims=True)
    world = ct.self_supervised_world(softmax(queries @ items.T, axis=1) / 60)
    return Model(world, np.c_[queries, np.ones(60)], np.c_[items, hubs * rng.normal(size=3000)])


def study(name: str, subject: Model, n: int, repeats: int) -> dict[str, object]:
    found = [subject.audit(n, seed).query_to_item for seed in range(repeats)]
    truth = {
        "risk": subject.world.risk(subject.scores)
        - subject.world.inner_error(subject.scores, n - 1),
        "auc": subject.world.auc(subject.scores),
        # Recall among n items has no closed form here, so the mean over the repeats stands in.
        "recall@10": np.mean([one["recall@10"] for one in found]),
    }
    needed = subject.negatives_needed(TOLERANCE)
    advice = pd.DataFrame(one["m_for_tolerance"] for one in found)
    ratios = advice.m / needed
    return {
        "world": name,
        "pairs": n,
        **{
            key: np.mean(
                [one["intervals"][key][0] <= value <= one["intervals"][key][1] for one in found]
            )
            for key, value in truth.items()
        },
        "true m": round(needed),
        "warned": 1 - advice.reliable.mean(),
        "unwarned, least": ratios[advice.reliable].min(),
        "most": ratios[advice.reliable].max(),
        "warned, median": ratios[~advice.reliable].median(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--repeats", type=int, default=100)
    repeats = parser.parse_args().repeats
    models = {"mild": model(1), "hubs": model(1, hubs=1), "sharp": model(2), "very sharp": model(3)}
    rows = [
        study(name, subject, n, repeats) for name, subject in models.items() for n in (150, 600)
    ]
    print("Coverage of 95% intervals, and the advised m over the true m")
    print(pd.DataFrame(rows).round(2).to_string(index=False))


if __name__ == "__main__":
    main()
