"""The settings of an audit: the keywords of `audit`, and the content of a `--config` file."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from recwarden.attacks.base import attack_class
from recwarden.attacks.losses import loss_class
from recwarden.attacks.recipe import CopyRecipe
from recwarden.defences.remedy import Remedy
from recwarden.detection.base import DetectionSettings
from recwarden.errors import RecwardenError, one_line_errors
from recwarden.models.architectures import architecture
from recwarden.models.fitting import Recipe
from recwarden.plugins import by_content, short_name
from recwarden.settings import Settings

MAX_CALLS = 200_000_000
"""In one audit. The answers stay on disk, but the histories are held in memory."""
DEMO = {"calls": (300, 1500, 6000), "defences": ("guard", "cap", "watermark")}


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
    options: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Each attack's own settings, under its name. An attack from a file goes by its class's name."""
    defences: tuple[str, ...] = ()
    """Remedies to price, each as `Remedy.parse` reads it."""
    detection: DetectionSettings = DetectionSettings()

    device: str = "cpu"
    reuse: Path | None = None
    trust_pickle: bool = False
    calls_per_day: PositiveFloat | None = None
    price_per_1000_calls: NonNegativeFloat | None = None
    currency: str = "USD"

    @field_validator("attacks", "calls", "leaked", "defences", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return [value] if isinstance(value, str | int | float) else value

    @field_validator("attacks", "calls", "leaked")
    @classmethod
    def _once_each(cls, values: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(sorted(set(values)))

    @field_validator("defences")
    @classmethod
    def _beside_a_quota(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        """A detector is always priced beside the quota that troubles as many honest accounts."""
        names = tuple(name.strip() for name in names if name.strip().lower() != "none")
        return tuple(dict.fromkeys([*names, *["quota"] * any(Remedy.parse(name).detector for name in names)]))

    @model_validator(mode="after")
    def _options_have_their_attack(self) -> Self:
        if unused := self.options.keys() - map(short_name, self.attacks):
            raise ValueError(f"there are options for {min(unused)!r}, which is not among the attacks")
        return self

    def identity(self) -> dict[str, Any]:
        """The settings that decide the figures. A run can resume under any others."""
        free = {"device", "reuse", "trust_pickle", "calls_per_day", "price_per_1000_calls", "currency", "twin"}
        free |= {"defences", "detection"}  # The stages that these decide are named after them.
        return {name: by_content(value) for name, value in self.model_dump(mode="json", exclude=free).items()}

    @property
    def remedies(self) -> dict[str, Remedy]:
        return {name: Remedy.parse(name) for name in self.defences}

    @property
    def detects(self) -> bool:
        return any(remedy.detector for remedy in self.remedies.values())

    def options_of(self, attack: str) -> Settings:
        with one_line_errors(f"options.{short_name(attack)}"):
            return attack_class(attack).Options(**self.options.get(short_name(attack), {}))


def check_components(model: str, copies: CopyRecipe) -> None:
    """Refuse an unknown architecture or loss."""
    for name in filter(None, (model, copies.model)):
        architecture(name)
    if copies.loss:
        loss_class(copies.loss)


def check_calls(calls: int) -> None:
    if calls > MAX_CALLS:
        raise RecwardenError(f"the calls, over all budgets and attacks, must be at most {MAX_CALLS:,}")


def check_leak(attack: str, leaked: float) -> None:
    if attack_class(attack).needs_leaked and not leaked:
        raise RecwardenError(f"{attack} needs a leaked share above 0")
