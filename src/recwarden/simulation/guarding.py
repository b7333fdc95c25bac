"""Fitting a guard folder."""

import json
import os
import shutil
from collections.abc import Mapping
from contextlib import closing
from importlib.resources import files
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import ArrayLike

from recwarden.data.catalogue import Catalogue
from recwarden.data.reading import read_log
from recwarden.data.splits import check_size, restrict
from recwarden.defences.keys import Key
from recwarden.detection.base import DetectionSettings, detector_class
from recwarden.detection.evidence import Floats
from recwarden.detection.trees import new_model
from recwarden.errors import RecwardenError, one_line_errors
from recwarden.files import make_private_folder, write_atomically
from recwarden.guard.drift import usual_of
from recwarden.guard.folder import ARRAYS, CARD, KEY, SETTINGS, TOKEN, Fitted
from recwarden.models.recommender import load
from recwarden.plugins import anchored, is_file_reference, short_name
from recwarden.progress import say
from recwarden.seeds import stream
from recwarden.simulation.fitting import Simulation
from recwarden.simulation.recording import Recorder
from recwarden.simulation.trials import FalseAlarms
from recwarden.simulation.users import HOLDOUT, Users, holdout_of
from recwarden.targets.checking import check
from recwarden.targets.oracle import Oracle
from recwarden.targets.spec import open_target
from recwarden.targets.transcript import Transcript

Embeddings = Mapping[str, ArrayLike] | str | os.PathLike[str]
_TRANSCRIPTS = "transcripts"


def fit_guard(
    log: Any,
    *,
    target: Any,
    out: str | os.PathLike[str],
    k: int = 100,
    detector: str = "seinspect",
    embeddings: Embeddings | None = None,
    seed: int = 0,
    filter_seen: bool = False,
    trust_pickle: bool = False,
    **detection: Any,
) -> Fitted:
    """Fit and calibrate a guard for `target`, and write the guard folder `out`, or resume the fit in it.

    `log` and `target` are as for `audit`, and `k` is the length of list that clients ask for. `embeddings` maps item
    ids to vectors, or is a model folder or an .npz file of `ids` and `vectors`. Further keywords are the fields of
    `DetectionSettings`.
    """
    with one_line_errors("settings"):
        settings = DetectionSettings(**detection)
    folder = Path(out)
    _check(folder, detector, settings)
    log = read_log(log)
    with closing(open_target(target, log.catalogue, trust_pickle=trust_pickle, filter_seen=filter_seen)) as model:
        log = restrict(log, model.catalogue)
        check_size(log, k)
        users = Users.of(log.histories, holdout_of(model) or HOLDOUT, settings, seed)
        vectors = None if embeddings is None else _vectors(embeddings, log.catalogue, trust_pickle)
        make_private_folder(folder)
        make_private_folder(folder / _TRANSCRIPTS)

        def transcript(name: str) -> closing[Transcript]:
            return closing(Transcript(None if model.free else folder / _TRANSCRIPTS / f"{name}.sqlite"))

        simulation = Simulation(Recorder(model, k, transcript), log.catalogue, users, seed, vectors)
        model.announce(simulation.calls)
        with closing(Transcript()) as unkept:
            check(
                Oracle(model, unkept, k), log, seed=seed, exposes_scores=lambda: model.exposes_scores
            ).raise_on_fault()
        if not holdout_of(model):
            say("If the model was trained on this log's users, false alarms may exceed the rate. Observe first.")
        screen = simulation.screen(detector, settings)
    false = FalseAlarms.of(screen, simulation.test, settings.horizon)
    usual = usual_of(simulation.calibration, stream(seed, "usual"))
    fitted = Fitted(
        short_name(detector),
        settings.rate,
        settings.horizon,
        false.rate,
        false.accounts,
        usual,
        screen,
        log.catalogue.ids,
    )
    _write(fitted, folder, detector)
    return fitted


def _check(folder: Path, detector: str, settings: DetectionSettings) -> None:
    if (folder / CARD).exists():
        raise RecwardenError(f"{folder} holds a guard and its watermark key already: choose another folder")
    ours = _TRANSCRIPTS, ARRAYS, KEY, TOKEN, SETTINGS
    if folder.exists() and any(entry.name not in ours and not entry.name.startswith(".") for entry in folder.iterdir()):
        raise RecwardenError(f"{folder} is not empty: choose another folder")
    if detector == "prada":
        raise RecwardenError("prada is only a baseline for audits: what it keeps of an account has no bound")
    detector_class(detector)
    new_model(settings.trees)


def _write(fitted: Fitted, folder: Path, detector: str) -> None:
    for name in KEY, TOKEN:
        if not (folder / name).exists():
            Key.create(folder / name)
    if not (folder / SETTINGS).exists():
        text = (files("recwarden.guard") / "templates" / SETTINGS).read_text(encoding="utf-8")
        if is_file_reference(detector):
            text = text.replace(
                '"guard"', json.dumps(f"{anchored(detector, Path.cwd())}+watermark", ensure_ascii=False)
            )
        write_atomically(folder / SETTINGS, text.encode())
    fitted.save(folder)
    # They hold real histories, and the folder goes to production.
    shutil.rmtree(folder / _TRANSCRIPTS)


def _vectors(embeddings: Embeddings, catalogue: Catalogue, trust_code: bool) -> Floats:
    """A row for each item of the catalogue, of zeros where none is given."""
    try:
        if isinstance(embeddings, Mapping):
            ids, vectors = list(embeddings), np.array(list(embeddings.values()), np.float32)
        elif Path(embeddings).is_dir():
            model = load(embeddings, trust_code=trust_code)
            ids, vectors = list(model.catalogue.ids), model.network.vectors.detach().numpy()
        else:
            with np.load(embeddings) as arrays:
                ids, vectors = arrays["ids"].astype(str).tolist(), arrays["vectors"].astype(np.float32)
    except KeyError, TypeError, ValueError, EOFError, BadZipFile:
        raise RecwardenError(
            "embeddings are a model folder, or an .npz file with the arrays `ids` and `vectors`"
        ) from None
    if vectors.ndim != 2 or len(vectors) != len(ids) or not vectors.size or not np.isfinite(vectors).all():
        raise RecwardenError("the embeddings must be one row of finite numbers for each id")
    rows = {str(item): row for row, item in enumerate(ids)}
    found = np.array([rows.get(item, -1) for item in catalogue.ids])
    if (found >= 0).mean() < 0.5:
        raise RecwardenError(f"the embeddings cover only {(found >= 0).mean():.0%} of the items: check their ids")
    return np.where(found[:, None] >= 0, vectors[found], 0)
