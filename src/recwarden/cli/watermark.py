"""`recwarden watermark`."""

from pathlib import Path
from typing import Any

import click

from recwarden.cli._log_options import log_options
from recwarden.cli._target_options import target_options

FOUND = 3
_MARKED_REFERENCE = -5


@click.group("watermark")
def command() -> None:
    """Make a key for the guard's watermark, or look for it in a suspect model."""


@command.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def key(file: Path) -> None:
    """Write a new secret key to FILE."""
    from recwarden.defences.keys import Key

    Key.create(file)
    click.echo(f"Wrote {file}. Keep it secret, and keep it for as long as a copy might turn up.")


@command.command()
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@target_options(required=True)
@click.option("--suspect", required=True, metavar="SPEC", help="The model to probe, given as --target is.")
@click.option("--key-file", required=True, type=click.Path(dir_okay=False, path_type=Path), metavar="FILE")
@click.option("--probes", type=int, default=100, show_default=True, help="Calls to the suspect.")
@click.option("--k", type=click.IntRange(1), default=100, show_default=True, help="The length of list to ask for.")
@click.option(
    "--level",
    type=click.FloatRange(0, 0.5, min_open=True),
    default=1e-6,
    show_default=True,
    help="The share of innocent models that may be accused.",
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Chooses the probes.")
@log_options
def verify(logs: tuple[str, ...], target: str, level: float, log_options: dict[str, Any], **options: Any) -> None:
    """Test whether a suspect model was trained on your watermarked lists.

    --target is your model without the watermark. Exits with 3 if the watermark is found.
    """
    from recwarden.auditing.watermark import verify_watermark
    from recwarden.data.reading import read_log

    finding = verify_watermark(read_log(logs, **log_options), target=target, **options)
    click.echo(
        f"z = {finding.z:.1f}, p = {max(finding.p_value, 1e-300):.2g}, from {finding.items:,} items ranked differently."
    )
    if finding.p_value <= level:
        click.echo("The watermark is there: the suspect has learned from lists that were served with this key.")
        raise SystemExit(FOUND)
    if finding.z < _MARKED_REFERENCE:
        raise click.ClickException("--target itself carries the watermark: give the model without it")
    click.echo("The watermark was not found. That does not prove that the suspect is no copy.")
