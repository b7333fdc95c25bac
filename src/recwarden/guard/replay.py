"""Running the guard over recorded traffic."""

import asyncio
import gzip
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from recwarden.errors import RecwardenError
from recwarden.guard.core import Guard
from recwarden.guard.flags import Flag
from recwarden.guard.routes import Routes
from recwarden.guard.settings import GuardSettings
from recwarden.wire.base import Question, Request
from recwarden.wire.documents import dump, load
from recwarden.wire.fields import read_time
from recwarden.wire.presets import make_format

Recommend = Callable[[list[list[str]], int], list[list[str]]]
_PLAIN = make_format("json")
_LINES_AT_ONCE = 1024
_LONGEST_LINE = 80 << 20
_CLOCK_STEP = 3600
_MILLISECONDS_FROM = 1e11
"""As seconds, this is the year 5138."""
_LAST_TIME = 1e10


@dataclass(frozen=True)
class Recorded:
    account: str
    time: float | None
    question: Question
    lists: list[list[str]] | None


@dataclass(frozen=True)
class Replayed:
    calls: int
    accounts: int
    flags: list[Flag]
    global_alarms: list[str]
    drift: tuple[float, str]


def read_requests(path: Path, routes: Routes) -> Iterator[Recorded]:
    """One JSON object on each line, oldest first."""
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        try:
            for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), b""), 1):
                try:
                    if (line := line.removeprefix(b"\xef\xbb\xbf").strip()) and (record := _record(load(line), routes)):
                        yield record
                except RecwardenError as error:
                    raise RecwardenError(
                        f"{path}, line {number}: {error}. Each line is one JSON object, in UTF-8"
                    ) from None
        except EOFError, zlib.error:
            raise RecwardenError(f"{path} is damaged or cut short") from None


def _record(line: Any, routes: Routes) -> Recorded | None:
    """None for a request that the guard would not have looked at."""
    if not isinstance(line, dict):
        raise RecwardenError("this is no object")
    line = {name.strip().lower(): value for name, value in line.items()}
    if type(account := line.get("account")) not in (str, int) or account == "":
        raise RecwardenError("it needs an `account`, as text or a whole number")
    time = None if line.get("time") in (None, "") else read_time(line["time"])
    if time is not None and not 0 <= (time := time / 1000 if time > _MILLISECONDS_FROM else time) < _LAST_TIME:
        raise RecwardenError("its `time` is no date in seconds, milliseconds or ISO 8601")
    if "history" in line:
        wire, request = _PLAIN, Request(dump({"histories": [line["history"]]}))
        answer = None if line.get("items") is None else {"items": [line["items"]]}
    elif "request" in line and isinstance(line.get("path"), str):
        path, _, query = line["path"].partition("?")
        if (found := routes.find({"path": path})) is None or not str(line.get("status", 200)).startswith("2"):
            return None
        wire, request = found.wire, Request(_body(line["request"]), tuple(parse_qsl(query)))
        answer = line.get("response")
    else:
        raise RecwardenError("it needs a `history`, or a `path` and a `request`")
    question = wire.read_request(request)
    if not question.histories:
        return None
    lists = None if answer is None else wire.read_answer(_body(answer), len(question.histories))
    return Recorded(str(account), time, question, lists and question.tops_in(lists))


def _body(logged: Any) -> bytes:
    """An access log holds a body as text."""
    return logged.encode() if isinstance(logged, str) else dump(logged)


def replay(folder: Path, settings: GuardSettings, path: Path, recommend: Recommend | None = None) -> Replayed:
    """`recommend` gives the lists that the file lacks. Nothing shared is touched, and no flag outlives the replay."""
    return asyncio.run(_replay(folder, settings.model_copy(update={"redis": None, "enforce": False}), path, recommend))


async def _replay(folder: Path, settings: GuardSettings, path: Path, recommend: Recommend | None) -> Replayed:
    now = examined = 0.0
    guard = Guard(folder, settings, lambda: now)
    records, tags = read_requests(path, Routes(settings.routes)), set()
    flags: dict[tuple[int, float], Flag] = {}

    async def examine() -> None:
        await guard.examine()
        if guard.events.counts["detector_error"]:
            raise RecwardenError("the detector failed on this traffic")
        if guard.events.counts["flagged"] > len(flags):
            flags.update({(flag.tag, flag.changed): flag for flag in guard.store.flags})

    while batch := list(islice(records, _LINES_AT_ONCE)):
        for record, lists in zip(
            batch, _lists(batch, recommend, guard.fitted.screen.features.depth, path), strict=True
        ):
            if (record.time or 0) > examined + _CLOCK_STEP:
                await examine()
                guard.do_chores()
                examined = record.time or 0
            now = max(now, record.time or 0)
            account = guard.accounts.meant_by(record.account)
            tags.add(account.tag)
            await guard.make_room()
            guard.record(account, record.question, lists)
        await examine()
    if not tags:
        raise RecwardenError(f"{path} holds no request on a guarded route")
    alarms = [reason for _, reason in guard.global_alarms]
    return Replayed(guard.events.counts["calls"], len(tags), list(flags.values()), alarms, guard.drift.worst())


def _lists(batch: Sequence[Recorded], recommend: Recommend | None, k: int, path: Path) -> list[list[list[str]]]:
    lacking = [history for record in batch if record.lists is None for history in record.question.histories]
    if lacking and recommend is None:
        raise RecwardenError(f"some lines of {path} have no `items` or `response`: give the model with --target")
    made = iter(recommend(lacking, k) if recommend and lacking else ())
    return [list(islice(made, len(r.question.histories))) if r.lists is None else r.lists for r in batch]
