"""The base of every config."""

from typing import Any

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Frozen, and refuses unknown keys so that a typing slip cannot pass for a default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def merged(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """Tables are merged key by key. Any other value replaces the old one."""
    both = {name for name in new if isinstance(new[name], dict) and isinstance(old.get(name), dict)}
    return old | new | {name: merged(old[name], new[name]) for name in both}
