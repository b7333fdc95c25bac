"""The guard's figures for Prometheus."""

from collections.abc import Iterator

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from recwarden.guard.core import Guard
from recwarden.guard.events import OUTCOMES

_COUNTS = {
    "calls": "Answered calls. Each row of a batch is one",
    "calls_unexamined": "Calls that detection had no room or time for",
    "flagged": "Flags that this process raised",
    "flag_overflow": "Alarms that raised no flag, because the cap on flags was reached",
    "global_alarm": "Alarms of the global monitor",
    "detector_error": "Batches on which detection failed",
    "short_list": "Answers whose list was shorter than those of the fit",
    "store_down": "Times that the shared store was lost",
    "untrusted_proxy": "Requests that were forwarded by a proxy that is not trusted",
}


class _Collector(Collector):
    def __init__(self, guard: Guard) -> None:
        self._guard = guard

    def collect(self) -> Iterator[Metric]:
        guard = self._guard
        requests = CounterMetricFamily("recwarden_requests", "Requests on guarded routes", labels=["outcome"])
        for outcome in OUTCOMES:
            requests.add_metric([outcome], guard.events.requests[outcome])
        yield requests
        for name, meaning in _COUNTS.items():
            yield CounterMetricFamily(f"recwarden_{name}", meaning, guard.events.counts[name])
        gauges = {
            "enforcing": ("0 while it only observes", guard.settings.enforce),
            "store_up": ("0 while the shared store cannot be reached", guard.store.up),
            "accounts": ("Accounts whose records this process holds", len(guard.store)),
            "flags": ("Accounts that are flagged now", len(guard.store.flags.all_active(guard.clock()))),
            "global_level": (
                "The global monitor's smoothed answer, from 0 to 1",
                guard.watch.level if guard.watch else 0,
            ),
            "drift": (
                "The largest shift of a feature since calibration, in standard deviations",
                guard.drift.worst()[0],
            ),
        }
        for name, (meaning, value) in gauges.items():
            yield GaugeMetricFamily(f"recwarden_{name}", meaning, float(value))


def exposition(guard: Guard) -> tuple[bytes, str]:
    """A body, and its content type."""
    registry = CollectorRegistry(auto_describe=False)
    registry.register(_Collector(guard))
    return generate_latest(registry), CONTENT_TYPE_LATEST
