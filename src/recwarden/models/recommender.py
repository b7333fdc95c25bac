"""A trained network with its catalogue, and the model folder that holds them."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from recwarden.data.catalogue import Catalogue
from recwarden.data.histories import Histories, Ints
from recwarden.errors import RecwardenError, one_line_errors
from recwarden.files import make_private_folder, read_json, write_atomically, write_json
from recwarden.models.architectures import build
from recwarden.models.network import Network, Shape
from recwarden.models.scoring import top_lists
from recwarden.plugins import anchored, is_file_reference
from recwarden.settings import Settings

FORMAT = 1
CARD = "model.json"
WEIGHTS = "weights.safetensors"


@dataclass(eq=False)
class Recommender:
    architecture: str
    network: Network
    catalogue: Catalogue
    filter_seen: bool = False
    """Whether a history's own items are kept out of its list."""
    about: dict[str, Any] = field(default_factory=dict)
    """How it was made, as JSON."""

    def recommend(self, histories: Sequence[Sequence[str]], k: int = 10) -> list[list[str]]:
        """The `k` best item ids after each history (oldest item first), best first."""
        return self.catalogue.decode(self.top_k(self.catalogue.encode(histories), k))

    def top_k(self, histories: Histories, k: int) -> Ints:
        return self.lists(self.states(histories), histories if self.filter_seen else None, k)

    @torch.no_grad()
    def states(self, histories: Histories) -> Tensor:
        if not histories.lengths.all():
            raise RecwardenError("a history is empty: each needs at least one item")
        return self.network.final_states(histories)

    def lists(self, states: Tensor, seen: Histories | None, k: int) -> Ints:
        self.catalogue.check_k(k)
        return top_lists(self.network, states, seen, k)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self._weights()).hexdigest()[:16]

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a model folder. The card comes last, so a folder that has one is whole."""
        folder = Path(folder)
        make_private_folder(folder)
        (folder / CARD).unlink(missing_ok=True)
        write_atomically(folder / WEIGHTS, self._weights())
        card = _Card(
            architecture=anchored(self.architecture, Path.cwd()),
            shape=self.network.shape,
            filter_seen=self.filter_seen,
            about=self.about,
            items=self.catalogue.ids,
        )
        write_json(folder / CARD, card.model_dump(mode="json"), version=FORMAT)

    def _weights(self) -> bytes:
        return safetensors.torch.save({name: value.cpu().clone() for name, value in self.network.state_dict().items()})


class _Card(Settings):
    architecture: str
    shape: Shape
    filter_seen: bool
    about: dict[str, Any]
    items: tuple[str, ...]


def is_model_folder(folder: Path) -> bool:
    return (folder / CARD).is_file()


def load(folder: str | os.PathLike[str], *, device: str = "cpu", trust_code: bool = False) -> Recommender:
    """Open a model folder. One with a user's own `file.py:Class` runs that file, so it needs `trust_code`."""
    folder = Path(folder)
    if not is_model_folder(folder):
        raise RecwardenError(f"{folder} is not a model folder: it has no {CARD}")
    with one_line_errors(str(folder / CARD)):
        card = _Card(**read_json(folder / CARD, version=FORMAT))
    if is_file_reference(card.architecture) and not trust_code:
        raise RecwardenError(
            f"{folder} would run {card.architecture}: allow that with --trust-pickle or trust_code=True"
        )
    if len(card.items) != card.shape.items:
        raise RecwardenError(f"{folder / CARD} is damaged: it names {len(card.items)} of {card.shape.items} items")
    network = build(card.architecture, card.shape, np.random.default_rng(0), device)
    try:
        network.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS))
    except OSError, SafetensorError, RuntimeError:
        raise RecwardenError(f"{folder / WEIGHTS} is missing, damaged, or from another model") from None
    return Recommender(card.architecture, network, Catalogue(card.items), card.filter_seen, card.about)
