"""Result rows gathered into a table, with the published figure beside each of ours, as Markdown and LaTeX."""

import csv
import re
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from recwarden.errors import RecwardenError
from recwarden.progress import say
from recwarden.studies.cells import Row, Value
from recwarden.studies.study import SEED, View

Place = tuple[Value, ...]
"""A label on each of a table's row axes, or on each of its column axes."""
Published = list[dict[str, str]]

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "λ": r"$\lambda$",
    "[": "{[}",
    "*": "{*}",
} | {sign: f"\\{sign}" for sign in "&%$#_{}"}


@dataclass(frozen=True)
class Entry:
    measured: list[float]
    """One figure for each seed."""
    published: float | None

    @property
    def mean(self) -> float:
        return statistics.fmean(self.measured)

    @property
    def spread(self) -> float:
        return statistics.stdev(self.measured) if len(self.measured) > 1 else 0.0

    def __str__(self) -> str:
        spread = f" ± {_figure(self.spread)}" if len(self.measured) > 1 else ""
        return _figure(self.mean) + spread + ("" if self.published is None else f" ({_figure(self.published)})")


@dataclass(frozen=True)
class Pivot:
    view: View
    rows: list[Place]
    columns: list[Place]
    entries: dict[tuple[str, Place, Place], Entry]
    """By value, row and column. What was not measured is absent."""

    @property
    def caption(self) -> str:
        entries = self.entries.values()
        notes = [self.view.caption]
        if any(len(entry.measured) > 1 for entry in entries):
            notes.append("Mean ± standard deviation over seeds.")
        if any(entry.published is not None for entry in entries):
            notes.append("Published figures are in brackets.")
        return " ".join(notes).strip()

    def lines(self) -> list[list[str]]:
        """The header and the body. Several values go along the top if nothing else does, and else down the side."""
        view = self.view
        if not view.columns:
            body = [[*map(str, row), *(self._text(value, row, ()) for value in view.values)] for row in self.rows]
            return [[*view.rows, *view.values], *body]
        named = len(view.values) > 1
        header = [*view.rows, *[""] * named, *map(name_of, self.columns)]
        body = [
            [*map(str, row), *[value] * named, *(self._text(value, row, top) for top in self.columns)]
            for row in self.rows
            for value in view.values
        ]
        return [header, *body]

    def _text(self, value: str, row: Place, column: Place) -> str:
        return str(self.entries.get((value, row, column), "n/a"))


def name_of(place: Place) -> str:
    return " / ".join(map(str, place))


def read_published(view: View, folder: Path) -> Published:
    """A CSV file with a column for each of the table's axes that it varies, and one for each value."""
    if view.published is None:
        return []
    path = folder / view.published
    try:
        lines = list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines(), restval="", restkey=""))
        figures = [float(line[value]) for line in lines for value in view.values if line.get(value)]
    except (OSError, ValueError) as error:
        raise RecwardenError(f"cannot read the published figures in {path}: {error}") from None
    if not figures:
        raise RecwardenError(f"{path} needs commas between its columns, and a column called {view.values[0]}")
    if missing := {*view.rows, *view.columns} - lines[0].keys():
        raise RecwardenError(f"{path} needs a column called {min(missing)}")
    return lines


def pivot(view: View, rows: Sequence[Row], published: Published) -> Pivot:
    groups: dict[tuple[Place, Place], list[Row]] = defaultdict(list)
    for row in rows:
        if view.where.items() <= row.items():
            groups[tuple(row[axis] for axis in view.rows), tuple(row[axis] for axis in view.columns)].append(row)
    entries = {}
    for place, group in groups.items():
        if len({row.get(SEED) for row in group}) < len(group):
            raise RecwardenError(f"{view.name} would average over rows that differ in more than their seed")
        matches = [line for line in published if _describes(line, group[0], view)]
        for value in view.values:
            if measured := [figure for row in group if isinstance(figure := row.get(value), int | float)]:
                theirs = next((float(line[value]) for line in matches if line.get(value)), None)
                entries[value, *place] = Entry(list(measured), theirs)
    for value in view.values:
        if groups and not any(value in row for row in rows):
            say(f"Note: {view.name} asks for {value!r}, which no row has.")
    sides, tops = (list(dict.fromkeys(place[side] for place in groups)) for side in (0, 1))
    return Pivot(view, sides, tops, entries)


def _describes(line: dict[str, str], row: Row, view: View) -> bool:
    def same(text: str, label: Value) -> bool:
        try:
            return float(text) == label or text == label
        except ValueError:
            return text.strip().casefold() == str(label).casefold()

    return all(same(line[axis], row[axis]) for axis in (*view.rows, *view.columns, *view.where) if axis in line)


def markdown(table: Pivot) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*\[\]<>|&#~]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(text.split()))

    header, *body = ([escape(text) for text in line] for line in table.lines())
    lines = [f"| {' | '.join(line)} |" for line in (header, ["---"] * len(header), *body)]
    return "\n".join([escape(table.caption), "", *lines, ""]).lstrip()


def latex(table: Pivot) -> str:
    """It needs the package booktabs."""

    def escape(text: str) -> str:
        return " ".join(text.split()).translate(str.maketrans(_LATEX))

    lines = table.lines()
    header, *body = (" & ".join(map(escape, line)) + r" \\" for line in lines)
    opening = [r"\begin{table}", r"\centering", rf"\caption{{{escape(table.caption)}}}"]
    tabular = [rf"\begin{{tabular}}{{{'l' * len(lines[0])}}}", r"\toprule", header, r"\midrule", *body, r"\bottomrule"]
    return "\n".join([*opening, *tabular, r"\end{tabular}", r"\end{table}", ""])


def _figure(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3f}"
