"""A small neural classifier, kept as arrays. A batch costs a few matrix products, far less than walking trees."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np

from recwarden.data.histories import Ints
from recwarden.detection.evidence import Floats

_WIDTHS = 64, 32
_BATCH = 256
_SCHEDULE = (0.003, 8000), (0.0003, 3000)
"""Learning rates and their steps."""
_MOST_FROM_ONE_ROW = 6.0


@dataclass(frozen=True)
class Perceptron:
    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]

    @classmethod
    def fit(cls, inputs: Floats, labels: Ints, rng: np.random.Generator) -> Self:
        """Label 0 is honest. The outputs are each other label's log likelihood ratio against it."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier

        centre, scale = inputs.mean(0), np.maximum(inputs.std(0), 1e-3)
        inputs, seed = ((inputs - centre) / scale).astype(np.float32), int(rng.integers(2**31))
        model = MLPClassifier(
            _WIDTHS, alpha=0.01, batch_size=min(_BATCH, len(inputs)), warm_start=True, random_state=seed
        )
        for rate, steps in _SCHEDULE:
            epochs = int(np.clip(round(steps * _BATCH / len(inputs)), 1, steps // 500))
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model.set_params(learning_rate_init=rate, max_iter=epochs).fit(inputs, labels)
        weights, biases = list(model.coefs_), list(model.intercepts_)
        weights[0], biases[0] = weights[0] / scale[:, None], biases[0] - (centre / scale) @ weights[0]
        if len(model.classes_) > 2:
            weights[-1], biases[-1] = weights[-1][:, 1:] - weights[-1][:, :1], biases[-1][1:] - biases[-1][0]
        counts = np.bincount(labels)
        biases[-1] = biases[-1] - np.log(counts[1:] / counts[0])
        return cls(
            *(tuple(np.ascontiguousarray(array, np.float32) for array in arrays) for arrays in (weights, biases))
        )

    def __call__(self, inputs: Floats) -> Floats:
        """`[rows, labels - 1]`, clipped so that no one row decides much."""
        for weights, biases in zip(self.weights[:-1], self.biases, strict=False):
            inputs = inputs @ weights
            inputs += biases
            np.maximum(inputs, np.float32(0), out=inputs)
        logits: Floats = inputs @ self.weights[-1] + self.biases[-1]
        return logits.clip(-_MOST_FROM_ONE_ROW, _MOST_FROM_ONE_ROW)
