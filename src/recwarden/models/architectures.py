"""The architectures by name."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from recwarden.models.devices import check_device
from recwarden.models.network import Network, Shape
from recwarden.plugins import resolve

ARCHITECTURES = {
    "sasrec": "recwarden.models.sasrec:SASRec",
    "narm": "recwarden.models.narm:NARM",
    "bert4rec": "recwarden.models.bert4rec:BERT4Rec",
    "rotary": "recwarden.models.rotary:Rotary",
}
_GLOBAL_GENERATOR = threading.Lock()


def architecture(name: str) -> type[Network]:
    found: type[Network] = resolve("model", name, ARCHITECTURES)
    return found


@contextmanager
def seeded(rng: np.random.Generator) -> Iterator[None]:
    """Weights made here depend on `rng` alone. The caller's own torch seed is left as it was."""
    with _GLOBAL_GENERATOR, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**62)))
        yield


def build(name: str, shape: Shape, rng: np.random.Generator, device: str = "cpu") -> Network:
    with seeded(rng):
        return architecture(name)(shape).to(check_device(device)).eval()
