"""`recwarden train`."""

from pathlib import Path
from typing import Any

import click

from recwarden.cli._log_options import log_options
from recwarden.cli._settings import (
    FOLDER,
    config_option,
    device_option,
    filter_seen_option,
    read_config,
    seed_option,
    typed,
)

_USERS, _SCORES = 50_000, 5_000_000_000
"""The most that the closing figures take."""


@click.command()
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@click.option("--out", required=True, type=FOLDER, metavar="DIR", help="A new or empty folder.")
@click.option("--model", metavar="NAME", help="sasrec, narm or bert4rec.  [default: sasrec]")
@click.option("--epochs", type=int, metavar="N", help="The most passes over the log.  [default: by its size]")
@click.option("--holdout", type=float, metavar="SHARE", help="Keep this share of users out of training.  [default: 0]")
@filter_seen_option
@seed_option
@device_option
@config_option
@log_options
def command(logs: tuple[str, ...], out: Path, config: Path | None, log_options: dict[str, Any], **options: Any) -> None:
    """Train a recommender on LOG, and write a model folder.

    It takes an audit's config file, and uses its model, seed, device, filter_seen, [training] and [log].
    """
    from recwarden.auditing.config import AuditConfig
    from recwarden.auditing.evaluation import evaluation_cases
    from recwarden.auditing.metrics import quality
    from recwarden.data.reading import read_log
    from recwarden.errors import one_line_errors
    from recwarden.models.fitting import train
    from recwarden.models.quality import judge

    settings = read_config(config)
    reading = settings.pop("log", {}) | log_options
    settings.pop("target", None)
    with one_line_errors(str(config)):
        shared = AuditConfig(**settings).model_dump(include={"model", "seed", "device", "filter_seen"})
    log = read_log(logs, **reading)
    model = train(log, out=out, **shared | settings.get("training", {}) | typed(options))
    cases = evaluation_cases(log, leaked=0, users=min(_USERS, _SCORES // len(log.catalogue) + 1), seed=0)
    found = quality(judge(model, cases), cases)
    click.echo(
        f"On the last items of {len(cases):,} users: "
        f"NDCG@10 {found.ndcg_at_10:.3f}, recall@10 {found.recall_at_10:.3f}; "
        f"against 100 sampled negatives {found.sampled_ndcg_at_10:.3f} and {found.sampled_recall_at_10:.3f}.\n"
        f"Model: {out}"
    )
