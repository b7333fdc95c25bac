from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recwarden.auditing.verdict import verdict
from recwarden.errors import RecwardenError

from .made_up import curve, cut_short, hostile, likeness, no_call_copy, typical


def only_finding(points, **changes):
    (finding,) = verdict(typical(runs=curve(points), **changes)).findings
    return finding


def test_calls_to_the_twin_are_interpolated_on_a_log_scale():
    # 0.66 is halfway from 0.56 to 0.76, and 10,000 is the geometric mean of the calls.
    assert only_finding({100_000: 0.76, 1000: 0.56}).amount == "about 10,000 calls"


def test_the_headline_gives_the_cheapest_copy_and_what_it_assumes():
    # 5,000 * 4 ** (0.16 / 0.18) = 17,145
    assert verdict(typical()).headline == (
        "An outsider who holds 10% of users' histories can copy this recommender with about 17,000 calls."
    )


def test_a_single_point_above_the_twin_is_an_upper_limit():
    found = verdict(typical(runs=curve({5000: 0.7})))
    assert found.headline == "An outsider with no user data can copy this recommender with at most 5,000 calls."


def test_leaked_histories_that_suffice_need_no_calls():
    nothing_leaked, leaked = verdict(typical(no_call_copies=[no_call_copy(0.7)])).findings
    assert leaked.amount == "no calls"
    assert nothing_leaked.amount == "about 30,000 calls"


def test_a_curve_that_falls_back_counts_from_its_first_crossing_and_says_so():
    finding = only_finding({100: 0.56, 10_000: 0.76, 20_000: 0.6, 90_000: 0.9})
    assert finding.amount == "about 1,000 calls"
    assert "falls back to 60.0% at 20,000 calls" in finding.basis


@pytest.mark.parametrize(
    ("points", "basis"),
    [
        ({100: 0.2, 900: 0.4}, "best measured: 40.0% at 900 calls, and still rising"),
        ({100: 0.4, 900: 0.3}, "best measured: 40.0% at 100 calls"),
        ({900: 0.655}, "best measured: 65.5% at 900 calls, short by less than its margin of error"),
    ],
)
def test_a_level_that_was_not_reached_is_neither_extrapolated_nor_priced(points, basis):
    finding = only_finding(points, calls_per_day=10, price_per_1000_calls=1)
    assert (finding.amount, finding.basis) == ("not reached in 900 calls", basis)
    assert finding.time is finding.cost is None


def test_a_weak_result_does_not_read_as_safe():
    found = verdict(typical(runs=curve({1000: 0.04})))
    assert found.headline.startswith("Copying is not ruled out")
    assert "no proof of safety" in str(found)
    assert "mismatched item ids" in str(found)


def test_an_audit_that_was_cut_short_says_so_first():
    assert str(verdict(cut_short())).startswith("The audit is incomplete")


@pytest.mark.parametrize("strong", [{1000: 0.5, 9000: 0.9}, {1000: 0.5}])
def test_the_strongest_attack_speaks_for_all(strong):
    runs = curve({100: 0.1}, attack="random") + curve(strong) + curve({50_000: 0.3}, attack="autoregressive")
    assert [finding.curve.attack for finding in verdict(typical(runs=runs)).findings] == ["blend"]


def test_the_verdict_is_of_the_undefended_target():
    runs = curve({1000: 0.7})
    defended = runs + curve({10: 0.9}, defence="noise")
    assert verdict(typical(runs=defended)) == verdict(typical(runs=runs))


@pytest.mark.parametrize("twin", [None, likeness(0.04), likeness(0.11)])
def test_stated_levels_stand_in_for_a_twin_that_is_missing_or_near_the_floor(twin):
    found = verdict(typical(twin=twin, runs=curve({100: 0.4, 10_000: 0.6, 1_000_000: 0.8})))
    assert [(str(finding.level), finding.amount) for finding in found.findings] == [
        ("50%", "about 1,000 calls"),
        ("70%", "about 100,000 calls"),
        ("90%", "not reached in 1,000,000 calls"),
    ]
    assert "50% of this recommender's top 10 with about 1,000 calls, and 70% with about 100,000" in found.headline
    assert "twin" not in found.summary


def test_a_twin_too_strict_to_reach_does_not_hide_a_good_copy():
    assert "90% with at most 1,000 calls" in verdict(typical(twin=likeness(0.99), runs=curve({1000: 0.95}))).headline


@pytest.mark.parametrize(
    ("rate", "price", "time", "cost"),
    [
        (2000, 0.5, "2.5 days", "2.50 EUR"),
        (5000, 0, "1 day", "0.00 EUR"),
        (10**6, 0.0001, "under a day", "under 0.01 EUR"),
        (None, None, None, None),
    ],
)
def test_calls_become_days_and_money(rate, price, time, cost):
    finding = only_finding({5000: 0.7}, calls_per_day=rate, price_per_1000_calls=price, currency="EUR")
    assert (finding.time, finding.cost) == (time, cost)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"data": replace(typical().data, generated=True)}, "data is generated"),
        ({"target": replace(typical().target, trained_here=True)}, "stand-in"),
        ({"target": replace(typical().target, ndcg_at_10=0.01)}, "no better than a fixed list"),
        ({"floor": likeness(0.6)}, "nearly constant"),
        ({"stopped_early": True}, "risk may be understated"),
        ({"notes": ["12 answers held unknown items."]}, "12 answers held unknown items."),
    ],
)
def test_what_weakens_the_figures_is_noted(changes, words):
    assert words in str(verdict(typical(**changes)))
    assert words not in str(verdict(typical()))


@pytest.mark.parametrize("twin", [None, likeness(0.66)])
def test_short_lists_are_never_called_a_top_10(twin):
    text = str(verdict(typical(k=5, twin=twin)))
    assert "top 5" in text
    assert "top 10" not in text


def test_outside_text_cannot_drive_the_terminal():
    text = str(verdict(hostile("a\x1b[2J\r\nforged")))
    assert all(line.isprintable() and not line.startswith("forged") for line in text.split("\n"))


def test_results_without_a_copy_are_refused():
    with pytest.raises(RecwardenError, match="no copy"):
        verdict(typical(runs=[]))


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.dictionaries(st.integers(0, 10**8), st.floats(0, 1), min_size=1, max_size=6))
def test_the_calls_given_lie_between_the_measurements_around_the_first_crossing(points):
    finding = only_finding(points)
    enough = [calls for calls, agreement in points.items() if agreement >= 0.66]
    assert finding.reached == bool(enough)
    if enough:
        too_few = max((calls for calls in points if calls < min(enough)), default=min(enough) - 1)
        assert too_few < finding.calls <= min(enough)
