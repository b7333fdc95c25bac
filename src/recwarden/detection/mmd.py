"""Kernel MMD between one account's calls and honest traffic, from a running mean of bounded size."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from recwarden.detection.evidence import Evidence, Floats


@dataclass(frozen=True)
class Kernel:
    """A Gaussian kernel as random Fourier features (Rahimi and Recht, 2007).

    The squared distance between two samples' mean features estimates their squared MMD.
    """

    frequencies: Floats
    phases: Floats

    @classmethod
    def fit(cls, sample: Floats, size: int, rng: np.random.Generator) -> Self:
        """Each input is scaled by its spread, and the bandwidth is the median distance between two rows."""
        scale = np.maximum(sample.std(0), 1e-3)
        first, second = sample[rng.integers(len(sample), size=(2, 2000))] / scale
        bandwidth = np.median(np.linalg.norm(first - second, axis=1)) or 1
        frequencies = rng.normal(size=(sample.shape[1], size)) / (bandwidth * scale[:, None])
        return cls(frequencies.astype(np.float32), rng.uniform(0, 2 * np.pi, size).astype(np.float32))

    def __call__(self, inputs: Floats) -> Floats:
        features: Floats = np.cos(inputs @ self.frequencies + self.phases) * np.float32((2 / len(self.phases)) ** 0.5)
        return features


@dataclass(frozen=True)
class Reference:
    """The mean features of honest calls, and how far honest accounts stray from them.

    Plain MMD flags whoever has an unusual taste. So the gap is taken along axes on which calls within an account have
    variance 1, and each axis is weighted by how little honest accounts differ along it.
    """

    centre: Floats
    spread: Floats
    """Of accounts' means."""
    axes: Floats
    between: Floats
    """The variance between accounts along each axis."""

    @classmethod
    def fit(cls, honest: Evidence, features: Floats) -> Self:
        sizes = np.diff(honest.offsets)
        means = np.add.reduceat(features[honest.order], honest.offsets[:-1], dtype=float) / sizes[:, None]
        # A heavy account's mean is more exact, but must not outweigh the others.
        weights = np.minimum(sizes, 100)
        centre = np.average(means, axis=0, weights=weights)
        residuals = features - means[honest.slots].astype(np.float32)
        within = residuals.T @ residuals / max(len(features) - len(sizes), 1)
        variances, directions = np.linalg.eigh(within.astype(float))
        whitening = directions / np.sqrt(np.maximum(variances, 0) + 1e-3 * variances.mean() + 1e-12)
        spreads, turn = np.linalg.eigh(np.cov((means - centre) @ whitening, rowvar=False, aweights=weights))
        between = np.maximum(spreads - np.average(1 / sizes, weights=weights), 0.1 * spreads)
        return cls(*(array.astype(np.float32) for array in (centre, means.std(0) + 1e-3, whitening @ turn, between)))

    def discrepancy(self, means: Floats, calls: Floats) -> Floats:
        """The weighted squared MMD of accounts whose `calls` have these mean features. Near 1 for an honest one."""
        gaps = (means - self.centre) @ self.axes
        result: Floats = (gaps**2 / (self.between + 1 / calls[:, None])).mean(1)
        return result
