"""`recwarden sweep`."""

from pathlib import Path
from typing import Any

import click

from recwarden.cli._settings import FOLDER


@click.command()
@click.argument("study", metavar="STUDY.toml", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--out", required=True, type=FOLDER, metavar="DIR", help="For the results. Name it again to resume.")
@click.option("--reduced", is_flag=True, help="Run the smaller version in the study's [reduced] table.")
@click.option("--only", multiple=True, metavar="AXIS=LABEL", help="Run this part of the grid. Repeatable.")
@click.option("--store", type=FOLDER, metavar="DIR", help="Share targets, transcripts and cells with other studies.")
@click.option("--workers", type=click.IntRange(min=1), metavar="N", help="Cells at a time.  [default: one a core]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler, such as tcp://127.0.0.1:8786.")
def command(study: Path, out: Path, **options: Any) -> None:
    """Run a grid of experiments, and write its rows, tables and plots.

    A cell that fails does not stop the others. The command then exits with 1, and tries that cell again next time.
    """
    from recwarden.studies.sweeping import sweep
    from recwarden.studies.tables import markdown

    result = sweep(study, out=out, **options)
    if result.rows:
        click.echo("\n".join([*map(markdown, result.tables), f"Rows: {result.folder / 'rows.csv'}"]))
    if result.failures:
        raise click.ClickException("\n  ".join([f"{len(result.failures):,} of the cells failed:", *result.failures]))
