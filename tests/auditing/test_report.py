from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recwarden.auditing.report import write_report
from recwarden.auditing.report.chart import HEIGHT, lay_out

from .made_up import crowded, curve, cut_short, likeness, no_call_copy, typical


@pytest.fixture
def page(tmp_path):
    return lambda results: write_report(results, tmp_path).read_text(encoding="utf-8")


def test_the_report_is_one_file_that_refers_to_no_other(tmp_path, page):
    text = page(typical())
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]
    assert "default-src 'none'" in text
    assert [mark for mark in ("<script", "src=", "href=", "url(", "@import", "://") if mark in text] == []


def test_the_verdict_comes_first_and_the_limits_last(page):
    text = page(typical())
    parts = ["about 17,000 calls", "lower bound", "against calls", "How well", "side by side", "Method and limits"]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)


def test_samples_show_titles_and_count_shared_items(page):
    text = page(typical())
    assert "The First Film (1999)" in text
    assert "8 of 10 shared" in text


def test_only_generated_data_is_labelled(page):
    assert "Generated data" in page(crowded())
    assert "Generated data" not in page(typical())


def test_a_missing_twin_is_not_mentioned(page):
    assert "twin" not in page(typical(twin=None)).split("<body>")[1].lower()


def test_agreement_over_short_lists_is_named_for_their_length(page):
    text = page(cut_short())
    assert "Agreement@5 is the share of the target's top 5" in text
    assert ">Agreement@10" not in text


def test_a_run_that_missed_its_budget_shows_both_figures(page):
    text = page(typical(runs=[replace(curve({730: 0.2})[0], budget=5000)]))
    assert "730 calls" in text
    assert "budget 5,000" in text


def test_points_sit_on_a_log_axis_at_their_agreement():
    chart = lay_out(typical(runs=curve({1000: 0.25, 10_000: 0.5, 100_000: 1.0})))
    points = chart.panels[0].series[0].points
    assert chart.ticks == [(5, "1k"), (50, "10k"), (95, "100k")]
    assert [(point.x, point.height.y / HEIGHT) for point in points] == [(5, 0.75), (50, 0.5), (95, 0)]


def test_the_no_call_copy_is_drawn_only_beside_its_own_leak():
    assert [[line.name for line in panel.references] for panel in lay_out(typical()).panels] == [
        ["Twin", "Floor"],
        ["Twin", "No-call copy", "Floor"],
    ]


shares = st.floats(0, 1)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.dictionaries(st.integers(0, 10**8), shares, min_size=1, max_size=5), shares, shares, shares)
def test_points_stay_in_the_plot_and_labels_stay_apart(points, floor, twin, no_call):
    references = {"floor": likeness(floor), "twin": likeness(twin), "no_call_copies": [no_call_copy(no_call)]}
    (panel,) = lay_out(typical(runs=curve(points, leaked=0.1), **references)).panels
    assert all(0 <= point.x <= 100 for point in panel.series[0].points)
    top, middle, bottom = (line.label_y for line in panel.references)
    assert 0 <= top < middle - 26 < bottom - 52 <= HEIGHT - 52
