"""What the guard remembers of accounts, in this process's memory."""

from collections import OrderedDict
from typing import NamedTuple

import numpy as np

from recwarden.data.histories import Ints
from recwarden.detection.evidence import Bools, States
from recwarden.detection.table import AccountTable
from recwarden.guard.flags import Flag, Flags
from recwarden.guard.settings import DAY, GuardSettings

ATTEMPTS = 8
"""At saving a record that other processes change too."""


class Allowance(NamedTuple):
    """So many calls for one account in so many seconds."""

    kind: str
    tag: int
    limit: int
    seconds: float


class Store:
    """Records and counts are bounded, and the oldest make room. Flags are apart from that."""

    up = True
    """False while a shared store cannot be reached."""

    def __init__(self, state: np.dtype[np.void], settings: GuardSettings) -> None:
        self.flags = Flags(settings.accounts.most_flags)
        self.window, self._most = settings.window_days * DAY, settings.accounts.most
        self._record = np.dtype([("version", "i8"), ("ends", "f8"), ("calls", "i8"), ("state", state)])
        self._table = AccountTable(self._record, self._most)
        self._counts: OrderedDict[Allowance, tuple[int, float]] = OrderedDict()

    def __len__(self) -> int:
        return len(self._table)

    async def load(self, tags: Ints, now: float) -> States:
        """A record for each account: its `calls`, its `state`, and when its window `ends`."""
        return self._renewed(self._table.get(tags), now)

    async def save(self, tags: Ints, records: States) -> Bools:
        """Returns which records were not saved, because another process had changed them since `load`."""
        self._table.put(tags, records)
        return np.zeros(len(tags), bool)

    async def take(self, allowance: Allowance, calls: int, now: float) -> float:
        """Count `calls`, or give them back if negative. If that would pass the limit, returns the seconds to wait."""
        count, ends = self._count(allowance, now)
        allowed = count + calls <= allowance.limit
        self._set_count(allowance, max(count + calls, 0) if allowed else count, ends)
        return 0 if allowed else ends - now

    async def forget(self, tags: Ints, now: float) -> None:
        """These accounts start afresh."""
        for _ in range(ATTEMPTS):
            if len(tags):
                records = await self.load(tags, now)
                records["ends"] = 0
                tags = tags[await self.save(tags, self._renewed(records, now))]

    async def publish(self, flags: list[Flag]) -> None:
        """Tell the other processes of flags that `self.flags` has taken."""

    async def sync(self) -> None:
        """Hear of theirs."""

    async def close(self) -> None:
        """Release connections."""

    def _renewed(self, records: States, now: float) -> States:
        ended = records["ends"] <= now
        records["calls"][ended], records["state"][ended], records["ends"][ended] = 0, 0, now + self.window
        return records

    def _count(self, allowance: Allowance, now: float) -> tuple[int, float]:
        count, ends = self._counts.get(allowance, (0, 0))
        return (count, ends) if ends > now else (0, now + allowance.seconds)

    def _set_count(self, allowance: Allowance, count: int, ends: float) -> None:
        self._counts[allowance] = count, ends
        self._counts.move_to_end(allowance)
        if len(self._counts) > self._most:
            self._counts.popitem(last=False)
