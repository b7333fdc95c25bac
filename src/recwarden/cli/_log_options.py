"""The options that every command which reads a log shares."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click
from click.core import ParameterSource

# Keyed by the fields of `LogOptions`, which holds the defaults and the checks.
_OPTIONS: dict[str, dict[str, Any]] = {
    "format": {
        "type": click.Choice(["csv", "seq", "jsonl", "parquet"]),
        "help": "The log's format, if its suffix does not tell.",
    },
    "encoding": {"metavar": "NAME", "help": "Text encoding of the log and the titles.  [default: utf-8]"},
    "separator": {"metavar": "TEXT", "help": "What separates the columns, such as ';', '::' or tab."},
    "header": {"help": "Whether the columns have names."},
    "user_column": {"metavar": "COLUMN", "help": "The user or session: a name, or a position from 1."},
    "item_column": {"metavar": "COLUMN", "help": "The item."},
    "time_column": {"metavar": "COLUMN", "help": "What orders a user's events."},
    "file_order": {"is_flag": True, "help": "Ignore times: the rows are oldest first."},
    "date_order": {"type": click.Choice(["day-first", "month-first"]), "help": "How to read 01/02/2026."},
    "time_format": {"metavar": "PATTERN", "help": "A strptime pattern, for times that are not recognised."},
    "anonymous": {
        "metavar": "ID",
        "multiple": True,
        "help": "A user id that stands for any unknown visitor. Repeatable.  [default: NA, NULL and the like]",
    },
    "max_bad_share": {
        "type": float,
        "metavar": "SHARE",
        "help": "Leave out bad rows up to this share, and refuse the log above it.  [default: 0.01]",
    },
    "core": {"type": int, "metavar": "K", "help": "Keep only users and items with K events or more."},
    "max_items": {"type": int, "metavar": "N", "help": "Keep only the N items with the most events."},
    "titles": {"metavar": "FILE", "help": "A table of item ids and titles, for the report."},
}


def log_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add the reading options to a command. Those that the user gave reach `function` as the dict `log_options`."""

    @wraps(function)
    def gather(*args: Any, **kwargs: Any) -> Any:
        source = click.get_current_context().get_parameter_source
        values = {name: kwargs.pop(f"log_{name}") for name in _OPTIONS}
        given = {name: value for name, value in values.items() if source(f"log_{name}") != ParameterSource.DEFAULT}
        return function(*args, log_options=given, **kwargs)

    for name, settings in reversed(_OPTIONS.items()):
        flag = "--header/--no-header" if name == "header" else f"--{name.replace('_', '-')}"
        gather = click.option(flag, f"log_{name}", **settings)(gather)
    return gather
