"""Both layers, on feature vectors alone."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from recwarden.detection.base import DetectionSettings
from recwarden.detection.calibration import Calibration
from recwarden.detection.mmd import Kernel
from recwarden.detection.monitor import Monitor, Watch
from recwarden.detection.seinspect import SeInspect

from .vectors import evidence, lessons, traffic

SETTINGS = DetectionSettings(rate=0.02, volume=False, global_rate=1e-5)


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    taught = lessons(rng)
    detector = SeInspect.fit(taught, SETTINGS, rng)
    return detector, Calibration.of(detector, taught.honest, traffic(rng, 1000), SETTINGS), taught


def flagged(fitted, calls):
    detector, calibration, _ = fitted
    return np.isfinite(calls.calls_until(calibration.raised(detector.score_anew(calls)) >= 0)).mean()


def test_honest_accounts_are_flagged_at_about_the_rate(fitted):
    assert 0.005 < flagged(fitted, traffic(np.random.default_rng(1), 2000).all_suspect()) < 0.035


def test_a_known_attack_is_caught_alone(fitted):
    assert flagged(fitted, traffic(np.random.default_rng(1), shift=1.8)) > 0.95


def test_mmd_catches_an_unknown_attack_but_examines_only_suspects(fitted):
    # It moves away from the known attack, so no running score names it.
    unknown = traffic(np.random.default_rng(1), shift=-1.0, spread=4)
    assert flagged(fitted, unknown) < 0.3 < 0.9 < flagged(fitted, unknown.all_suspect())


def test_a_reason_names_the_attack_and_the_feature(fitted):
    detector = fitted[0]
    states = np.zeros(1, detector.state)
    detector.score(traffic(np.random.default_rng(1), 1, shift=3), states)
    assert detector.explain(0, states[0]).startswith(
        "its calls as a whole resemble the attack shifted: column 0 is high"
    )


def test_random_features_estimate_the_gaussian_kernels_mmd():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(400, 3)), rng.normal(0.7, 1.5, (300, 3))
    kernel = Kernel.fit(first, 20_000, rng)
    x, y = first / first.std(0), second / first.std(0)

    def mean(a, b):
        return np.exp(-cdist(a, b, "sqeuclidean") / (2 * np.median(pdist(x)) ** 2)).mean()

    estimate = ((kernel(first).mean(0) - kernel(second).mean(0)) ** 2).sum()
    assert estimate == pytest.approx(mean(x, x) + mean(y, y) - 2 * mean(x, y), rel=0.08)


@pytest.fixture(scope="module")
def monitor(fitted):
    rng = np.random.default_rng(2)
    return Monitor.fit(fitted[0].scorer, fitted[2], "random-forest", rng).calibrated(traffic(rng), SETTINGS, rng)


@pytest.mark.parametrize(("share", "band"), [(0.0, None), (0.15, "10% to 25%"), (0.9, "70% to 100%")])
def test_the_monitor_sees_a_campaign_and_its_share(monitor, share, band):
    calls = traffic(np.random.default_rng(3), 1000, 20)
    features = calls.features + 1.8 * (calls.accounts < 1000 * share)[:, None] * np.eye(6)[0]
    suspects, alarms = Watch(monitor).screen(evidence(calls.accounts, features))
    assert [band in alarm.reason for alarm in alarms] == ([True] if band else [])
    assert (suspects.mean() > 0.8) == bool(band)


def test_one_busy_account_raises_no_global_alarm(monitor):
    calls = traffic(np.random.default_rng(3), 1, 20_000, shift=3)
    assert not Watch(monitor).screen(calls)[1]
