"""Measure how cheaply a sequential recommender can be copied through its top-k API, and guard that API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recwarden.auditing.pipeline import audit
    from recwarden.auditing.watermark import verify_watermark
    from recwarden.classifiers.guarded import GuardedClassifier
    from recwarden.data.reading import read_log
    from recwarden.errors import RecwardenError
    from recwarden.guard.middleware import GuardMiddleware
    from recwarden.models.fitting import train
    from recwarden.models.recommender import load
    from recwarden.simulation.guarding import fit_guard
    from recwarden.studies.sweeping import sweep

# Loaded on first use, so that reading a log or printing help does not pay for torch.
_HOMES = {
    "GuardMiddleware": "recwarden.guard.middleware",
    "GuardedClassifier": "recwarden.classifiers.guarded",
    "RecwardenError": "recwarden.errors",
    "audit": "recwarden.auditing.pipeline",
    "fit_guard": "recwarden.simulation.guarding",
    "load": "recwarden.models.recommender",
    "read_log": "recwarden.data.reading",
    "sweep": "recwarden.studies.sweeping",
    "train": "recwarden.models.fitting",
    "verify_watermark": "recwarden.auditing.watermark",
}
__all__ = [
    "GuardMiddleware",
    "GuardedClassifier",
    "RecwardenError",
    "audit",
    "fit_guard",
    "load",
    "read_log",
    "sweep",
    "train",
    "verify_watermark",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'recwarden' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
