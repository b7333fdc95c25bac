"""Flagged accounts. Every process holds all of them."""

from collections import Counter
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
        self._sizes: Counter[bool] = Counter()

    def __iter__(self) -> Iterator[Flag]:
        return iter(list(self._flags.values()))

    def active(self, tag: int, now: float) -> Flag | None:
        flag = self._flags.get(tag)
        return flag if flag and not flag.cleared and flag.expires > now else None

    def all_active(self, now: float) -> list[Flag]:
        return [flag for flag in self._flags.values() if not flag.cleared and flag.expires > now]

    def merge(self, flag: Flag) -> bool:
        """Returns whether it was taken. Cleared flags have as much room again, so clearing makes room."""
        if (known := self._flags.get(flag.tag)) and known.changed >= flag.changed:
            return False
        if not known and self._sizes[flag.cleared] >= self._most:
            return False
        if known:
            self._sizes[known.cleared] -= 1
        self._sizes[flag.cleared] += 1
        self._flags[flag.tag] = flag
        return True

    def drop_expired(self, now: float) -> None:
        self._flags = {tag: flag for tag, flag in self._flags.items() if flag.expires > now}
        self._sizes = Counter(flag.cleared for flag in self._flags.values())
