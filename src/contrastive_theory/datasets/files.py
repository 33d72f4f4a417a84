"""Finding the shipped files, and checking that they are whole."""

import hashlib
import io
import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

FORMAT_VERSION = 1
REMEDY = "Reinstall the package or, in a clone, run 'git restore data'."


def shipped_folder(name: str) -> Path:
    """``data`` or ``notebooks``: inside an installed package, or at the top of a clone."""
    package = Path(__file__).resolve().parents[1]
    return package / name if (package / name).is_dir() else package.parents[1] / name


def load_arrays(name: str, folder: str | Path | None = None) -> dict[str, NDArray[Any]]:
    """Read ``NAME.npz``, after checking it against the record ``NAME.json`` beside it."""
    path = Path(shipped_folder("data") if folder is None else folder) / f"{name}.npz"
    record_path = path.with_suffix(".json")
    for needed in (path, record_path):
        if not needed.is_file():
            raise FileNotFoundError(f"The data file {needed} is missing. {REMEDY}")
    try:
        record = json.loads(record_path.read_text(encoding="utf-8"))
        version, checksum = record["format_version"], record["sha256"]
    except (ValueError, KeyError, TypeError):
        raise ValueError(f"The data file {record_path} is damaged. {REMEDY}") from None
    if version != FORMAT_VERSION:
        raise ValueError(
            f"{record_path} has format version {version!r}, and this release reads "
            f"{FORMAT_VERSION}. Upgrade the package."
        )
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != checksum:
        raise ValueError(
            f"The data file {path} is damaged: its checksum is not the one in "
            f"{record_path.name}. {REMEDY}"
        )
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        return dict(archive)


def write_record(path: Path, **provenance: Any) -> None:
    """Write, beside the archive at ``path``, its checksum and where its content came from."""
    checksum = hashlib.sha256(path.read_bytes()).hexdigest()
    record = {"format_version": FORMAT_VERSION, "sha256": checksum, **provenance}
    text = json.dumps(record, indent=2, ensure_ascii=False) + "\n"
    path.with_suffix(".json").write_text(text, encoding="utf-8", newline="\n")
