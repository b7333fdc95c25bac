import gzip

import numpy as np
import pytest
from scipy.io import savemat

from recwarden import RecwardenError
from recwarden.classifiers.images import FASHION_MNIST, read_images


def test_svhn_has_its_images_last_and_calls_zero_ten(tmp_path):
    made_up = np.zeros((32, 32, 3, 2), np.uint8)
    made_up[5, 7, 2, 1] = 255
    savemat(tmp_path / "train_32x32.mat", {"X": made_up, "y": np.array([[10], [3]], np.uint8)})
    images = read_images(tmp_path / "train_32x32.mat")
    assert images.labels.tolist() == [0, 3]
    assert images.pixels.nonzero().tolist() == [[1, 2, 5, 7]]
    assert images.pixels.max() == 1


@pytest.mark.parametrize(("suffix", "pack"), [("", bytes), (".gz", gzip.compress)])
def test_an_idx_file_finds_its_labels(tmp_path, suffix, pack):
    path = tmp_path / f"t10k-images-idx3-ubyte{suffix}"
    path.write_bytes(pack(bytes.fromhex("00000803 00000001 00000002 00000001 00ff")))
    with pytest.raises(RecwardenError, match="t10k-labels-idx1-ubyte"):
        read_images(path)
    (tmp_path / f"t10k-labels-idx1-ubyte{suffix}").write_bytes(pack(bytes.fromhex("00000801 00000001 07")))
    assert (read_images(path).pixels.tolist(), read_images(path).labels.tolist()) == ([[[[0], [1]]]], [7])


@pytest.mark.parametrize("name", ["a.mat", "a.npz", "a-images.gz", "a-images"])
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_text("not images")
    with pytest.raises(RecwardenError, match=f"{name} is not an IDX"):
        read_images(tmp_path / name)


@pytest.mark.skipif(not FASHION_MNIST.exists(), reason="needs Debian's dataset-fashion-mnist")
def test_fashion_mnist_has_a_thousand_test_images_of_each_class():
    images = read_images(FASHION_MNIST / "t10k-images-idx3-ubyte.gz")
    assert (images.pixels.shape, images.labels.bincount().tolist()) == ((10_000, 1, 28, 28), [1000] * 10)
