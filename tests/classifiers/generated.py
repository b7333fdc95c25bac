import numpy as np
import torch


def strokes(count, seed):
    """Generated 12 x 12 images of a bar on black, whose place gives its class."""
    rng = np.random.default_rng(seed)
    labels, pixels = rng.integers(4, size=count), np.zeros((count, 12, 12), np.uint8)
    for image, label in zip(pixels, labels, strict=True):
        bar = image if label < 2 else image.T
        top, left = 1 + 6 * (label % 2) + rng.integers(2), rng.integers(3)
        bar[top : top + 3, left : left + 9] = rng.integers(120, 256) - rng.integers(40, size=(3, 9))
    return pixels, labels


def blots(count):
    """Generated images of another kind."""
    coarse = torch.as_tensor(np.random.default_rng(0).random((count, 1, 4, 4), np.float32))
    return torch.nn.functional.interpolate(coarse, (12, 12), mode="bilinear")
