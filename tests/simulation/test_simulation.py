import numpy as np
import pytest

from recwarden.data.examples import Examples
from recwarden.data.histories import Histories
from recwarden.data.splits import hold_out
from recwarden.detection.base import DetectionSettings
from recwarden.detection.calls import Calls
from recwarden.simulation.traffic import RELAY, in_honest_manner
from recwarden.simulation.trials import Attacker, FalseAlarms
from recwarden.simulation.users import Users


def test_no_user_does_two_jobs():
    histories = Histories.from_rows(np.arange(1000)[:, None])
    users = Users.of(histories, 0.4, DetectionSettings(), seed=3)
    sets = [
        users.fitting.items,
        *(users.accounts.items[rows] for rows in (users.training, users.calibration, users.test)),
    ]
    assert [len(part) for part in sets] == [600, 133, 133, 133]
    assert len(set(np.concatenate(sets))) == 999
    assert set(users.fitting.items) == set(hold_out(histories, 0.4)[0].items)


def test_honest_accounts_repeat_skip_start_late_and_relay():
    histories = Histories.from_rows(np.arange(300 * 20).reshape(300, 20))
    calls = in_honest_manner(Calls.along(histories, np.zeros((6000, 1), int)), 1, np.random.default_rng(0))
    own = calls.take(calls.order)
    own = own.take(own.recent[:, 0] // 20 == own.accounts)
    steps = np.diff(own.recent[:, 0])[np.diff(own.accounts) == 0]
    assert {0, 1, 2, 3} <= set(steps)
    assert 0.15 < np.mean(own.recent[own.numbers == 0, 0] % 20 > 0) < 0.4
    assert len(set(calls.recent[calls.accounts == RELAY, 0] // 20)) == 50


def test_an_attackers_account_learns_from_exactly_the_calls_that_it_made():
    sequences = Histories.from_lists([[1, 2, 3], [4, 5], [6, 7, 8]])
    attacker = Attacker(Examples(sequences, np.arange(8), 10 * sequences.items[:, None]))
    accounts = attacker.accounts(4)
    assert accounts.recent[accounts.accounts == 2, 0].tolist() == [6, 7, 8, 1]
    answers = attacker.answers_of(2, 4)
    assert answers.sequences.to_lists() == [[6, 7, 8], [1]]
    assert answers.lists[answers.labels, 0].tolist() == [60, 70, 80, 10]


def test_the_false_alarms_p_value_counts_the_calibrations_error():
    rng = np.random.default_rng(0)
    thresholds = np.sort(rng.random((20_000, 199)))[:, -2]
    simulated = (rng.binomial(400, 1 - thresholds) >= 9).mean()
    assert FalseAlarms(9, 400, False).p_value(0.01, 199) == pytest.approx(simulated, abs=0.01)
