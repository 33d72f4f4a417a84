"""Time and memory of the audit, beside the bare matrix product and scikit-learn's metrics.

    python benchmarks/audit.py [--pairs 50000] [--dimension 512] [--noise 6] [NAME ...]

Each contender runs in a process of its own, so that its peak memory is its own. Run it on an idle
Linux or macOS machine. scikit-learn holds the whole table of scores, so ask for it at 4,000 pairs.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from numpy.typing import NDArray

from contrastive_theory.auditing import audit

TAU = 0.02
Rows = NDArray[np.float32]


def product(queries: Rows, items: Rows) -> dict[str, float]:
    """One float32 product of all queries with all items, in strips, and nothing done with it."""
    space = np.empty((2048, len(items)), dtype=np.float32)
    for start in range(0, len(queries), len(space)):
        strip = queries[start : start + len(space)]
        np.matmul(strip, items.T, out=space[: len(strip)])
    return {}


def whole_audit(queries: Rows, items: Rows, groups: NDArray | None = None) -> dict[str, float]:
    """Both directions, with intervals, curves and warnings."""
    found = audit(queries, items, TAU, groups=groups, progress=False).query_to_item
    return {name: found[name] for name in ("info_nce", "auc", "recall@1", "recall@10")}


def with_groups(queries: Rows, items: Rows) -> dict[str, float]:
    return whole_audit(queries, items, np.arange(len(queries)) // 5)


def scikit_learn(queries: Rows, items: Rows) -> dict[str, float]:
    """One direction only, and no intervals."""
    from scipy.special import softmax
    from sklearn import metrics

    scores = metrics.pairwise.cosine_similarity(queries.astype(float), items.astype(float))
    own = np.arange(len(scores))
    return {
        "info_nce": metrics.log_loss(own, softmax(scores / TAU, axis=1)),
        "auc": metrics.roc_auc_score(np.eye(len(own), dtype=bool), scores, average="samples"),
        **{f"recall@{k}": metrics.top_k_accuracy_score(own, scores, k=k) for k in (1, 10)},
    }


CONTENDERS = {f.__name__: f for f in (product, whole_audit, with_groups, scikit_learn)}


def run(name: str, pairs: int, dimension: int, noise: float) -> tuple[float, float, dict]:
    queries, items = np.random.default_rng(0).standard_normal((2, pairs, dimension), np.float32)
    items *= noise
    items += queries
    start = time.perf_counter()
    values = CONTENDERS[name](queries, items)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024), values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(CONTENDERS))
    parser.add_argument("--pairs", type=int, default=50_000)
    parser.add_argument("--dimension", type=int, default=512)
    parser.add_argument("--noise", type=float, default=6, help="more noise makes a worse model")
    arguments = parser.parse_args()
    found = {}
    for name in arguments.names or list(CONTENDERS)[:3]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            task = pool.submit(run, name, arguments.pairs, arguments.dimension, arguments.noise)
            seconds, gigabytes, found[name] = task.result()
        values = "  ".join(f"{key} {value:.6f}" for key, value in found[name].items())
        print(f"{name:13} {seconds:6.2f} s  {gigabytes:5.2f} GB  {values}", flush=True)
    if {"whole_audit", "scikit_learn"} <= found.keys():
        gap = max(abs(v - found["scikit_learn"][key]) for key, v in found["whole_audit"].items())
        print(f"The values differ from scikit-learn's by at most {gap:.1e}.")
        sys.exit(gap > 1e-6)


if __name__ == "__main__":
    main()
