"""What every loss asks of its tensors."""

from typing import Any

import torch
from torch import Tensor

from contrastive_theory import _checks as checks

Temperature = float | Tensor
Ids = tuple[Tensor, Tensor]  # The anchors' and the negatives'.


def checked_temperature(tau: Temperature) -> Temperature:
    """A positive number, or a scalar tensor that keeps its gradient."""
    if not isinstance(tau, Tensor):
        return checks.positive("tau", tau)
    if tau.numel() != 1:
        raise ValueError(f"tau must be a single number, got shape {tuple(tau.shape)}.")
    checks.positive("tau", tau.item())
    return tau.reshape(()).to(torch.promote_types(tau.dtype, torch.float32))


def checked_embeddings(**named: Tensor) -> list[Tensor]:
    """Finite tensors of one type, at least float32: s / τ overflows half precision."""
    dtype = torch.float32
    for name, tensor in named.items():
        if not isinstance(tensor, Tensor):
            raise TypeError(
                f"{name} must be a torch.Tensor, got {type(tensor).__name__}. "
                "Wrap it in torch.as_tensor."
            )
        if tensor.numel() == 0:
            raise ValueError(f"There are no {name}: their shape is {tuple(tensor.shape)}.")
        if not tensor.detach().abs().max().isfinite():
            raise ValueError(
                f"{name} holds NaN or infinity. Check the inputs, or lower the learning rate."
            )
        dtype = torch.promote_types(dtype, tensor.dtype)
    return [tensor.to(dtype) for tensor in named.values()]


def checked_tuples(anchors: Tensor, positives: Tensor, negatives: Tensor) -> list[Tensor]:
    """Embeddings of shapes (n, d), (n, d), and (m, d) or (n, m, d)."""
    tensors = checked_embeddings(anchors=anchors, positives=positives, negatives=negatives)
    if anchors.ndim != 2 or positives.shape != anchors.shape:
        raise ValueError(
            "anchors and positives must both have shape (n, d); "
            f"got {tuple(anchors.shape)} and {tuple(positives.shape)}."
        )
    n, d = anchors.shape
    if negatives.ndim < 2 or negatives.shape[-1] != d or negatives.shape[:-2] not in ((), (n,)):
        raise ValueError(
            f"negatives must have shape (m, {d}) if shared, or ({n}, m, {d}) if each anchor has "
            f"its own; got {tuple(negatives.shape)}."
        )
    return tensors


def checked_ids(ids: Any, anchors: Tensor, negatives: Tensor) -> Ids:
    """A whole number for each anchor and each negative, on their device."""
    try:
        own, others = (torch.as_tensor(part, device=anchors.device) for part in ids)
    except (TypeError, ValueError, RuntimeError):
        own = others = torch.empty(0)
    if own.is_floating_point() or others.is_floating_point():
        raise ValueError(
            "ids must be a pair of arrays of whole numbers, the anchors' and the negatives'. "
            "Number text first, as np.unique(captions, return_inverse=True) does."
        )
    if (own.shape, others.shape) != (anchors.shape[:-1], negatives.shape[:-1]):
        raise ValueError(
            f"ids must have shapes {tuple(anchors.shape[:-1])} and {tuple(negatives.shape[:-1])}, "
            f"one for each anchor and negative; got {tuple(own.shape)} and {tuple(others.shape)}."
        )
    return own.long().contiguous(), others.long().contiguous()
