"""The options that turn calls into days and money."""

import math
from collections.abc import Callable

import click


def _finite(ctx: click.Context, param: click.Parameter, value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise click.BadParameter(f"{value} is not a finite number.")
    return value


_OPTIONS = [
    click.option(
        "--calls-per-day",
        type=click.FloatRange(min=0, min_open=True),
        callback=_finite,
        metavar="N",
        help="Your rate limit for one account, to give the verdict in days.",
    ),
    click.option(
        "--price-per-1000-calls",
        type=click.FloatRange(min=0),
        callback=_finite,
        metavar="PRICE",
        help="What a client pays, to give the verdict in money.",
    ),
    click.option("--currency", metavar="CODE", help="The price's currency, such as EUR. USD if never given."),
]


def price_options(command: Callable[..., None]) -> Callable[..., None]:
    """Pass `command` the keywords `calls_per_day`, `price_per_1000_calls` and `currency`, each None unless given."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
