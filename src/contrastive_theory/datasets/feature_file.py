"""Saving and loading ``Pairs``: an npz archive of features, with a JSON header for the text."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from contrastive_theory._atomic import replacing
from contrastive_theory.datasets.pairs import Pairs

FORMAT, FORMAT_VERSION = "contrastive-theory pairs", 1
FEATURES = ("image_features", "text_features", "prompt_features")
TEXTS = ("captions", "images", "splits", "labels", "prompt_labels")


def save_pairs(pairs: Pairs, path: str | Path) -> None:
    """Write a feature file at exactly ``path``. An older file survives a write that fails.

    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     save_pairs(Pairs(np.eye(2), np.eye(2), ["cat", "dog"]), f"{folder}/pets.npz")
    ...     load_pairs(f"{folder}/pets.npz")
    <Pairs: 2 pairs with 2 distinct captions>
    """
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "info": dict(pairs.info)}
    header |= {name: list(v) for name in TEXTS if (v := getattr(pairs, name)) is not None}
    arrays: dict[str, Any] = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
    for name in FEATURES:
        if (values := getattr(pairs, name)) is not None:
            # Repeated rows are stored once, and in half precision if that loses nothing.
            rows, index = np.unique(values, axis=0, return_inverse=True)
            with np.errstate(over="ignore"):
                half = rows.astype(np.float16)
            arrays[name] = half if np.array_equal(half, rows) else rows
            arrays[f"{name}_rows"] = index.ravel().astype(np.int64)
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    with replacing(target) as file:
        np.savez_compressed(file, **arrays)


def load_pairs(path: str | Path) -> Pairs:
    """Read a feature file that ``save_pairs`` or ``contrastive-theory embed`` wrote."""
    with Path(path).open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = dict(archive)
        except (zipfile.BadZipFile, zlib.error, ValueError, EOFError):
            raise _not_a_feature_file(path) from None
    return unpack_pairs(arrays, path)


def unpack_pairs(arrays: Mapping[str, NDArray[Any]], source: str | Path) -> Pairs:
    """The pairs in a feature file's arrays. ``source`` names the file in errors."""
    try:
        header = json.loads(arrays["header"].tobytes())
        kind, version = header["format"], header["format_version"]
    except (KeyError, ValueError, TypeError):
        raise _not_a_feature_file(source) from None
    if kind != FORMAT:
        raise _not_a_feature_file(source)
    if version != FORMAT_VERSION:
        raise ValueError(
            f"{source} has format version {version!r}, and this release reads {FORMAT_VERSION}. "
            "Upgrade the package."
        )
    try:
        fields = {name: arrays[name][arrays[f"{name}_rows"]] for name in FEATURES if name in arrays}
        return Pairs(**fields, **{name: header.get(name) for name in TEXTS}, info=header["info"])
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise ValueError(f"The feature file {source} is damaged: {error}") from None


def _not_a_feature_file(path: str | Path) -> ValueError:
    return ValueError(
        f"{path} is not a feature file, or is damaged. Make one with 'contrastive-theory embed' "
        "or with contrastive_theory.datasets.save_pairs."
    )
