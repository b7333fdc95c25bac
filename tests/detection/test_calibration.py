import numpy as np
import pytest

from recwarden import RecwardenError
from recwarden.detection.calibration import threshold_for


@pytest.mark.parametrize(("accounts", "rate"), [(99, 0.01), (250, 0.01), (40, 0.1)])
def test_a_new_account_passes_the_threshold_at_the_rate_or_less(accounts, rate):
    # For uniform peaks, the chance of lying above a threshold is 1 minus the threshold.
    rng = np.random.default_rng(0)
    chance = np.mean([1 - threshold_for(rng.random(accounts), rate) for _ in range(4000)])
    assert rate - 1 / accounts < chance < 1.05 * rate


def test_too_few_accounts_are_refused_with_a_rate_that_would_do():
    with pytest.raises(RecwardenError, match=r"needs 99 calibration accounts, and there are 98.* 0\.011 or more"):
        threshold_for(np.arange(98.0), 0.01)
    assert threshold_for(np.arange(98.0), 0.011) == 97
