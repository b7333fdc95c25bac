import numpy as np
import pytest

from recwarden.auditing.metrics import Yardstick, interval
from recwarden.data.histories import Histories
from recwarden.data.splits import Cases


def test_for_hits_and_misses_the_interval_is_wilsons():
    # Newcombe (1998), table I: 81 of 263, and 0 of 20.
    assert interval(np.arange(263) < 81) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert interval(np.zeros(20)) == pytest.approx((0, 0.1611), abs=1e-4)


def test_the_interval_covers_the_true_mean_about_95_times_in_100():
    rng = np.random.default_rng(0)
    intervals = np.array([interval(rng.binomial(10, 0.8, 1000) / 10) for _ in range(1000)])
    assert np.mean((intervals[:, 0] <= 0.8) & (intervals[:, 1] >= 0.8)) == pytest.approx(0.95, abs=0.025)


def test_the_floor_is_the_best_constant_list():
    lists = np.array([[30, *range(9)], [30, *range(8), 9], [*range(9), 40], [*range(9), 41]])
    lists[3, [0, 9]] = 41, 0
    floor = Yardstick(Cases(Histories.from_lists([[1]] * 4), np.full(4, 99)), lists).floor()
    assert floor.agreement_at_1 == 0.5
    assert floor.agreement_at_10 == pytest.approx((10 + 9 + 9 + 9) / 40)
    assert floor.recall_at_10 == 0
