import numpy as np
import pytest

from recwarden import RecwardenError
from recwarden.detection.base import DetectionSettings
from recwarden.detection.baselines import Quota
from recwarden.detection.calibration import Calibration, threshold_for
from recwarden.detection.evidence import Evidence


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


def test_a_sign_that_hardly_varied_in_training_does_not_drown_the_others():
    class Direct(Quota):
        least_scales = 1.0

        def score(self, evidence, states):
            return evidence.features

    def accounts(features):
        blank = np.zeros(len(features), int)
        return Evidence(np.arange(len(features)), features, *[blank] * 6)

    rng = np.random.default_rng(0)
    training, calibration = rng.random((2, 1000, 2))
    training[:, 0] *= 1e-7
    fitted = Calibration.of(Direct(), accounts(training), accounts(calibration), DetectionSettings())
    assert fitted.raised(np.array([[0.5, 0.5], [0.5, 3.0]])).tolist() == [-1, 1]
