"""A table as a picture: a panel for each of its values."""

import io

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from recwarden.studies.tables import Pivot, name_of


def plot(table: Pivot, suffix: str) -> bytes:
    values = table.view.values
    # Labels are the user's text, and a dollar sign in one is no formula.
    with matplotlib.rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}):
        figure = Figure(figsize=(4.6 * len(values), 3.6), layout="constrained")
        for axes, value in zip(figure.subplots(1, len(values), squeeze=False)[0], values, strict=True):
            (_lines if table.view.plot == "lines" else _heatmap)(axes, table, value)
            axes.set_xticks(range(len(table.columns)), [name_of(column) for column in table.columns])
            axes.set(xlabel=name_of(table.view.columns), title=value)
        picture = io.BytesIO()
        figure.savefig(picture, format=suffix, dpi=120)
    return picture.getvalue()


def _lines(axes: Axes, table: Pivot, value: str) -> None:
    for row in table.rows:
        found = {x: entry for x, top in enumerate(table.columns) if (entry := table.entries.get((value, row, top)))}
        means, spreads = [entry.mean for entry in found.values()], [entry.spread for entry in found.values()]
        ours = axes.errorbar(list(found), means, spreads, marker="o", label=name_of(row))
        if theirs := {x: entry.published for x, entry in found.items() if entry.published is not None}:
            label = f"{name_of(row)} published".strip()
            axes.plot(list(theirs), list(theirs.values()), "x:", color=ours.lines[0].get_color(), label=label)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(title=name_of(table.view.rows), frameon=False)


def _heatmap(axes: Axes, table: Pivot, value: str) -> None:
    means = np.full((len(table.rows), len(table.columns)), np.nan)
    for y, x in np.ndindex(means.shape):
        if entry := table.entries.get((value, table.rows[y], table.columns[x])):
            means[y, x] = entry.mean
            axes.text(x, y, str(entry).replace(" (", "\n("), ha="center", va="center", size=8)
    axes.imshow(means, cmap="Blues", alpha=0.55, aspect="auto")
    axes.set_yticks(range(len(table.rows)), [name_of(row) for row in table.rows])
    axes.set_ylabel(name_of(table.view.rows))
