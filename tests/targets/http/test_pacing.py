from datetime import UTC, datetime

import pytest

from recwarden.targets.http.pacing import Attempts, Pace, read_retry_after
from recwarden.targets.http.settings import HttpSettings


def make_pace(*, answered=True, **settings):
    pace = Pace(HttpSettings(url="http://127.0.0.1/", **settings))
    if answered:
        pace.answered(0)
    return pace


def fail_until_given_up(pace, **failure):
    attempts, times = Attempts(), [0]
    while pace.failed(attempts, times[-1], **failure):
        times.append(pace.turn(attempts))
    return times


def test_the_rate_cap_counts_calls_and_idle_time_earns_no_burst():
    pace = make_pace(calls_per_second=10)
    pace.sent(20, now=0)
    assert pace.turn(Attempts()) == 2
    pace.sent(5, now=100)
    assert pace.turn(Attempts()) == 100.5


def test_waits_double_up_to_half_a_minute_and_end_with_the_patience():
    times = fail_until_given_up(make_pace(backoff_seconds=1, patience_seconds=200))
    for earlier, later, full in zip(times, times[1:], [1, 2, 4, 8, 16, 30, 30, 30], strict=False):
        assert 0.75 * full <= later - earlier <= full
    assert 170 < times[-1] <= 200


def test_a_server_that_never_answered_gets_seconds_unless_it_is_throttling():
    assert fail_until_given_up(make_pace(answered=False))[-1] <= 5
    assert fail_until_given_up(make_pace(answered=False), refused=True)[-1] > 90


def test_retry_after_holds_back_every_request_and_a_plain_failure_only_its_own():
    pace = make_pace()
    pace.failed(Attempts(), now=10)
    assert pace.turn(Attempts()) < 10
    pace.failed(Attempts(), now=10, refused=True, retry_after=7)
    assert pace.turn(Attempts()) == 17


def test_answers_to_other_requests_renew_the_patience():
    pace, attempts = make_pace(patience_seconds=60), Attempts()
    for now in range(0, 600, 30):
        pace.answered(now)
        assert pace.failed(attempts, now, refused=True)


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("120", 120), ("1.5", 1.5), ("Fri, 31 Dec 1999 23:59:59 GMT", 59), ("Fri, 31 Dec 1999 23:00:00 GMT", 0)]
    + [(junk, 0) for junk in ("", "soon", "-5", "nan", "inf")],
)
def test_retry_after_is_seconds_or_a_date(header, seconds):
    assert read_retry_after(header, datetime(1999, 12, 31, 23, 59, tzinfo=UTC)) == seconds
