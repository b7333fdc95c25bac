"""The target itself. All metering happens in the caller's thread; only the waiting happens elsewhere."""

import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import islice
from typing import Any

import numpy as np
from yarl import URL

from recwarden.data.catalogue import Catalogue
from recwarden.data.histories import MISSING, Histories, Ints
from recwarden.errors import RecwardenError, one_line_errors
from recwarden.files import digest
from recwarden.progress import say
from recwarden.targets.answers import AnswerReader
from recwarden.targets.base import Meter, Target, TargetStoppedError
from recwarden.targets.http.connection import Connection, NoReplyError, Reply
from recwarden.targets.http.pacing import Attempts, Pace
from recwarden.targets.http.replies import Failure, diagnose
from recwarden.targets.http.secrets import Secrets
from recwarden.targets.http.settings import HttpSettings
from recwarden.wire.documents import WireError
from recwarden.wire.presets import make_format

_ANSWERS_SEARCHED_FOR_SCORES = 20
_LONGEST_QUOTE = 300


def open_http(table: dict[str, Any], catalogue: Catalogue) -> HttpTarget:
    """The target that a TOML file describes. Nothing is sent until it is asked."""
    with one_line_errors("HTTP target"):
        return HttpTarget(HttpSettings.model_validate(table), catalogue)


@dataclass(eq=False)
class _Batch:
    rows: Ints
    attempts: Attempts = field(default_factory=Attempts)
    reply: Future[Reply] | None = None
    """None while the batch waits for its turn."""


class _Unmetered:
    def __init__(self, count: int, k: int) -> None:
        self.lists = np.full((count, k), MISSING, np.int32)

    def charge(self, rows: Ints) -> Ints:
        return rows

    def record(self, rows: Ints, lists: Ints) -> None:
        self.lists[rows] = lists


class HttpTarget(Target):
    def __init__(self, settings: HttpSettings, catalogue: Catalogue) -> None:
        self._settings = settings
        self._format = make_format(settings.preset, settings.format)
        self._format.check_ids(catalogue.ids)
        self._secrets = Secrets()
        url = URL(settings.url)
        self._url = url.with_query([(name, self._secrets.fill(value)) for name, value in url.query.items()])
        self._headers = {name: self._secrets.fill(value) for name, value in settings.headers.items()}
        self._address = str(url.with_query(None).with_fragment(None))
        self._reader = AnswerReader(catalogue)
        self._pace = Pace(settings)
        self._connection: Connection | None = None
        self._failed_calls: Counter[str] = Counter()
        self._stop: TargetStoppedError | None = None
        self.catalogue = catalogue
        self.description = f"the API at {self._address}"
        spelling = self._format.model_dump(exclude_defaults=True)
        self.identity = digest([settings.url, settings.headers, spelling, catalogue.ids])
        # A batch arrives all at once, so it may hold no more than a second's worth of the rate cap.
        most = min(settings.batch_size, max(1, int(settings.calls_per_second)))
        self.batch_size = most if self._format.batches else 1

    def top_k(self, histories: Histories, k: int) -> Ints:
        meter = _Unmetered(len(histories), k)
        self.ask(histories, k, meter)
        return meter.lists

    def ask(self, histories: Histories, k: int, meter: Meter) -> None:
        if self._stop:
            raise self._stop
        unsent = map(_Batch, self._split(histories))
        # A batch keeps its place here while it backs off, so a failing server is not fed the rest of the budget.
        active: list[_Batch] = []
        error: RecwardenError | None = None
        try:
            while True:
                if error:
                    # Requests under way are paid for, so their answers are still collected.
                    active = [batch for batch in active if batch.reply]
                else:
                    places = self._settings.concurrency if self._pace.has_answered else 1
                    active += islice(unsent, places - len(active))
                if not active:
                    break
                batch = self._next_to_handle(active)
                if batch.reply is None:
                    if not self._send(batch, histories, k, meter):
                        active.remove(batch)
                        unsent = map(_Batch, ())
                    continue
                reply, batch.reply = batch.reply, None
                try:
                    if self._settle(batch, reply, k, meter):
                        active.remove(batch)
                except RecwardenError as fault:
                    error = error or fault
        finally:
            for batch in active:
                if batch.reply:
                    batch.reply.cancel()
        if isinstance(error, TargetStoppedError):
            self._stop = error
        if error:
            raise error

    def announce(self, calls: int) -> None:
        rate = self._settings.calls_per_second
        say(
            f"About to make up to {calls:,} calls to {self._address}. At the cap of {rate:,g} calls a second, "
            f"that takes {timedelta(seconds=round(calls / rate))} or more. The calls will appear in the server's logs "
            "and in anything that learns from them, so run this against a staging server."
        )

    def remarks(self) -> list[str]:
        remarks = [self._secrets.strike(remark) for remark in self._reader.remarks()]
        if self._failed_calls:
            causes = "; ".join(f"{kind}: {count:,}" for kind, count in self._failed_calls.most_common())
            remarks.append(f"{self._failed_calls.total():,} calls failed and still count as made ({causes}).")
        return remarks

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _split(self, histories: Histories) -> Iterator[Ints]:
        groups = [np.arange(len(histories))]
        if self._format.needs_equal_lengths:
            longest = self._format.max_length
            lengths = np.minimum(histories.lengths, longest) if longest else histories.lengths
            groups = [np.flatnonzero(lengths == length) for length in np.unique(lengths)]
        for rows in groups:
            for start in range(0, len(rows), self.batch_size):
                yield rows[start : start + self.batch_size]

    def _next_to_handle(self, active: list[_Batch]) -> _Batch:
        """Wait for a batch whose reply has come or whose turn it is. Replies go first: one may say to hold back."""
        under_way = {batch.reply: batch for batch in active if batch.reply}
        waiting = (batch for batch in active if not batch.reply)
        first = min(waiting, key=lambda batch: self._pace.turn(batch.attempts), default=None)
        delay = max(self._pace.turn(first.attempts) - time.monotonic(), 0) if first else None
        if not under_way:
            time.sleep(delay or 0)
        elif done := wait(under_way, delay, FIRST_COMPLETED).done:
            return under_way[done.pop()]
        assert first
        return first

    def _send(self, batch: _Batch, histories: Histories, k: int, meter: Meter) -> bool:
        """False if the budget is spent."""
        batch.rows = meter.charge(batch.rows)
        if not len(batch.rows):
            return False
        self._pace.sent(len(batch.rows), time.monotonic())
        self._connection = self._connection or Connection(self._url, self._headers, self._settings.timeout_seconds)
        request = self._format.write_request(self.catalogue.decode(histories.take(batch.rows)), k)
        batch.reply = self._connection.post(request)
        return True

    def _settle(self, batch: _Batch, reply: Future[Reply], k: int, meter: Meter) -> bool:
        """Record the answers and return True, or arrange another attempt, or raise."""
        outcome = self._read(reply, len(batch.rows))
        if isinstance(outcome, Failure):
            self._retry_or_raise(batch, outcome)
            return False
        self._pace.answered(time.monotonic())
        meter.record(batch.rows, self._reader.encode(outcome, k))
        return True

    def _read(self, future: Future[Reply], calls: int) -> list[list[str]] | Failure:
        try:
            reply = future.result()
            if reply.status // 100 != 2:
                return diagnose(reply)
            lists = self._format.read_answer(reply.body, calls)
            if not self.exposes_scores and self._reader.answers - self._reader.empty < _ANSWERS_SEARCHED_FOR_SCORES:
                self.exposes_scores = self._format.shows_scores(reply.body, calls)
            return lists
        except NoReplyError as error:
            return Failure(str(error))
        except WireError as error:
            return Failure("an unreadable answer", str(error), "check preset and [format]")

    def _retry_or_raise(self, batch: _Batch, failure: Failure) -> None:
        is_news = failure.kind not in self._failed_calls
        self._failed_calls[failure.kind] += len(batch.rows)
        quote = f" ({self._quote(failure.detail)})" if failure.detail.strip() else ""
        if failure.passing and self._pace.failed(
            batch.attempts, time.monotonic(), refused=failure.refused, retry_after=failure.retry_after
        ):
            if is_news:
                hint = " Lower calls_per_second if this goes on." if failure.refused else ""
                say(f"Retrying after {failure.kind}{quote}. Every attempt counts against the budget.{hint}")
            return
        cause = f"{self._address} gave {failure.kind}"
        if failure.passing:
            cause += f" on attempt {batch.attempts.failures}"
        advice = failure.advice
        if failure.retry_after > self._settings.patience_seconds:
            advice = f"it asks for a wait of {failure.retry_after:,.0f} seconds, which is more than patience_seconds"
        advice = f": {advice}" if advice else ""
        # An audit reports on a target that stopped, so a fault in the target's description must not pass for a stop.
        throttled = failure.passing and failure.refused
        if throttled or (self._pace.has_answered and (failure.passing or failure.refused)):
            raise TargetStoppedError(f"{cause}{advice}")
        raise RecwardenError(f"{cause}{quote}{advice}")

    def _quote(self, said: str) -> str:
        """The server's words, safe for a terminal."""
        line = " ".join(self._secrets.strike(said).split())[:_LONGEST_QUOTE]
        return "".join(character for character in line if character.isprintable())
