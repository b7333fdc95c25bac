"""A study file, and the jobs that its grid stands for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain, product
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from recwarden.errors import RecwardenError, one_line_errors
from recwarden.files import read_toml
from recwarden.plugins import anchored
from recwarden.settings import Settings, merged
from recwarden.studies.cells import Row, cell_class, key_of

MAX_CELLS = 100_000
SEED = "seed"
Table = dict[str, Any]


class Override(Settings):
    """Settings for the cells whose labels are all in `where`."""

    where: Table
    settings: Table


class View(Settings):
    """A table of results, with axes of the grid down its side and along its top."""

    name: str = Field(pattern=r"^\w[\w-]*$")
    caption: str = ""
    where: Table = Field(default_factory=dict)
    rows: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    values: tuple[str, ...] = Field(("agreement_at_10",), min_length=1)
    published: str | None = None
    plot: Literal["lines", "heatmap"] | None = None


class Study(Settings):
    cell: str = "extraction"
    settings: Table = Field(default_factory=dict)
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)
    """An axis is a dotted setting with its values, or any name with tables that hold a `name` and settings."""
    overrides: tuple[Override, ...] = ()
    tables: tuple[View, ...] = ()

    @model_validator(mode="after")
    def _axes_fit(self) -> Self:
        if math.prod(map(len, self.grid.values())) > MAX_CELLS:
            raise ValueError(f"the grid has more than {MAX_CELLS:,} cells")
        labels = {axis: [_label(axis, value) for value in values] for axis, values in self.grid.items()}
        for axis, values in labels.items():
            if len(set(values)) < len(values):
                raise ValueError(f"the axis {axis!r} has a value twice")
        wheres = [override.where for override in self.overrides] + [view.where for view in self.tables]
        for axis, value in (pair for where in wheres for pair in where.items()):
            if value not in labels.get(axis, ()):
                raise ValueError(f"`where` asks for {axis} = {value!r}, which is not in the grid")
        for view in self.tables:
            shown = {*view.rows, *view.columns, *view.where}
            if unknown := shown - labels.keys():
                raise ValueError(f"{view.name}: {min(unknown)!r} is not an axis of the grid")
            if hidden := {axis for axis in labels if len(labels[axis]) > 1} - shown - {SEED}:
                raise ValueError(f"{view.name} would average over {min(hidden)!r}: put it in rows, columns or where")
        return self


@dataclass(frozen=True)
class Job:
    labels: Row
    """The cell's place on each axis."""
    kind: str
    settings: Table
    """As JSON, with whole paths."""
    key: str

    def __str__(self) -> str:
        return ", ".join(f"{axis} {label}" for axis, label in self.labels.items()) or "the only cell"


def read_study(path: Path, *, reduced: bool = False) -> Study:
    document = read_toml(path)
    if (base := document.pop("extends", None)) is not None:
        if not isinstance(base, str) or Path(base).name != base:
            raise RecwardenError(f"{path}: `extends` names a file in the same folder")
        document = merged(read_toml(path.with_name(base)), document)
    smaller = document.pop("reduced", None)
    if reduced and not isinstance(smaller, dict):
        raise RecwardenError(f"{path} has no [reduced] table")
    with one_line_errors(str(path)):
        return Study.model_validate(merged(document, smaller) if reduced and smaller else document)


def plan(study: Study, folder: Path, only: Sequence[str] = ()) -> list[Job]:
    """A job for each point of the grid, the last axis varying fastest. Paths start from `folder`.

    Each `axis=label` of `only` narrows its axis to the labels so named.
    """
    axes = {axis: {f"{axis}={_label(axis, value)}": value for value in values} for axis, values in study.grid.items()}
    if unknown := set(only).difference(*axes.values()):
        raise RecwardenError(f"{min(unknown)} is not in the grid: choose from {', '.join(chain(*axes.values()))}")
    chosen = [[named[name] for name in named if name in only] or list(named.values()) for named in axes.values()]
    kind, jobs = anchored(study.cell, folder), []
    for values in product(*chosen):
        point = dict(zip(study.grid, values, strict=True))
        labels = {axis: _label(axis, value) for axis, value in point.items()}
        changes = [_change(axis, value) for axis, value in point.items()]
        changes += [override.settings for override in study.overrides if override.where.items() <= labels.items()]
        settings = anchored(reduce(merged, changes, study.settings), folder)
        with one_line_errors(f"the cell with {labels}" if labels else "settings"):
            cell = cell_class(kind).model_validate(settings, context={"folder": folder})
        jobs.append(Job(labels, kind, cell.model_dump(mode="json"), key_of([kind, cell.identity()])))
    return jobs


def _label(axis: str, value: object) -> Any:
    if isinstance(value, dict):
        if not isinstance(value.get("name"), str | int | float):
            raise ValueError(f"each table on the axis {axis!r} needs a name")
        return value["name"]
    return value if isinstance(value, str | int | float) else str(value)


def _change(axis: str, value: Any) -> Table:
    if isinstance(value, dict):
        return {name: inner for name, inner in value.items() if name != "name"}
    change: Table = reduce(lambda inner, name: {name: inner}, reversed(axis.split(".")), value)
    return change
