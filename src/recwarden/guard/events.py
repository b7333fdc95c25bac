"""The guard's counts, and its log of decisions. Neither ever holds a history or an API key."""

import json
import logging
import time
from collections import Counter
from datetime import UTC, datetime

logger = logging.getLogger("recwarden.guard")
OUTCOMES = {
    "served": "Answered",
    "would_refuse": "Answered, but refused if enforcing",
    "refused": "Refused with 429",
    "decoyed": "Answered with decoys",
    "invalid": "Refused as unreadable or past a limit",
    "unread": "Request or answer not understood",
    "failed": "The model gave an error",
}


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


class Events:
    def __init__(self) -> None:
        self.requests: Counter[str] = Counter()
        """On guarded routes, by which of `OUTCOMES` they had."""
        self.counts: Counter[str] = Counter()

    def note(self, event: str, **facts: object) -> None:
        self.counts[event] += 1
        _log(logging.INFO, event, facts)

    def warn(self, event: str, **facts: object) -> None:
        self.counts[event] += 1
        _log(logging.WARNING, event, facts)

    def warn_seldom(self, event: str, **facts: object) -> None:
        """Counts each, and logs the first, the tenth, the hundredth and so on, so that no client can fill the log."""
        self.counts[event] += 1
        if str(self.counts[event]).rstrip("0") == "1":
            _log(logging.WARNING, event, {"count": self.counts[event], **facts})


def _log(level: int, event: str, facts: dict[str, object]) -> None:
    logger.log(level, json.dumps({"time": moment(time.time()), "event": event, **facts}))
