"""The MNIST handwritten digits of LeCun, Cortes and Burges."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from contrastive_theory._checks import Ints
from contrastive_theory.datasets.files import load_arrays


@dataclass(frozen=True, eq=False)
class Mnist:
    """The standard split: 60,000 training and 10,000 test digits.

    An image is a row of 784 pixels between 0 and 1, and a label is its digit.

    >>> load_mnist().train_labels[:5].tolist()
    [5, 0, 4, 1, 9]
    """

    train_images: NDArray[np.float32]
    train_labels: Ints
    test_images: NDArray[np.float32]
    test_labels: Ints

    def __repr__(self) -> str:
        return f"<Mnist: {len(self.train_labels)} training and {len(self.test_labels)} test images>"


def load_mnist(folder: str | Path | None = None) -> Mnist:
    """Load MNIST from the package's own copy, or from the ``mnist.npz`` in ``folder``.

    >>> load_mnist().test_images.shape
    (10000, 784)
    """
    arrays = load_arrays("mnist", folder)
    return Mnist(
        train_images=arrays["train_images"].reshape(-1, 784) / np.float32(255),
        train_labels=arrays["train_labels"].astype(np.int64),
        test_images=arrays["test_images"].reshape(-1, 784) / np.float32(255),
        test_labels=arrays["test_labels"].astype(np.int64),
    )
