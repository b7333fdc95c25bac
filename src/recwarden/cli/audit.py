"""`recwarden audit`."""

from pathlib import Path
from typing import Any

import click

from recwarden.cli._log_options import log_options
from recwarden.cli._price_options import price_options
from recwarden.cli._settings import (
    FOLDER,
    config_option,
    device_option,
    filter_seen_option,
    read_config,
    seed_option,
    typed,
)
from recwarden.cli._target_options import target_options

TOO_EASY_TO_COPY = 3
INCOMPLETE = 4


def _share(ctx: click.Context, param: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 <= value <= 1:
        raise click.BadParameter(f"{value} is not from 0 to 1.")
    return value


@click.command()
@click.argument("logs", metavar="[LOG]...", nargs=-1)
@click.option("--out", required=True, type=FOLDER, metavar="DIR", help="The run folder. Name it again to resume.")
@click.option("--model", metavar="NAME", help="The stand-in to train: sasrec, narm or bert4rec.  [default: sasrec]")
@target_options(required=False)
@click.option(
    "--attack",
    "attacks",
    multiple=True,
    metavar="NAME",
    help="blend, few-shot, autoregressive, random, replay, splice or imitate.  [default: blend]",
)
@click.option("--calls", multiple=True, type=int, metavar="N", help="A budget.  [default: 1000, 5000, 20000, 100000]")
@click.option(
    "--leaked", multiple=True, type=float, metavar="SHARE", help="The share of users leaked.  [default: 0, 0.1]"
)
@click.option(
    "--defence",
    "defences",
    multiple=True,
    metavar="NAME",
    help="A remedy to price: guard, cap=N, quota=N, noise, watermark, seinspect, prada, block, throttle=N or decoy. "
    "Join several with +.",
)
@click.option("--k", type=int, metavar="N", help="The length of a list.  [default: 100]")
@filter_seen_option
@click.option("--twin", type=FOLDER, metavar="DIR", help="A model folder to use as the twin.")
@click.option("--no-twin", is_flag=True, help="Train no twin.")
@click.option("--reuse", type=FOLDER, metavar="DIR", help="Take the target and twin from an earlier run folder.")
@click.option(
    "--fail-above", type=float, callback=_share, metavar="X", help="Exit with 3 if a copy's Agreement@10 exceeds X."
)
@price_options
@seed_option
@device_option
@config_option
@log_options
def command(
    logs: tuple[str, ...],
    out: Path,
    config: Path | None,
    no_twin: bool,
    fail_above: float | None,
    log_options: dict[str, Any],
    **options: Any,
) -> None:
    """Measure how well a recommender can be copied, and for how many calls.

    Without --target it trains a stand-in on LOG. Without LOG it runs a demo on generated data. --attack, --calls,
    --leaked and --defence can be repeated. If the target stops answering, it reports on what it has and exits with 4.
    """
    from recwarden.auditing.advice import whole_verdict
    from recwarden.auditing.pipeline import audit
    from recwarden.data.reading import read_log

    if no_twin and options["twin"]:
        raise click.UsageError("--twin and --no-twin contradict each other.")
    settings: dict[str, Any] = read_config(config) | typed(options) | ({"twin": False} if no_twin else {})
    reading = settings.pop("log", {}) | log_options
    results = audit(read_log(logs, **reading) if logs else None, out=out, **settings)
    click.echo(f"{whole_verdict(results)}\nReport: {out / 'report.html'}")
    if fail_above is not None and (best := results.best.agreement_at_10) > fail_above:
        click.echo(f"Failed: the best copy's Agreement@10, {best:.3f}, is above {fail_above:g}.", err=True)
        raise SystemExit(TOO_EASY_TO_COPY)
    if results.stopped_early:
        raise SystemExit(INCOMPLETE)
