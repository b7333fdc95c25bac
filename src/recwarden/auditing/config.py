"""The settings of an audit: the keywords of `audit`, and the content of a `--config` file."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from recwarden.attacks.distilling import CopyRecipe
from recwarden.models.fitting import Recipe
from recwarden.settings import Settings

MAX_ANSWERED_ITEMS = 2_000_000_000
"""The most calls times k in one audit. Its answers are held in memory."""
DEMO_CALLS = 300, 1500, 6000


class AuditConfig(Settings):
    model: str = "sasrec"
    attacks: tuple[str, ...] = Field(("blend",), min_length=1)
    calls: tuple[PositiveInt, ...] = Field((1000, 5000, 20_000, 100_000), min_length=1)
    leaked: tuple[Annotated[float, Field(ge=0, lt=1)], ...] = Field((0.0, 0.1), min_length=1)
    k: PositiveInt = 100
    seed: NonNegativeInt = 0
    filter_seen: bool = False
    twin: bool | Path = True
    evaluation_users: PositiveInt | None = None
    training: Recipe = Recipe()
    copies: CopyRecipe = CopyRecipe()

    device: str = "cpu"
    reuse: Path | None = None
    trust_pickle: bool = False
    calls_per_day: PositiveFloat | None = None
    price_per_1000_calls: NonNegativeFloat | None = None
    currency: str = "USD"

    @field_validator("attacks", "calls", "leaked", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return [value] if isinstance(value, str | int | float) else value

    @field_validator("attacks", "calls", "leaked")
    @classmethod
    def _once_each(cls, values: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(sorted(set(values)))

    def identity(self) -> dict[str, Any]:
        """The settings that decide the figures. A run can resume under any others."""
        free = {"device", "reuse", "trust_pickle", "calls_per_day", "price_per_1000_calls", "currency", "twin"}
        return self.model_dump(mode="json", exclude=free)
