"""The guard's counts, and its log of decisions. Neither ever holds a history or an API key."""

import json
import logging
from collections import Counter
from datetime import UTC, datetime

logger = logging.getLogger("recwarden.guard")


def moment(seconds: float | None = None) -> str:
    return (datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)).isoformat(
        timespec="seconds"
    )


class Events:
    def __init__(self) -> None:
        self.requests: Counter[str] = Counter()
        """On guarded routes, by outcome."""
        self.counts: Counter[str] = Counter()

    def note(self, event: str, **facts: object) -> None:
        self._log(logging.INFO, event, facts)

    def warn(self, event: str, **facts: object) -> None:
        self._log(logging.WARNING, event, facts)

    def warn_seldom(self, event: str, **facts: object) -> None:
        """Counts each, and logs the first, the tenth, the hundredth and so on, so that no client can fill the log."""
        self.counts[event] += 1
        if str(self.counts[event]).rstrip("0") == "1":
            logger.warning(json.dumps({"time": moment(), "event": event, "count": self.counts[event], **facts}))

    def _log(self, level: int, event: str, facts: dict[str, object]) -> None:
        self.counts[event] += 1
        logger.log(level, json.dumps({"time": moment(), "event": event, **facts}))
