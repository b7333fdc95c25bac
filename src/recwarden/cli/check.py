"""`recwarden check`."""

from contextlib import closing
from typing import Any

import click

from recwarden.cli._log_options import log_options
from recwarden.cli._target_options import target_options


@click.command("check")
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@target_options(required=True)
@click.option("--k", type=click.IntRange(1), default=100, show_default=True, help="The length of list to ask for.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Chooses the histories to send.")
@log_options
def command(
    logs: tuple[str, ...], target: str, trust_pickle: bool, k: int, seed: int, log_options: dict[str, Any]
) -> None:
    """Look for wiring faults in a target.

    Sends a few hundred short runs of real events from LOG, and exits with status 1 if it finds a fault.
    """
    from recwarden.data.reading import read_log
    from recwarden.data.splits import restrict
    from recwarden.progress import say
    from recwarden.targets.checking import MOST_CALLS, check
    from recwarden.targets.oracle import Oracle
    from recwarden.targets.spec import open_target
    from recwarden.targets.transcript import Transcript

    log = read_log(list(logs), **log_options)
    with closing(open_target(target, log.catalogue, trust_pickle=trust_pickle)) as opened:
        log = restrict(log, opened.catalogue)
        for note in log.notes:
            say(note)
        opened.announce(MOST_CALLS)
        with closing(Transcript()) as transcript:
            oracle = Oracle(opened, transcript, k=min(k, len(opened.catalogue)))
            findings = check(oracle, log, seed=seed, exposes_scores=lambda: opened.exposes_scores)
    click.echo(f"Checked {opened.description} with {oracle.calls} calls.")
    for finding in findings.findings:
        click.echo(f"  {finding.subject:<18}{finding.outcome:<14}{finding.detail}")
    for remark in opened.remarks():
        click.echo(remark)
    if findings.faults:
        raise click.ClickException(f"found {', '.join(fault.subject for fault in findings.faults)}")
    click.echo("No fault found." if findings.conclusive else "No fault found, but the check is inconclusive.")
