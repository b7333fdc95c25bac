"""Where everything goes in the chart of agreement against calls: one panel for each leaked share.

Across, positions are percentages of the plot's width; down, they are pixels. The plot therefore stretches to any
screen while its text keeps its size, and labels that are apart here are apart everywhere.
"""

import math
from dataclasses import dataclass
from itertools import groupby

from recwarden.auditing.results import Likeness, Results, Run
from recwarden.auditing.verdict import curves

HEIGHT = 280
_LABEL_HEIGHT = 30
_INSET = 5  # Percent of the width kept clear on each side, so that no marker sits on the plot's edge.
_MOST_TICKS = 5


@dataclass(frozen=True)
class Height:
    """An Agreement@10 and its interval, in pixels from the top."""

    y: float
    top: float
    bottom: float


@dataclass(frozen=True)
class Point:
    x: float
    height: Height
    run: Run


@dataclass(frozen=True)
class Series:
    name: str
    style: int
    """The same for an attack in every panel."""
    points: list[Point]


@dataclass(frozen=True)
class Reference:
    name: str
    agreement: float
    height: Height
    label_y: float


@dataclass(frozen=True)
class Panel:
    leaked: float
    series: list[Series]
    references: list[Reference]


@dataclass(frozen=True)
class Chart:
    height: int
    ticks: list[tuple[float, str]]
    legend: list[str]
    """The attacks' names, by style."""
    panels: list[Panel]


def lay_out(results: Results) -> Chart:
    """Every panel has the same axes. A copy made with no calls has no place on them, and is left to the table."""
    powers = [math.log10(run.calls) for run in results.undefended if run.calls > 0] or [0]
    # Rounded, so that a few retries past 100,000 calls do not add an empty decade.
    first = math.floor(round(min(powers), 1))
    last = max(math.ceil(round(max(powers), 1)), first + 1)

    def across(power: float) -> float:
        return round(_INSET + (100 - 2 * _INSET) * (power - first) / (last - first), 2)

    all_curves = curves(results)
    legend = list(dict.fromkeys(curve.attack for curve in all_curves))
    panels = []
    for leaked, group in groupby(all_curves, key=lambda curve: curve.leaked):
        series = []
        for curve in group:
            points = [Point(across(math.log10(run.calls)), _height(run), run) for run in curve.runs if run.calls > 0]
            series.append(Series(curve.attack, legend.index(curve.attack), points))
        panels.append(Panel(leaked, series, _references(results, leaked)))
    step = math.ceil((last - first + 1) / _MOST_TICKS)
    return Chart(HEIGHT, [(across(power), _tick(power)) for power in range(first, last + 1, step)], legend, panels)


def _tick(power: int) -> str:
    """
    >>> [_tick(power) for power in (0, 2, 3, 5, 7)]
    ['1', '100', '1k', '100k', '10M']
    """
    thousands = min(power // 3, 2)
    return f"{10 ** (power - 3 * thousands):,}{('', 'k', 'M')[thousands]}"


def _height(model: Likeness) -> Height:
    low, high = model.agreement_at_10_interval
    return Height(*(round(HEIGHT * (1 - share), 1) for share in (model.agreement_at_10, high, low)))


def _references(results: Results, leaked: float) -> list[Reference]:
    no_call_copy = next((copy for copy in results.no_call_copies if copy.leaked == leaked), None)
    named = [("Twin", results.twin), ("No-call copy", no_call_copy), ("Floor", results.floor)]
    models = sorted(((name, model) for name, model in named if model), key=lambda pair: -pair[1].agreement_at_10)
    labels = _spread([_height(model).y for _, model in models])
    return [
        Reference(name, model.agreement_at_10, _height(model), label_y)
        for (name, model), label_y in zip(models, labels, strict=True)
    ]


def _spread(wanted: list[float]) -> list[float]:
    """Move labels, given from the top down, until they clear each other and the plot's foot.

    >>> _spread([100, 105, 200]), _spread([270, 275, 280])
    ([100, 130, 200], [220, 250, 280])
    """
    placed: list[float] = []
    for y in wanted:
        placed.append(max(y, placed[-1] + _LABEL_HEIGHT) if placed else y)
    return [min(y, HEIGHT - _LABEL_HEIGHT * (len(placed) - 1 - i)) for i, y in enumerate(placed)]
