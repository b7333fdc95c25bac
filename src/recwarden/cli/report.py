"""`recwarden report`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from recwarden.cli._price_options import price_options


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@price_options
def command(folder: Path, **prices: Any) -> None:
    """Rebuild an audit's report, and print its verdict.

    It reads DIR/results.json, writes DIR/report.html and makes no call. The options re-price this report only:
    results.json keeps what the audit was given.
    """
    from recwarden.auditing.advice import whole_verdict
    from recwarden.auditing.report import write_report
    from recwarden.auditing.results import read_results

    results = replace(read_results(folder), **{name: value for name, value in prices.items() if value is not None})
    path = write_report(results, folder)
    click.echo(f"{whole_verdict(results)}\nReport: {path}")
