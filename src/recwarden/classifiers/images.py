"""Labelled images, from the files that their publishers give."""

import gzip
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from recwarden.errors import RecwardenError

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
"""Where Debian's package dataset-fashion-mnist puts it."""
_UNSIGNED_BYTES = b"\0\0\x08"


@dataclass(frozen=True)
class Images:
    pixels: Tensor
    """`[images, channels, height, width]`, from 0 to 1."""
    labels: Tensor

    @classmethod
    def of(cls, pixels: np.typing.NDArray[np.uint8], labels: np.typing.NDArray[np.integer]) -> Images:
        """`pixels` is `[images, height, width]`, or has channels last."""
        if pixels.dtype != np.uint8 or pixels.ndim not in (3, 4) or labels.shape != pixels.shape[:1]:
            raise ValueError("the images must be bytes, and have one label each")
        planes = pixels[:, None] if pixels.ndim == 3 else pixels.transpose(0, 3, 1, 2)
        return cls(torch.tensor(np.ascontiguousarray(planes)) / 255, torch.tensor(labels.astype(np.int64)))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: slice | np.typing.NDArray[np.integer]) -> Images:
        return Images(self.pixels[rows], self.labels[rows])


def read_images(path: Path) -> Images:
    """An IDX file of images with its labels beside it, an SVHN .mat file, or an .npz file with `x` and `y`."""
    try:
        if path.suffix.lower() == ".mat":
            from scipy.io import loadmat

            arrays = loadmat(path, variable_names=("X", "y"))
            # SVHN puts the images along the last axis, and labels the digit 0 as 10.
            return Images.of(arrays["X"].transpose(3, 0, 1, 2), arrays["y"][:, 0] % 10)
        if path.suffix.lower() == ".npz":
            with np.load(path) as arrays:
                return Images.of(arrays["x"], arrays["y"])
        return Images.of(
            _idx(path), _idx(path.with_name(path.name.replace("images", "labels").replace("idx3", "idx1")))
        )
    except FileNotFoundError as error:
        raise RecwardenError(f"cannot read {error.filename or path}: no such file") from None
    except Exception as error:  # Each of the three readers has faults of its own.
        raise RecwardenError(f"{path} is not an IDX, SVHN .mat or .npz file of images: {error}") from None


def _idx(path: Path) -> np.typing.NDArray[np.uint8]:
    content = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
    if not content.startswith(_UNSIGNED_BYTES):
        raise ValueError("it does not start as an IDX file of bytes does")
    shape = np.frombuffer(content, ">u4", content[3], 4).tolist()
    return np.frombuffer(content, np.uint8, math.prod(shape), 4 + 4 * len(shape)).reshape(shape)


def resized(pixels: Tensor, like: Tensor) -> Tensor:
    """In the channels and size of `like`."""
    if pixels.shape[1] != like.shape[1]:
        pixels = pixels.mean(1, keepdim=True).expand(-1, like.shape[1], -1, -1)
    return torch.nn.functional.interpolate(pixels, like.shape[2:], mode="bilinear")
