"""Generated feature vectors that have nothing to do with recommenders."""

import numpy as np

from recwarden.detection.evidence import Evidence, Lessons, Vocabulary

NAMES = tuple(f"column {column}" for column in range(6))


def evidence(accounts, features):
    count = len(accounts)
    return Evidence(
        accounts=np.asarray(accounts),
        features=np.asarray(features, np.float32),
        telling=np.ones(count, bool),
        volumes=np.ones((count, 1), np.float32),
        traces=np.zeros(count, np.int64),
        points=np.asarray(features, np.float32),
        classes=np.zeros(count, int),
        suspects=np.zeros(count, bool),
    )


def traffic(rng, accounts=300, calls=40, shift=0.0, spread=1.0):
    """Accounts with tastes of their own, taking turns. `shift` and `spread` apply to column 0 and column 5."""
    ids = np.tile(np.arange(accounts), calls)
    features = rng.normal(size=(len(ids), 6)) * [1, 1, 1, 1, 1, spread] + rng.normal(0, 0.3, (accounts, 6))[ids]
    features[:, 0] += shift
    return evidence(ids, features)


def lessons(rng):
    return Lessons(traffic(rng), {"shifted": traffic(rng, 100, shift=1.8)}, Vocabulary(NAMES, ("calls",)))
