"""The options that every command which opens a target shares."""

from collections.abc import Callable
from typing import Any

import click

trust_pickle_option = click.option(
    "--trust-pickle",
    is_flag=True,
    help="Load a model that can run any code: a RecBole or RecTools pickle, or a folder with its own network.",
)


def target_options(*, required: bool) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """The options that reach a command as `target` and `trust_pickle`."""
    target = click.option(
        "--target",
        required=required,
        metavar="SPEC",
        help="Your model: a model folder, file.py:function, or a TOML file for ONNX, HTTP, RecBole or RecTools.",
    )
    return lambda function: target(trust_pickle_option(function))
