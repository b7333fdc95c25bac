"""What the guard remembers, shared through Redis. A copy stays in memory, and takes over while Redis is away."""

import asyncio
import secrets
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from recwarden.data.histories import Ints
from recwarden.detection.evidence import Bools, States
from recwarden.errors import RecwardenError
from recwarden.guard.events import Events
from recwarden.guard.flags import Flag
from recwarden.guard.settings import DAY, GuardSettings
from recwarden.guard.store import Allowance, Store

try:
    from redis.asyncio import BlockingConnectionPool, Redis
    from redis.exceptions import RedisError
except ImportError:
    raise RecwardenError("a shared store needs the redis extra: pip install 'recwarden[redis]'") from None

_PATIENCE = 1.0
_RETRY_SECONDS = 1.0
_EPOCH_SECONDS = DAY
_FEW_CALLS, _BRIEF_SECONDS = 3, DAY
"""The record of an account that has hardly called is kept a day, so that a flood of accounts soon drains."""
_CONNECTIONS = 64
_FLAGS_AT_ONCE = 1000
_FLAG = TypeAdapter(Flag)

# A record starts with its 8-byte version. ARGV holds the expected version, the record and its lifetime, for each key.
_SAVE = """
local lost = {}
for i, key in ipairs(KEYS) do
    local found = redis.call('GETRANGE', key, 0, 7)
    if found == '' or struct.unpack('<i8', found) <= tonumber(ARGV[3 * i - 2]) then
        redis.call('SET', key, ARGV[3 * i - 1], 'PX', ARGV[3 * i])
    else
        lost[#lost + 1] = i - 1
    end
end
return lost
"""
# ARGV: calls, limit, the count that the process last knew, the milliseconds left of its window, and unshared calls.
_TAKE = """
local fresh = redis.call('SET', KEYS[1], ARGV[3], 'PX', ARGV[4], 'NX')
local count = redis.call('INCRBY', KEYS[1], fresh and 0 or ARGV[5])
local allowed = count + ARGV[1] <= tonumber(ARGV[2])
if allowed then
    count = redis.call('INCRBY', KEYS[1], math.max(ARGV[1], 0 - count))
end
return {allowed and 1 or 0, count, redis.call('PTTL', KEYS[1])}
"""


class RedisStore(Store):
    """Records are saved only if nobody changed them meanwhile. Flags travel in one stream that every process reads."""

    def __init__(self, state: np.dtype[np.void], settings: GuardSettings, fit: str, events: Events) -> None:
        """Records are kept apart for each `fit`, whose layout they have. Flags and quotas outlast a refit."""
        super().__init__(state, settings)
        assert settings.redis
        try:
            pool = BlockingConnectionPool.from_url(settings.redis.get_secret_value(), max_connections=_CONNECTIONS)
        except ValueError:
            raise RecwardenError("redis must be an address such as redis://127.0.0.1:6379/0") from None
        self._redis: Any = Redis.from_pool(pool)
        self._save, self._take = self._redis.register_script(_SAVE), self._redis.register_script(_TAKE)
        self._prefix, self._fit, self._events, self._settings = settings.redis_prefix, fit, events, settings
        self._stream, self._position = f"{self._prefix}:flags", b"0"
        self._epoch: bytes | None = None
        """Names the data in Redis. It changes when they are lost."""
        self._unshared: Counter[Allowance] = Counter()
        """Calls that were counted while Redis was away."""
        self._retry_at = 0.0
        self._syncing = asyncio.Lock()

    async def load(self, tags: Ints, now: float) -> States:
        records = self._table.get(tags)
        found = await self._try(lambda: self._redis.mget(self._keys(tags))) or []
        rows = [row for row, value in enumerate(found) if value and len(value) == self._record.itemsize]
        shared = np.frombuffer(b"".join(found[row] for row in rows), self._record)
        # The local copy is ahead if it was saved while Redis was away.
        newer = shared["version"] >= records["version"][rows]
        records[np.array(rows, int)[newer]] = shared[newer]
        return self._renewed(records, now)

    async def save(self, tags: Ints, records: States) -> Bools:
        before, now = records["version"].tolist(), time.time()
        records["version"] += 1
        seconds = np.where(records["calls"] < _FEW_CALLS, _BRIEF_SECONDS, np.inf).clip(max=records["ends"] - now)
        lifetimes = np.maximum(1000 * seconds, 1).astype(int).tolist()
        arguments = [part for row, ms in enumerate(lifetimes) for part in (before[row], records[row].tobytes(), ms)]
        lost = np.zeros(len(tags), bool)
        lost[await self._try(lambda: self._save(self._keys(tags), arguments)) or []] = True
        self._table.put(tags[~lost], records[~lost])
        return lost

    async def take(self, allowance: Allowance, calls: int, now: float) -> float:
        known, ends = self._count(allowance, now)
        unshared = self._unshared.pop(allowance, 0)
        arguments = calls, allowance.limit, known, int(1000 * (ends - now)) + 1, min(max(unshared, 0), known)
        key = f"{self._prefix}:{allowance.kind}:{allowance.tag:x}"
        if (reply := await self._try(lambda: self._take([key], arguments))) is None:
            wait = await super().take(allowance, calls, now)
            if len(self._unshared) < self._most:
                self._unshared[allowance] += unshared + calls * (not wait)
            return wait
        allowed, count, left = reply
        self._set_count(allowance, count, now + left / 1000)
        return 0 if allowed else max(float(left), 1) / 1000

    async def publish(self, flags: list[Flag]) -> None:
        async def append(part: list[Flag]) -> None:
            pipeline = self._redis.pipeline(transaction=False)
            for flag in part:
                pipeline.xadd(
                    self._stream, {"flag": _FLAG.dump_json(flag)}, maxlen=10 * self._settings.accounts.most_flags
                )
            await pipeline.pexpire(self._stream, int(self._settings.flag_days * DAY * 1000) + 1).execute()

        for start in range(0, len(flags), _FLAGS_AT_ONCE):
            await self._try(lambda: append(flags[start : start + _FLAGS_AT_ONCE]))  # noqa: B023

    async def sync(self) -> None:
        """After an outage, or if Redis has lost its data, this process writes back every flag that it holds."""
        async with self._syncing:
            if not self.up and time.monotonic() < self._retry_at:
                return
            while (reply := await self._try(self._read, even_if_down=True)) is not None:
                epoch, entries = reply
                if epoch != self._epoch or not self.up:
                    if not self.up:
                        self._events.note("store_up")
                    self.up, self._epoch, self._position = True, epoch, b"0"
                    await self.publish(list(self.flags))
                    if self.up:
                        continue
                    return
                now = time.time()
                for self._position, fields in entries:
                    if (flag := _FLAG.validate_json(fields[b"flag"])).expires > now:
                        self.flags.merge(flag)
                if len(entries) < _FLAGS_AT_ONCE:
                    return

    async def close(self) -> None:
        await self._redis.aclose()

    async def _read(self) -> tuple[bytes, list[tuple[bytes, dict[bytes, bytes]]]]:
        key, pipeline = f"{self._prefix}:epoch", self._redis.pipeline(transaction=False)
        pipeline.set(key, secrets.token_hex(8), nx=True, ex=_EPOCH_SECONDS).get(key)
        _, epoch, entries = await pipeline.xrange(self._stream, b"(" + self._position, count=_FLAGS_AT_ONCE).execute()
        return epoch, entries

    def _keys(self, tags: Ints) -> list[str]:
        return [f"{self._prefix}:record:{self._fit}:{tag:x}" for tag in tags.tolist()]

    async def _try(self, command: Callable[[], Awaitable[Any]], *, even_if_down: bool = False) -> Any:
        """None if Redis fails. After that no request waits for it, until `sync` finds it back."""
        if not (self.up or even_if_down):
            return None
        try:
            async with asyncio.timeout(_PATIENCE):
                return await command()
        except (RedisError, OSError) as error:
            if self.up:
                self._events.warn("store_down", cause=type(error).__name__)
            self.up, self._retry_at = False, time.monotonic() + _RETRY_SECONDS
            return None
