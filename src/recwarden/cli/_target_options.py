"""The options that every command which opens a target shares."""

from collections.abc import Callable
from typing import Any

import click

trust_pickle_option = click.option(
    "--trust-pickle",
    is_flag=True,
    help="Load a model that can run any code: a RecBole or RecTools pickle, or a folder with its own network.",
)


def target_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that reach `function` as `target: str | None` and `trust_pickle: bool`."""
    target = click.option(
        "--target",
        metavar="SPEC",
        help="Your model: a model folder, file.py:function, or a TOML file for ONNX, HTTP, RecBole or RecTools.",
    )
    return target(trust_pickle_option(function))
