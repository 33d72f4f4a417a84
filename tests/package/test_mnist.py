import hashlib
import json
import shutil
import struct

import numpy as np
import pytest

import contrastive_theory as ct
from contrastive_theory.datasets.files import shipped_folder


def test_the_images_are_the_published_ones():
    """Rebuild the IDX files, and compare with the MD5s that are published for them."""
    mnist = ct.load_mnist()

    def md5(array, *shape):
        header = struct.pack(f">{len(shape) + 1}I", 0x800 + len(shape), *shape)
        return hashlib.md5(header + array.round().astype(np.uint8).tobytes()).hexdigest()

    assert md5(255 * mnist.train_images, 60000, 28, 28) == "6bbc9ace898e44ae57da46a324031adb"
    assert md5(mnist.train_labels, 60000) == "a25bea736e30d166cdddb491f175f624"
    assert md5(255 * mnist.test_images, 10000, 28, 28) == "2646ac647ad5339dbf082846283269ea"
    assert md5(mnist.test_labels, 10000) == "27ae3e4e09519cfbb04c329615203637"


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("mnist.npz", lambda b: b[:1000], "mnist.npz is damaged"),
        ("mnist.npz", lambda b: b[:-500] + bytes([b[-500] ^ 1]) + b[-499:], "mnist.npz is damaged"),
        ("mnist.json", lambda b: b"", "mnist.json is damaged"),
        (
            "mnist.json",
            lambda b: json.dumps(json.loads(b) | {"format_version": 99}).encode(),
            "version 99",
        ),
    ],
)
def test_damage_is_named(tmp_path, name, damage, message):
    for path in shipped_folder("data").glob("mnist.*"):
        shutil.copy(path, tmp_path)
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    with pytest.raises(ValueError, match=message):
        ct.load_mnist(tmp_path)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"mnist\.npz is missing"):
        ct.load_mnist(tmp_path)


def test_the_data_fit_their_budget():
    files = [p for p in shipped_folder("data").rglob("*") if p.is_file()]
    assert sum(path.stat().st_size for path in files) < 30e6
