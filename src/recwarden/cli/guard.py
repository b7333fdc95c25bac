"""`recwarden guard`."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import click

from recwarden.cli._log_options import log_options
from recwarden.cli._settings import FOLDER, config_option, filter_seen_option, seed_option, typed
from recwarden.cli._target_options import target_options

DEFAULT_FOLDER = "guard"
_guard_option = click.option(
    "--guard", "folder", type=FOLDER, default=DEFAULT_FOLDER, show_default=True, metavar="DIR", help="The guard folder."
)


@click.group("guard")
def command() -> None:
    """Fit a guard, try it on recorded traffic, or run it in front of your API."""


@command.command()
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@target_options(required=True)
@click.option(
    "--out", type=FOLDER, default=DEFAULT_FOLDER, show_default=True, metavar="DIR", help="Name it again to resume."
)
@click.option(
    "--k", type=click.IntRange(1), metavar="N", help="The length of list that clients ask for.  [default: 100]"
)
@click.option("--rate", type=float, metavar="SHARE", help="The honest accounts that may be flagged.  [default: 0.01]")
@click.option("--horizon", type=int, metavar="N", help="An account's calls that the rate covers.  [default: 3000]")
@click.option("--trees", metavar="NAME", help="random-forest, xgboost or lightgbm.  [default: random-forest]")
@click.option("--detector", metavar="NAME", help="seinspect, quota or file.py:Class.  [default: seinspect]")
@click.option("--embeddings", metavar="PATH", help="Your model's item vectors: a model folder or an .npz file.")
@filter_seen_option
@seed_option
@log_options
def fit(logs: tuple[str, ...], out: Path, log_options: dict[str, Any], **options: Any) -> None:
    """Fit and calibrate a guard on LOG, and write a guard folder.

    It simulates honest users and attackers, and calls --target for each of their calls.
    """
    from recwarden.data.reading import read_log
    from recwarden.guard.folder import KEY, SETTINGS
    from recwarden.simulation.guarding import fit_guard

    fitted = fit_guard(read_log(logs, **log_options), out=out, **typed(options))
    click.echo(
        f"Calibrated to flag {100 * fitted.rate:g}% of honest accounts. It flagged {fitted.measured_rate:.2%} of "
        f"{fitted.test_accounts:,} simulated ones that it had not seen.\n"
        f"Settings: {out / SETTINGS}\nWatermark key: {out / KEY}. Keep a copy: without it no suspect can be verified."
    )


@command.command()
@click.argument("requests", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@_guard_option
@target_options(required=False)
@filter_seen_option
@click.option("--show-accounts", is_flag=True, help="Print accounts' names, and not their digests.")
@config_option
def replay(
    requests: Path, folder: Path, target: str | None, show_accounts: bool, config: Path | None, **opening: Any
) -> None:
    """Show who would have been flagged in recorded traffic, and why.

    REQUESTS has one JSON object on each line, with `account`, `history` and `items`, the list that was served. Without
    `items`, --target is asked for it.
    """
    import logging

    from recwarden.guard import drift
    from recwarden.guard.events import logger
    from recwarden.guard.replay import replay as run
    from recwarden.guard.settings import read_settings
    from recwarden.phrases import counted, printable

    settings = read_settings(folder, config, **({"accounts": {"public": True}} if show_accounts else {}))
    logger.addHandler(logging.NullHandler())
    with ExitStack() as stack:
        recommend = None
        if target:
            from recwarden.data.catalogue import Catalogue
            from recwarden.guard.core import fitted_for
            from recwarden.targets.spec import open_target

            catalogue = Catalogue(fitted_for(folder, settings).items)
            recommend = stack.enter_context(closing(open_target(target, catalogue, **opening))).recommend
        found = run(folder, settings, requests, recommend)
    flagged = len({flag.tag for flag in found.flags})
    accounts, calls = counted(found.accounts, "account"), counted(found.calls, "call")
    lines = [f"{flagged:,} of {accounts} would have been flagged, in {calls}."]
    lines += [f"  {flag.account}, at its call {flag.calls:,}: {flag.reason}." for flag in found.flags]
    lines += [f"Global alarm: {reason}." for reason in found.global_alarms]
    if found.drift[0] > drift.LIMIT:
        lines.append(f"This traffic has drifted, so the false-alarm rate may not hold: {found.drift[1]}.")
    click.echo(printable(lines))


@command.command()
@click.option("--upstream", required=True, metavar="URL", help="Your API's scheme, host and port.")
@_guard_option
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(0, 65535), default=8090, show_default=True, help="0 takes a free one.")
@click.option("--enforce/--observe", default=None, help="Whether to change and refuse anything.  [default: observe]")
@click.option("--account-header", metavar="NAME", help="Names the account.  [default: the client's address]")
@click.option("--admin-port", type=click.IntRange(0, 65535), metavar="PORT", help="[default: 8091]")
@click.option("--redis", metavar="URL", help="The store that workers and replicas share.  [default: $RECWARDEN_REDIS]")
@click.option("--workers", type=click.IntRange(1, 64), default=1, show_default=True, help="More than one needs Redis.")
@config_option
def serve(upstream: str, folder: Path, host: str, port: int, workers: int, config: Path | None, **options: Any) -> None:
    """Run the guard as a reverse proxy. Decisions are logged as JSON on standard error."""
    from recwarden.asgi import listen, run
    from recwarden.errors import RecwardenError
    from recwarden.guard.middleware import GuardMiddleware
    from recwarden.guard.proxy import Proxy
    from recwarden.guard.settings import read_settings
    from recwarden.guard.workers import UNSHARED, run_workers

    changes = typed(options)
    for option, (table, name) in {"account_header": ("accounts", "header"), "admin_port": ("admin", "port")}.items():
        if option in changes:
            changes[table] = {name: changes.pop(option)}
    settings = read_settings(folder, config, **changes)
    if workers > 1 and settings.redis is None:
        raise RecwardenError(UNSHARED)
    app = GuardMiddleware(Proxy(upstream, settings.limits.seconds), folder, config=config, **changes)
    listener, address = listen(host, port)
    with listener:
        click.echo(f"{'Enforcing' if settings.enforce else 'Observing'} on {address}")
        if not (run(app, listener) if workers == 1 else run_workers(app, listener, workers)):
            raise SystemExit(1)
