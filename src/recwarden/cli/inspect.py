"""`recwarden inspect`."""

import json
from dataclasses import asdict
from typing import Any

import click

from recwarden.cli._log_options import log_options


@click.command()
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print the same as one JSON object.")
@log_options
def command(logs: tuple[str, ...], as_json: bool, log_options: dict[str, Any]) -> None:
    """Show how a log is read, what it holds, and whether it can be audited.

    Several files, a folder or a quoted pattern are read as one log.
    """
    from recwarden.data.reading import read_log
    from recwarden.data.splits import MIN_EVENTS
    from recwarden.data.summary import RARE_EVENTS, summarise

    summary = summarise(read_log(logs, **log_options))
    if as_json:
        click.echo(json.dumps(asdict(summary), indent=1))
        return
    lengths, popularity = summary.lengths, summary.popularity
    rows = {
        "Events": f"{summary.events:,}",
        "Users": f"{summary.users:,}, of whom {summary.scored_users:,} have {MIN_EVENTS} events or more",
        "Items": f"{summary.items:,}, of which {popularity.rare_items:,} have under {RARE_EVENTS} events",
        "Histories": f"{lengths.shortest:,} to {lengths.longest:,} events; median {lengths.median:,g}, "
        f"mean {lengths.mean:,.1f}, 90th percentile {lengths.percentile_90:,}",
        "Popularity": f"the top tenth of items has {popularity.top_tenth_share:.0%} of events; "
        f"Gini {popularity.gini:.2f}",
    }
    verdict = "This log can be audited." if summary.auditable else f"This log cannot be audited: {summary.why_not}."
    click.echo("\n".join([*summary.notes, "", *(f"{name:<12}{text}" for name, text in rows.items()), "", verdict]))
