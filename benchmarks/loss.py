"""Time and memory of one forward and backward pass of the loss, beside its peers.

    pip install pytorch-metric-learning
    python benchmarks/loss.py [--size 8192] [--device cuda] [--profile] [NAME ...]

Each contender runs in a process of its own, so that its peak memory is its own. Run it on an idle
machine. On the CPU, memory is read from /proc, and so on Linux only.
"""

import argparse
import math
import multiprocessing
import re
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor

from contrastive_theory.training import contrastive_loss, tiles

TAU, DIMENSION = 0.1, 64


def tiled(anchors: Tensor, positives: Tensor, negatives: Tensor) -> None:
    contrastive_loss(anchors, positives, negatives, TAU).backward()


def masked(anchors: Tensor, positives: Tensor, negatives: Tensor) -> None:
    ids = torch.arange(len(anchors)) // 5  # Five pairs share each caption.
    contrastive_loss(anchors, positives, negatives, TAU, ids=(ids, ids)).backward()


def dense(anchors: Tensor, positives: Tensor, negatives: Tensor) -> None:
    """The formula as it is written."""
    gaps = anchors @ negatives.T - (anchors * positives).sum(dim=1, keepdim=True)
    (TAU * (torch.logsumexp(gaps / TAU, dim=1) - math.log(len(negatives))).mean()).backward()


def cross_entropy(anchors: Tensor, positives: Tensor, negatives: Tensor) -> None:
    """The leanest dense form: τ is applied before the product, and the softmax is fused."""
    labels = torch.arange(len(anchors), device=anchors.device)
    torch.nn.functional.cross_entropy(anchors / TAU @ negatives.T, labels).backward()


def metric_learning(anchors: Tensor, positives: Tensor, negatives: Tensor) -> None:
    """SupConLoss with one positive each is this loss. NTXentLoss would need n · nm numbers."""
    from pytorch_metric_learning.losses import SupConLoss

    labels = torch.arange(len(anchors), device=anchors.device)
    SupConLoss(TAU)(anchors, labels, ref_emb=negatives, ref_labels=labels.clone()).backward()


@torch.no_grad()
def products(anchors: Tensor, positives: Tensor, negatives: Tensor) -> None:
    """The three matrix products alone, in the same tiles: the floor for the tiled loss."""
    blocks = anchors.split(tiles.tile_width(anchors, negatives))
    space, gradient = anchors.new_empty(len(negatives) * len(blocks[0])), negatives.clone()
    for block in blocks:
        tile = space[: len(negatives) * len(block)].view(-1, len(block))
        torch.mm(negatives, block.T, out=tile)
        torch.mm(tile.T, negatives)
        gradient.addmm_(tile, block)


CONTENDERS = {
    f.__name__: f for f in (tiled, masked, products, dense, cross_entropy, metric_learning)
}


def embeddings(size: int, device: str) -> list[Tensor]:
    rows = torch.randn(3, size, DIMENSION, generator=torch.Generator().manual_seed(0))
    return [(part / part.norm(dim=1, keepdim=True)).to(device).requires_grad_() for part in rows]


def peak_bytes(device: str, *, reset: bool = False) -> float:
    if device != "cpu":
        if reset:
            torch.cuda.reset_peak_memory_stats(device)
        return torch.cuda.max_memory_allocated(device)
    try:
        if reset:
            Path("/proc/self/clear_refs").write_text("5", encoding="utf-8")
        status = Path("/proc/self/status").read_text(encoding="utf-8")
    except OSError:
        return math.nan
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])


def measure(name: str, size: int, device: str, repeats: int) -> tuple[list[float], float]:
    """The seconds of each pass, and the first pass's peak memory beyond its inputs, in bytes."""
    CONTENDERS[name](*embeddings(300, device))  # Load the code and start the threads.
    inputs, seconds, peaks = embeddings(size, device), [], []
    before = peak_bytes(device, reset=True)
    for _ in range(repeats):
        start = time.perf_counter()
        CONTENDERS[name](*inputs)
        if device != "cpu":
            torch.cuda.synchronize(device)
        seconds.append(time.perf_counter() - start)
        peaks.append(peak_bytes(device) - before)
    return seconds, peaks[0]


def main() -> None:
    parser = argparse.ArgumentParser(description="Benchmark contrastive_loss.")
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(CONTENDERS)}")
    parser.add_argument("--size", type=int, default=8192, help="n and m")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--profile", action="store_true", help="list the tiled loss's operations")
    arguments = parser.parse_args()
    print(f"n = m = {arguments.size}, d = {DIMENSION}, {torch.get_num_threads()} threads")
    if arguments.profile:
        inputs = embeddings(arguments.size, arguments.device)
        tiled(*inputs)
        with torch.profiler.profile() as profile:
            tiled(*inputs)
        print(profile.key_averages().table(sort_by="self_cpu_time_total", row_limit=8))
        return
    for name in arguments.names or CONTENDERS:
        if name == "metric_learning" and not find_spec("pytorch_metric_learning"):
            print(f"{name:16} needs: pip install pytorch-metric-learning")
            continue
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            job = pool.submit(measure, name, arguments.size, arguments.device, arguments.repeats)
            seconds, memory = job.result()
        low, middle, high = (1000 * f(seconds) for f in (min, statistics.median, max))
        print(f"{name:16} {middle:10.2f} ms ({low:.2f} to {high:.2f}) {memory / 1e6:8.1f} MB")


if __name__ == "__main__":
    main()
