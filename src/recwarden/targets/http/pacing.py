"""When to send: the rate cap, back-off, Retry-After, and when to give up. Times are seconds on one clock."""

import math
import random
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from recwarden.targets.http.settings import HttpSettings

_LONGEST_BACKOFF = 30.0
_FEWEST_ATTEMPTS = 3
_PATIENCE_AT_START = 5.0
"""A server that has never answered is more likely misdescribed than down."""


@dataclass
class Attempts:
    """How one request has fared."""

    failures: int = 0
    first_failure: float = math.inf
    due: float = -math.inf


class Pace:
    def __init__(self, settings: HttpSettings) -> None:
        self._settings = settings
        self._next_send = -math.inf
        self._last_answer = -math.inf

    @property
    def has_answered(self) -> bool:
        return self._last_answer > -math.inf

    def turn(self, attempts: Attempts) -> float:
        """The earliest time at which a request may be sent."""
        return max(attempts.due, self._next_send)

    def sent(self, calls: int, now: float) -> None:
        self._next_send = now + calls / self._settings.calls_per_second

    def answered(self, now: float) -> None:
        self._last_answer = now

    def failed(self, attempts: Attempts, now: float, *, refused: bool = False, retry_after: float = 0) -> bool:
        """Set the time of the next attempt, and say whether it is worth making. A refusal holds back every request."""
        backoff = min(self._settings.backoff_seconds * 2 ** min(attempts.failures, 30), _LONGEST_BACKOFF)
        attempts.failures += 1
        attempts.first_failure = min(attempts.first_failure, now)
        attempts.due = now + max(retry_after, backoff * random.uniform(0.75, 1))
        patience = self._settings.patience_seconds
        if retry_after > patience:
            return False
        if refused or retry_after:
            self._next_send = max(self._next_send, attempts.due)
        elif not self.has_answered:
            patience = min(patience, _PATIENCE_AT_START)
        silence = attempts.due - max(attempts.first_failure, self._last_answer)
        return silence <= patience or attempts.failures < _FEWEST_ATTEMPTS


def read_retry_after(header: str, now: datetime) -> float:
    """The seconds to wait, from a number or an HTTP date. 0 if the header is neither."""
    try:
        seconds = float(header)
    except ValueError:
        try:
            moment = parsedate_to_datetime(header)
        except ValueError, OverflowError:
            return 0.0
        seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - now).total_seconds()
    return seconds if 0 < seconds < math.inf else 0.0
