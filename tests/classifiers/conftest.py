import numpy as np
import pytest

from recwarden.classifiers.images import Images
from recwarden.classifiers.networks import cnn, train

from .generated import strokes


@pytest.fixture(scope="session")
def images():
    return Images.of(*strokes(3000, 1))


@pytest.fixture(scope="session")
def classifier():
    training, rng = Images.of(*strokes(1000, 0)), np.random.default_rng(0)
    return train(cnn(training.pixels, 4, 8, rng), training.pixels, training.labels, 100, rng)
