import numpy as np
import pytest
from scipy.stats import shapiro

from recwarden.detection.baselines import Prada, Quota

from .vectors import evidence


def slow_prada(points):
    """Juuti et al., algorithm 3, for one class."""
    kept, admitted, distances, threshold = [points[0]], [], [], 0
    for point in points[1:]:
        distances.append(min(np.linalg.norm(point - other) for other in kept))
        if distances[-1] > threshold:
            kept.append(point)
            admitted.append(distances[-1])
            threshold = max(threshold, np.mean(admitted) - np.std(admitted))
    distances = np.array(distances)
    return 1 - shapiro(distances[abs(distances - distances.mean()) <= 3 * distances.std()]).statistic


def test_prada_is_the_published_algorithm():
    points = np.random.default_rng(0).normal(size=(150, 4))
    scores = Prada().score_anew(evidence(np.zeros(150, int), points))[:, 0]
    assert np.flatnonzero(~np.isnan(scores)).tolist() == [109, 119, 129, 139, 149]
    assert scores[-1] == pytest.approx(slow_prada(points), rel=1e-3)


def test_a_quota_counts_each_account_across_batches():
    states = np.zeros(2, Quota().state)
    batch = evidence([7, 3, 7], np.zeros((3, 1)))
    assert [Quota().score(batch, states)[:, 0].tolist() for _ in range(2)] == [[1, 1, 2], [3, 2, 4]]
