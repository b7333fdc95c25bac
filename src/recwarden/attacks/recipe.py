"""How copies are trained: the `[copies]` table of a config."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from recwarden.models.network import check_heads
from recwarden.settings import Settings

Pair = tuple[NonNegativeFloat, NonNegativeFloat]
Preset = Literal["ml-1m", "steam", "beauty"]

MARGINS: dict[Preset, Pair] = {"ml-1m": (0.75, 1.5), "steam": (0.5, 1.0), "beauty": (0.5, 0.5)}
"""λ1 and λ2 in table 2 of Zhang and Liu (2024)."""


class CopyRecipe(Settings):
    """What is left as None, the attack or the architecture chooses."""

    model: str | None = None
    loss: str | None = None
    width: PositiveInt = Field(96, le=4096)
    layers: PositiveInt = Field(2, le=64)
    heads: PositiveInt = 2
    dropout: float = Field(0.0, ge=0, lt=1)
    effort: PositiveFloat = 1.0
    """Multiplies the number of epochs."""
    epochs: PositiveInt | None = None
    optimiser: Literal["soap", "adam"] = "soap"
    learning_rate: PositiveFloat | None = None
    weight_decay: NonNegativeFloat | None = None
    batch_tokens: PositiveInt = 800
    """A short transcript gets smaller batches."""
    margins: Preset | Pair | None = None
    """λ1 and λ2 of the pairwise loss. By default, those of `ml-1m` on a dense log and of `beauty` on any other."""
    repair_margins: Pair = (0.5, 0.5)
    """λ3 and λ4."""
    repair_low: NonNegativeFloat = 1e-5
    repair_high: NonNegativeFloat = 1e-6

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        check_heads(self.width, self.heads)
        return self
