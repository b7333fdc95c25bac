"""Independent random streams from one seed."""

import zlib

import numpy as np


def stream(seed: int, *purpose: object) -> np.random.Generator:
    """A generator that depends on the seed and the purpose alone, so that skipping one stage cannot shift another."""
    return np.random.default_rng([seed, zlib.crc32(" ".join(map(str, purpose)).encode())])
