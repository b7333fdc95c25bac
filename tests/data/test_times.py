import random
from datetime import UTC, datetime, timedelta, timezone

import pytest

from recwarden import RecwardenError
from recwarden.data.reading import read_log


@pytest.fixture
def order(read):
    """Reads the times in reverse, and returns their indices as sorted."""

    def order(times, **options):
        rows = [f"u\t{index}\t{time}\n" for index, time in enumerate(times)]
        log = read("user\titem\ttime\n" + "".join(reversed(rows)), **options)
        return [int(item) for item in log.to_dict()["u"]]

    return order


@pytest.mark.parametrize(
    "rising",
    [
        ["-5", "0", "9", "10", "1700000000", "5000000000", "1700000000000"],
        ["1.25", "1.5", "2", "1e1", "1.1E+01"],
        ["1700000000.000000001", "1700000000.000000002", "1700000000,5"],
        ["1700000001", "1700000002000", "1700000003000000", "1700000004000000001", "1700000004000000002", "1700000005"],
        ["2023-11-14 22:13:19", "1700000000", "2023-11-14T22:13:21Z"],
        ["2026-03-01T09:00:00.000000001Z", "2026-03-01T09:00:00.000000002Z", "2026-03-01T09:00:00.1Z"],
        ["2026-03-01 10:00:00 Asia/Tokyo", "2026-03-01 02:00:00", "2026-03-01 03:00:00 UTC"],
        ["2026-03-01 02:00:00", "2026-02-28 22:00:00 America/New_York", "2026-03-01 05:00 +0100"],
        ["3/14/26 12:05 AM", "3/14/26 9:00 AM", "3/14/26 12:05 PM", "3/14/26 1:00 PM"],
        ["31 Dec 2025", "Jan 2, 2026", "3-Feb-26", "Mon, 02 Mar 2026 10:00:00 GMT", "1 April 2026", "2026/4/2"],
        ["01/02/2026", "01/03/2026", "01/04/2026"],
        ["0001-01-01", "1969-12-31", "9999-12-31"],
    ],
    ids=lambda times: times[0],
)
def test_times_sort_by_what_they_mean(order, rising):
    assert order(rising) == list(range(len(rising)))


@pytest.mark.parametrize(
    "pattern", ["%Y-%m-%dT%H:%M:%S%z", "%d/%m/%Y %H:%M:%S %z", "%m/%d/%Y %I:%M:%S %p %z", "%d/%b/%Y:%H:%M:%S %z"]
)
def test_random_moments_in_random_zones_sort_as_python_sorts_them(order, pattern):
    rng = random.Random(0)
    start = datetime(2025, 12, 28, tzinfo=UTC)
    moments = sorted(start + timedelta(seconds=second) for second in rng.sample(range(10**6), 200))
    local = [moment.astimezone(timezone(timedelta(minutes=30 * rng.randint(-20, 20)))) for moment in moments]
    assert order([moment.strftime(pattern) for moment in local]) == list(range(200))


def test_a_date_whose_year_could_be_at_either_end_needs_a_pattern(order):
    times = ["25-12-31", "26-01-15"]
    with pytest.raises(RecwardenError, match=r"'26-01-15'.*--time-format"):
        order(times)
    assert order(times, time_format="%y-%m-%d") == [0, 1]


@pytest.mark.parametrize("odd", ["NaN", "inf", "1,700", "2026-02-30", "12:30", "2026-01-01 10:00 Mars/Olympus"])
@pytest.mark.parametrize("sound", ["5", "1700000000", "2026-01-01"])
def test_what_is_not_a_time_is_a_bad_row(order, sound, odd):
    with pytest.raises(RecwardenError, match=r"unreadable time \(line 2\)"):
        order([sound, sound, odd])


def test_one_file_settles_the_date_order_for_all(write):
    unclear = write("user,item,date\nu,b,01/02/2026\nu,a,02/01/2026\n", "a.csv")
    log = read_log([unclear, write("user,item,date\nu,c,13/02/2026\n", "b.csv")])
    assert log.to_dict() == {"u": ["a", "b", "c"]}
    assert "Dates were read day-first." in log.notes
