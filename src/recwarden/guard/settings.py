"""The settings of a live guard: the content of `guard.toml`, and the keywords of `GuardMiddleware`."""

import os
from pathlib import Path
from typing import Any

from pydantic import Field, IPvAnyNetwork, PositiveFloat, PositiveInt, SecretStr

from recwarden.defences.remedy import anchored_remedy
from recwarden.errors import one_line_errors
from recwarden.files import read_toml
from recwarden.guard.folder import KEY, SETTINGS
from recwarden.settings import Settings, merged
from recwarden.wire.base import MAX_BATCH

DAY = 86_400
FLAG_DAYS = 7
REDIS_VARIABLE, TOKEN_VARIABLE = "RECWARDEN_REDIS", "RECWARDEN_ADMIN_TOKEN"


class Route(Settings):
    path: str = Field(pattern=r"^/")
    """`*` stands for any text."""
    preset: str = "json"
    format: dict[str, Any] = Field(default_factory=dict)
    default_k: PositiveInt | None = None
    """The length that the server gives a client who names none. With it, the guard can ask for more on their behalf."""


class AccountSettings(Settings):
    header: str | None = Field(None, pattern=r"^[\w-]+$")
    """Names the account. Where it is absent, the client's address does."""
    public: bool = False
    """Whether the header's value may be shown. Otherwise it is taken for an API key, and only its digest is."""
    trusted_proxies: tuple[IPvAnyNetwork, ...] = ()
    exempt: tuple[str, ...] = ()
    most: PositiveInt = 200_000
    """How many accounts' records one process keeps."""
    most_flags: PositiveInt = 100_000


class Limits(Settings):
    body_bytes: PositiveInt = 4 << 20
    rows: int = Field(1024, ge=1, le=MAX_BATCH)
    history: PositiveInt = 10_000
    k: PositiveInt = 1000
    """The longest list that a client may ask for, offset included, and that the guard asks the model for."""
    seconds: PositiveFloat = 30
    """For a body to arrive, and for the proxy's upstream to answer."""


class Admin(Settings):
    enabled: bool = True
    host: str = "127.0.0.1"
    port: int = Field(8091, ge=0, le=65535)


class GuardSettings(Settings):
    enforce: bool = False
    defence: str = "guard"
    key_file: Path
    window_days: PositiveFloat = Field(30, le=3650)
    """An account's record and quota start afresh after this long."""
    flag_days: PositiveFloat = Field(FLAG_DAYS, le=3650)
    redis: SecretStr | None = None
    redis_prefix: str = "recwarden"
    routes: tuple[Route, ...] = Field(
        (Route(path="/recommend"), Route(path="/v2/models/*/infer*", preset="v2")), min_length=1
    )
    accounts: AccountSettings = AccountSettings()
    limits: Limits = Limits()
    admin: Admin = Admin()


def read_settings(folder: Path, config: Path | None = None, **changes: Any) -> GuardSettings:
    """`changes`, over `config` or else the folder's own file, whose paths start from where it lies."""
    path = config or folder / SETTINGS
    found = read_toml(path) if config or path.exists() else {}
    if isinstance(found.get("key_file"), str):
        found["key_file"] = path.parent / Path(found["key_file"]).expanduser()
    if isinstance(found.get("defence"), str):
        found["defence"] = anchored_remedy(found["defence"], path.parent)
    defaults = {"key_file": folder / KEY, "redis": os.environ.get(REDIS_VARIABLE) or None}
    with one_line_errors("the guard's settings"):
        return GuardSettings.model_validate(merged(defaults | found, changes))
