"""Training a recommender on a log."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from recwarden.data.catalogue import Catalogue
from recwarden.data.histories import Histories
from recwarden.data.log import Log
from recwarden.data.reading import read_log
from recwarden.data.splits import MIN_EVENTS, Cases, Split, check_size, hold_out, is_dense, window
from recwarden.errors import RecwardenError, one_line_errors
from recwarden.files import digest
from recwarden.models.architectures import architecture, build
from recwarden.models.listwise import ListwiseLoss
from recwarden.models.network import Shape
from recwarden.models.quality import judge, ndcg, ranks_in
from recwarden.models.recommender import Recommender
from recwarden.models.training import Schedule, fit
from recwarden.plugins import by_content
from recwarden.seeds import stream
from recwarden.settings import Settings

_VALIDATION_USERS = 3000
_MIN_LEAKED_EVENTS = 50
_USUAL_EVENTS = 1_000_000


class Recipe(Settings):
    """How a model is trained on a log. What is left as None follows from the log."""

    width: PositiveInt | None = Field(None, le=4096)
    layers: PositiveInt = Field(2, le=64)
    heads: PositiveInt = 2
    max_length: int | None = Field(None, ge=2, le=4096)
    dropout: float | None = Field(None, ge=0, lt=1)
    mask_share: float | None = Field(None, gt=0, le=1)
    epochs: PositiveInt | None = None
    learning_rate: PositiveFloat | None = None
    weight_decay: NonNegativeFloat | None = None
    batch_tokens: PositiveInt | None = None
    holdout: float = Field(0.0, ge=0, lt=1)
    """The share of whole users to keep out of training."""


def train_on_log(log: Log, model: str, recipe: Recipe, seed: int, device: str, label: str) -> Recommender:
    """Train on all but each history's last two events, and stop early on the second last."""
    split = Split.leave_one_out(hold_out(log.histories, recipe.holdout)[0])
    if not len(split.validation) or split.training.lengths.max() < 2:
        raise RecwardenError("too little to train on: no history has four events or more")
    trained = fit_recommender(
        split.training, split.validation, log.catalogue, model, recipe, seed=seed, device=device, label=label
    )
    trained.about["provenance"] = provenance(log, model, recipe, seed)
    return trained


def can_train_on_leaked(leaked: Histories) -> bool:
    return len(leaked.items) >= _MIN_LEAKED_EVENTS and bool((leaked.lengths >= MIN_EVENTS).any())


def train_on_leaked(
    leaked: Histories, catalogue: Catalogue, recipe: Recipe, seed: int, device: str, label: str
) -> Recommender:
    """A SASRec of the leaked histories alone."""
    if not can_train_on_leaked(leaked):
        raise RecwardenError(f"{label}: too few events have leaked to train on")
    scored = leaked.lengths >= MIN_EVENTS
    training, validation = leaked.drop_last(scored), Cases.last_of(leaked.take(scored))
    return fit_recommender(training, validation, catalogue, "sasrec", recipe, seed=seed, device=device, label=label)


def provenance(log: Log, model: str, recipe: Recipe, seed: int) -> str:
    """Equal for two models that were asked to train in the same way."""
    return digest([log.fingerprint, by_content(model), recipe.model_dump(exclude_defaults=True), seed])


def fit_recommender(
    histories: Histories,
    validation: Cases,
    catalogue: Catalogue,
    model: str,
    recipe: Recipe,
    *,
    seed: int,
    device: str,
    label: str,
) -> Recommender:
    settings = _defaults(histories, model) | recipe.model_dump(exclude_none=True)
    with one_line_errors("training"):
        shape = Shape(items=len(catalogue), **{name: settings[name] for name in settings.keys() & Shape.model_fields})
    rng = stream(seed, "training")
    network = build(model, shape, rng, device)
    network.log_sharpness.requires_grad_(False)
    recommender = Recommender(model, network, catalogue)
    validation = validation.sample(_VALIDATION_USERS, rng)
    counts = np.bincount(histories.items, minlength=len(catalogue))
    network.start_from_popularity(counts)

    def validate() -> float:
        verdicts = judge(recommender, validation)
        assert verdicts.sampled_ranks is not None
        # The full ranking alone is too noisy on a large catalogue, and the sampled one too easy on a small one.
        return ndcg(ranks_in(verdicts.lists, validation.truths)) + ndcg(verdicts.sampled_ranks)

    fit(
        network,
        lambda: network.next_item_batches(histories, settings["batch_tokens"], rng),
        ListwiseLoss(counts, rng),
        Schedule(**{name: settings[name] for name in ("epochs", "learning_rate", "weight_decay")}),
        validate,
        label,
    )
    network.log_sharpness.requires_grad_(True)
    recommender.about = {"seed": seed, "recipe": settings}
    return recommender


def _defaults(histories: Histories, model: str) -> dict[str, Any]:
    dense, kind = is_dense(histories), architecture(model)
    defaults = {
        "width": 64,
        "max_length": window(histories),
        "dropout": 0.1 if dense else 0.5,
        "mask_share": 0.2 if dense else 0.6,
        "epochs": round(8 * kind.epochs_needed),
        "learning_rate": 0.005,
        "weight_decay": 0.1 if dense else 0.8,
        "batch_tokens": int(np.clip(len(histories.items) // 100, 256, 2048)),
        **(kind.on_dense_logs if dense else kind.on_sparse_logs),
    }
    # Each pass over a larger log teaches more.
    fewer = min(_USUAL_EVENTS / len(histories.items), 1) ** 0.5
    return defaults | {"epochs": max(1, round(defaults["epochs"] * fewer))}


def train(
    log: Any,
    *,
    model: str = "sasrec",
    out: str | os.PathLike[str] | None = None,
    seed: int = 0,
    device: str = "cpu",
    filter_seen: bool = False,
    **recipe: Any,
) -> Recommender:
    """Train `model` on `log` (anything that `read_log` takes), and write a model folder if `out` is given.

    Further keywords are the fields of `Recipe`.
    """
    with one_line_errors("training"):
        settings = Recipe(**recipe)
    if seed < 0:
        raise RecwardenError("the seed must not be negative")
    if out is not None and Path(out).exists() and any(Path(out).iterdir()):
        raise RecwardenError(f"{out} is not empty: choose another folder")
    log = read_log(log)
    check_size(log)
    label = f"Training {architecture(model).title}"
    recommender = train_on_log(log, model, settings, seed, device, label)
    recommender.filter_seen = filter_seen
    if out is not None:
        recommender.save(out)
    return recommender
