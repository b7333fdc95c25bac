"""Flagged accounts. Every process holds all of them."""

from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Flag:
    tag: int
    account: str
    reason: str
    calls: int
    """How many the account had made in its window."""
    changed: float
    """When it was raised or cleared, in seconds since 1970."""
    expires: float
    cleared: bool = False
    """A cleared flag is kept until it expires, so that a replica that missed the clearing cannot bring it back."""


class Flags:
    """At the cap the flags held stay, and a new one is turned away. Replicas agree by keeping the latest change."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._flags: dict[int, Flag] = {}

    def __iter__(self) -> Iterator[Flag]:
        return iter(list(self._flags.values()))

    def active(self, tag: int, now: float) -> Flag | None:
        flag = self._flags.get(tag)
        return flag if flag and not flag.cleared and flag.expires > now else None

    def all_active(self, now: float) -> list[Flag]:
        return [flag for flag in self._flags.values() if not flag.cleared and flag.expires > now]

    def merge(self, flag: Flag) -> bool:
        """Returns whether it was taken."""
        known = self._flags.get(flag.tag)
        if taken := known.changed < flag.changed if known else len(self._flags) < self._most:
            self._flags[flag.tag] = flag
        return taken

    def drop_expired(self, now: float) -> None:
        self._flags = {tag: flag for tag, flag in self._flags.items() if flag.expires > now}
