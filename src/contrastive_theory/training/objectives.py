"""The loss of one encoder on a fixed sample of tuples."""

from collections.abc import Callable

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from contrastive_theory.theory.sampling import Tuples
from contrastive_theory.training.inputs import checked_embeddings
from contrastive_theory.training.loop import Objective
from contrastive_theory.training.losses import contrastive_loss

Loss = Callable[[Tensor, Tensor, Tensor], Tensor]


class TupleObjective(Objective):
    """Tuples of rows of ``inputs``, scored by the inner products of one encoder.

    Args:
        inputs: Shape (examples, features).
        tuples: Indices into ``inputs``, with own or shared negatives.
        loss: Takes the embedded anchors, positives and negatives. Set a temperature with
            ``functools.partial(contrastive_loss, tau=0.5)``.

    >>> objective = TupleObjective(torch.eye(2), Tuples([0], [0], [[1]]))
    >>> objective(nn.Identity(), rows=torch.tensor([0]))
    tensor(-1.)
    """

    def __init__(self, inputs: ArrayLike | Tensor, tuples: Tuples, loss: Loss = contrastive_loss):
        super().__init__()
        (examples,) = checked_embeddings(inputs=torch.as_tensor(inputs))
        tuples.require_within("inputs", len(examples), len(examples))
        self.loss = loss
        self.inputs = nn.Buffer(examples.float())
        self.anchors = nn.Buffer(torch.tensor(tuples.anchors))
        self.positives = nn.Buffer(torch.tensor(tuples.positives))
        self.negatives = nn.Buffer(torch.tensor(tuples.negatives))

    def __len__(self) -> int:
        return len(self.anchors)

    def forward(self, model: nn.Module, rows: Tensor) -> Tensor:
        negatives = self.negatives if self.negatives.ndim == 1 else self.negatives[rows]
        # One pass over all the examples is faster than a pass for each role.
        stacked = torch.cat([self.anchors[rows], self.positives[rows], negatives.flatten()])
        embedded = model(self.inputs.index_select(0, stacked))
        anchors, positives, others = embedded.split([len(rows), len(rows), negatives.numel()])
        return self.loss(anchors, positives, others.unflatten(0, negatives.shape))
