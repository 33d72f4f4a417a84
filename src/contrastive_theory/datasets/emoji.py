"""Emoji in six drawing styles, with Unicode's names and keywords as captions."""

import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from contrastive_theory.datasets.feature_file import unpack_pairs
from contrastive_theory.datasets.files import load_arrays
from contrastive_theory.datasets.pairs import Pairs


def load_emoji(folder: str | Path | None = None) -> Pairs:
    """All the pairs, as DINOv2 and MiniLM features, with 8 classes and prompts for them.

    The splits keep each family of concepts together, so no caption is in two of them. Images are
    named by style and code points, as in ``"noto/1F408"``. ``info["families"]`` maps each caption
    to its family, and ``info["prompts"]`` lists the prompts. ``folder`` is as for ``load_mnist``.

    >>> load_emoji().image_features.shape
    (7974, 384)
    """
    return unpack_pairs(load_arrays("emoji", folder), "emoji.npz")


def load_emoji_siglip(folder: str | Path | None = None) -> Pairs:
    """The test split of ``load_emoji``, row for row, as embedded by the pretrained model SigLIP.

    Images and texts share one space, and have length 1 to half precision. SigLIP's own logit is
    their inner product divided by ``info["tau"]``, plus ``info["bias"]``.

    >>> load_emoji_siglip().text_features.shape
    (1328, 768)
    """
    return unpack_pairs(load_arrays("emoji-siglip", folder), "emoji-siglip.npz")


def emoji_thumbnails(images: Iterable[str], folder: str | Path | None = None) -> NDArray[np.uint8]:
    """Small RGB pictures, of shape (images, 56, 56, 3), for names from ``load_emoji().images``.

    >>> emoji_thumbnails(["noto/1F408"]).shape
    (1, 56, 56, 3)
    """
    from PIL import Image

    arrays = load_arrays("emoji-thumbnails", folder)
    files = dict(zip(arrays["images"], np.split(arrays["webp"], arrays["ends"][:-1]), strict=True))
    names = [images] if isinstance(images, str) else list(images)
    if unknown := [name for name in names if name not in files]:
        raise ValueError(f"There is no emoji {unknown[0]!r}. Take names from load_emoji().images.")
    return np.array([np.asarray(Image.open(io.BytesIO(files[name].tobytes()))) for name in names])
