"""Log-sum-exp over a shared pool of negatives, for a few anchors at a time.

The loss is one number, so its gradient can be taken in the forward pass, while each tile of
scores is still in cache. That costs three matrix products, no more than the dense form does.
"""

import math
from typing import Any

import torch
from torch import Tensor

from contrastive_theory.training.inputs import Ids

# Scores in a tile: a CPU's tile should stay in cache, and a GPU's should keep it busy.
CPU_TILE, GPU_TILE = 2**20, 2**24
# Narrower products are slow. A tile this wide is no larger than 64-dimensional negatives are.
MIN_ANCHORS = 64
# Up to this many scores, autograd on the whole table is quicker than setting up a tile.
SMALL = 2**16


def mean_log_sum_exp(anchors: Tensor, negatives: Tensor, ids: Ids | None) -> Tensor:
    """mean_i log Σ_j exp(anchors_i · negatives_j), over the j whose id is not that of i."""
    if negatives.ndim == 3 or len(anchors) * len(negatives) <= SMALL:
        return dense(anchors, negatives, ids)
    wanted = [torch.is_grad_enabled() and t.requires_grad for t in (anchors, negatives)]
    return Tiled.apply(anchors, negatives, ids, *wanted)[0]


def dense(anchors: Tensor, negatives: Tensor, ids: Ids | None) -> Tensor:
    scores = score_table(anchors, negatives)
    if ids is not None:
        scores = scores.masked_fill(ids[0][:, None] == ids[1], -math.inf)
    return scores.logsumexp(dim=1).mean()


def score_table(anchors: Tensor, negatives: Tensor) -> Tensor:
    """The (n, m) inner products, with shared or own negatives."""
    if negatives.ndim == 2:
        return anchors @ negatives.T  # (n, d) @ (d, m)
    return (anchors[:, None, :] * negatives).sum(dim=2)  # (n, 1, d) * (n, m, d)


def tile_width(anchors: Tensor, negatives: Tensor) -> int:
    """How many anchors meet all the negatives at once."""
    scores = CPU_TILE if anchors.is_cpu else GPU_TILE
    return min(len(anchors), max(MIN_ANCHORS, scores // len(negatives)))


class Repeats:
    """Where a negative has an anchor's id. Sorting finds these few places with no (n, m) mask."""

    def __init__(self, anchor_ids: Tensor, negative_ids: Tensor):
        ordered, self.order = negative_ids.sort()
        self.starts = torch.searchsorted(ordered, anchor_ids)
        self.counts = torch.searchsorted(ordered, anchor_ids, right=True) - self.starts

    def within(self, rows: slice) -> tuple[Tensor, Tensor]:
        """The negative and the anchor, counted from the first of ``rows``, of each such place."""
        counts = self.counts[rows]
        anchor = torch.repeat_interleave(counts)
        shifts = self.starts[rows] - (counts.cumsum(0) - counts)
        return self.order[shifts[anchor] + torch.arange(len(anchor), device=anchor.device)], anchor


class Tiled(torch.autograd.Function):
    """Returns the value, and its gradients for anchors and negatives where they are wanted."""

    @staticmethod
    def forward(
        anchors: Tensor, negatives: Tensor, ids: Ids | None, for_anchors: bool, for_negatives: bool
    ) -> tuple[Tensor, Tensor, Tensor]:
        n, m = len(anchors), len(negatives)
        width = tile_width(anchors, negatives)
        space, values = anchors.new_empty(m * width), anchors.new_empty(n)
        anchor_grad = anchors.new_empty(anchors.shape if for_anchors else 0)
        negative_grad = negatives.new_zeros(negatives.shape if for_negatives else 0)
        repeats = None if ids is None else Repeats(*ids)
        for start in range(0, n, width):
            rows = slice(start, start + width)
            block = anchors[rows]  # (k, d)
            # Work in base 2: on a CPU exp2 takes half the time of exp.
            tile = space[: m * len(block)].view(m, len(block))
            torch.mm(negatives, block.T / math.log(2), out=tile)  # (m, k)
            if repeats is not None:
                tile[repeats.within(rows)] = -math.inf
            top = tile.amax(dim=0)
            total = tile.sub_(top).exp2_().sum(dim=0)
            values[rows] = top * math.log(2) + total.log()
            # The softmax is tile / total. Dividing the thin factors instead saves a pass.
            share = 1 / (n * total[:, None])
            if for_anchors:
                anchor_grad[rows] = share * (tile.T @ negatives)
            if for_negatives:
                negative_grad.addmm_(tile, share * block)
        return values.mean(), anchor_grad, negative_grad

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        ctx.ids = inputs[2]
        ctx.mark_non_differentiable(*output[1:])
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*inputs[:2], *output[1:])

    @staticmethod
    def backward(ctx: Any, upstream: Tensor | None, *_: Any) -> tuple[Tensor | None, ...]:
        anchors, negatives, *grads = ctx.saved_tensors
        if upstream is None:
            return (None,) * 5
        if torch.is_grad_enabled():
            # Second derivatives need a gradient that has a graph, and so the whole table.
            with torch.autocast(anchors.device.type, enabled=False):
                grads = torch.func.grad(dense, (0, 1))(anchors, negatives, ctx.ids)
        pairs = zip(grads, ctx.needs_input_grad, strict=False)
        return *(upstream * grad if needed else None for grad, needed in pairs), None, None, None
