"""The guard: who may call, what they are served, and who gets flagged. It knows nothing of HTTP."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from recwarden.data.catalogue import Catalogue
from recwarden.defences.decoys import Decoys
from recwarden.defences.keys import Key
from recwarden.defences.remedy import Remedy, parts_of
from recwarden.detection.calls import Calls
from recwarden.detection.monitor import Watch
from recwarden.files import digest
from recwarden.guard import drift
from recwarden.guard.accounts import Account, Accounts, identifier
from recwarden.guard.events import Events, moment
from recwarden.guard.flags import Flag
from recwarden.guard.folder import Fitted, load_fitted
from recwarden.guard.intake import Intake
from recwarden.guard.settings import DAY, GuardSettings
from recwarden.guard.store import ATTEMPTS, Allowance, Store
from recwarden.wire.base import Question

BATCH = 200
"""Waiting calls that are examined without waiting for the next tick."""
MOST_UNEXAMINED = 16
_TICK_SECONDS, _PAUSE_SECONDS = 0.1, 0.002
_CHORE_SECONDS = 10


def fitted_for(folder: Path, settings: GuardSettings) -> Fitted:
    """`guard` and the responses go with whichever detector was fitted. One that is named must be that one."""
    detector = Remedy.parse(settings.defence).detector
    return load_fitted(folder, detector if detector in dict(parts_of(settings.defence)) else None)


class Guard:
    def __init__(self, folder: Path, settings: GuardSettings, clock: Callable[[], float] = time.time) -> None:
        self.settings, self.clock, self.events = settings, clock, Events()
        self.remedy = remedy = Remedy.parse(settings.defence)
        self.fitted = fitted = fitted_for(folder, settings)
        self.catalogue, screen = Catalogue(fitted.items), fitted.screen
        key = Key.read(settings.key_file) if settings.enforce and remedy.needs_key else Key.for_trials(0)
        self.chain = remedy.chain(key)
        popularity = screen.features.items.popularity
        self._decoys = Decoys.of(key, fitted.items, popularity) if remedy.response == "decoy" else None
        self.accounts = Accounts(settings.accounts)
        self.store = self._open_store()
        self.watch = screen.watch()
        self.global_alarms: deque[tuple[float, str]] = deque(maxlen=20)
        self.drift = drift.Drift(fitted.usual, screen.features.vocabulary.features)
        self._drifting = False
        self._intake = Intake(self.catalogue.index, screen.features.depth)
        self._examining = asyncio.Lock()
        self._examinations: set[asyncio.Task[None]] = set()
        self._hurried = 0

    def flag_of(self, account: Account) -> Flag | None:
        flag = self.store.flags.active(account.tag, self.clock())
        return None if flag and account.tag in self.accounts.exempt else flag

    def blocked_for(self, account: Account) -> float:
        """The seconds that remain of a block."""
        flag = self.flag_of(account) if self.remedy.detector and self.remedy.response == "block" else None
        return flag.expires - self.clock() if flag else 0

    def allowance_of(self, account: Account) -> list[Allowance]:
        """All that its calls count against. A throttle comes on top of the quota, or a flag would lift that."""
        found = []
        if self.remedy.response == "throttle" and self.flag_of(account):
            found.append(Allowance("throttle", account.tag, self.remedy.throttled_calls, DAY))
        if self.remedy.quota and account.tag not in self.accounts.exempt:
            found.append(Allowance("quota", account.tag, self.remedy.quota, self.store.window))
        return found

    async def charge(self, allowances: list[Allowance], calls: int) -> float:
        """Negative `calls` are a refund. If the calls are refused, returns the seconds until they may be allowed."""
        for taken, allowance in enumerate(allowances):
            if (wait := await self.store.take(allowance, calls, self.clock())) and calls > 0:
                await self.charge(allowances[:taken], -calls)
                return wait
        return 0

    def record(self, account: Account, question: Question, lists: Sequence[Sequence[str]]) -> None:
        """Take note of answered calls. `lists` are the model's own, from its best item on."""
        self.events.counts["calls"] += len(lists)
        if len(lists[0]) < self.fitted.screen.features.depth and not question.offset:
            self.events.warn_seldom("short_list", advice="detection is weaker on lists shorter than `guard fit --k`")
        if account.tag not in self.accounts.exempt and not self.flag_of(account):
            self.events.counts["calls_unexamined"] += self._intake.add(account, question, lists)

    def serve(self, account: Account, history: Sequence[str], ranked: list[str], k: int) -> list[str]:
        if self._decoys and self.flag_of(account):
            ranked = self._decoys.serve(history, len(ranked))
        return self.chain.serve(history, ranked, k)

    def is_ahead(self, account: Account) -> bool:
        """Whether the account is to get no more answers before its calls are examined."""
        return self._intake.unexamined.get(account.tag, 0) >= MOST_UNEXAMINED

    async def make_room(self) -> None:
        while self._intake.full:
            await self.examine()

    async def catch_up(self) -> None:
        if len(self._intake) >= BATCH and not self._examinations:
            await self._examination()

    async def examine(self) -> None:
        """Run detection on all that waits, without pauses."""
        self._hurried += 1
        try:
            await self._examination()
        finally:
            self._hurried -= 1

    async def clear(self, flag: Flag) -> None:
        cleared = replace(flag, cleared=True, changed=max(self.clock(), flag.changed + 1e-3))
        self.store.flags.merge(cleared)
        self.events.note("cleared", id=identifier(flag.tag), account=flag.account)
        await self.store.publish([cleared])

    async def keep_up(self) -> None:
        """Runs for as long as the guard serves."""
        while True:
            for _ in range(round(_CHORE_SECONDS / _TICK_SECONDS)):
                await asyncio.sleep(_TICK_SECONDS)
                await self._examination()
                if not self.store.up:
                    await self.store.sync()
            self.do_chores()

    def do_chores(self) -> None:
        self.store.flags.drop_expired(self.clock())
        shift, words = self.drift.worst()
        if shift > drift.LIMIT and not self._drifting:
            self.events.warn("drift", reason=words)
        self._drifting = shift > drift.LIMIT * (0.8 if self._drifting else 1)

    async def _examination(self) -> None:
        """It goes on if the caller is cancelled, since the calls are everyone's."""
        self._examinations.add(task := asyncio.create_task(self._examine_waiting()))
        task.add_done_callback(self._examinations.discard)
        await asyncio.shield(task)

    async def _pause(self) -> None:
        """Between the stages of a batch, so that a request waits for one of them at most."""
        await asyncio.sleep(0 if self._hurried else _PAUSE_SECONDS)

    async def _examine_waiting(self) -> None:
        """If detection fails the calls go unexamined, and traffic flows on."""
        async with self._examining:
            calls, labels = self._intake.take()
            try:
                if self.store.up:
                    await self.store.sync()
                await self._examine(calls, labels)
            except Exception as error:
                self.events.warn_seldom("detector_error", cause=type(error).__name__)
            finally:
                self._intake.done(calls)

    async def _examine(self, calls: Calls, labels: dict[int, str]) -> None:
        now, watch = self.clock(), self.watch
        if flagged := [tag for tag in labels if self.store.flags.active(tag, now)]:
            calls = calls.take(~np.isin(calls.accounts, flagged))
        for attempt in range(ATTEMPTS):
            if not len(calls):
                return
            # Calls whose record another process changed are examined again, but the monitor has had them.
            calls = await self._attempt(calls, labels, None if attempt else watch, now)
        self.events.counts["calls_unexamined"] += len(calls)

    async def _attempt(self, calls: Calls, labels: dict[int, str], watch: Watch | None, now: float) -> Calls:
        """Returns the calls to examine again."""
        records = await self.store.load(calls.distinct, now)
        await self._pause()
        for found in self.fitted.screen.in_stages(calls, records["state"], watch):  # noqa: B007
            await self._pause()
        assert found
        earlier = records["calls"][calls.slots] + calls.numbers
        records["calls"] += np.diff(calls.offsets)
        self.drift.add(found.evidence, earlier)
        flags = []
        for alarm in found.alarms:
            expires = now + self.settings.flag_days * DAY
            flag = Flag(alarm.account, labels[alarm.account], alarm.reason, int(earlier[alarm.row]) + 1, now, expires)
            facts = {"id": identifier(flag.tag), "account": flag.account, "reason": flag.reason, "calls": flag.calls}
            if self.store.flags.merge(flag):
                flags.append(flag)
                self.events.warn("flagged", **facts, expires=moment(expires), enforced=self.settings.enforce)
            else:
                self.events.warn_seldom("flag_overflow", **facts)
        for general in found.global_alarms:
            self.global_alarms.append((now, general.reason))
            self.events.warn("global_alarm", reason=general.reason)
        await self.store.publish(flags)
        lost = await self.store.save(calls.distinct, records)
        # Or an account would be flagged again as soon as its flag had gone.
        await self.store.forget(flagged := np.array([flag.tag for flag in flags], np.int64), now)
        return calls.take(lost[calls.slots] & ~np.isin(calls.accounts, flagged))

    def _open_store(self) -> Store:
        settings, screen = self.settings, self.fitted.screen
        if settings.redis is None:
            return Store(screen.state, settings)
        from recwarden.guard.redis_store import RedisStore

        fit = digest([str(screen.state), screen.calibration.threshold, self.fitted.usual.tolist()])
        return RedisStore(screen.state, settings, fit[:8], self.events)
