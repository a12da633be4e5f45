"""The daemon's Prometheus metrics. Each label has a bounded number of values."""

import collections
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from negotiator.model.events import EvictionOutcome, LoggedEvent, Matched
from negotiator.model.plan import Cause, Plan, Reason
from negotiator.pools import clock

MAX_NAMED = 50
_MAX_LABEL_LENGTH = 120
_OTHERS = "<other>"
_PHASES = ("snapshot", "negotiate", "deliver")
_SECONDS = (0.005, 0.02, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)


class Metrics(Collector):
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self._plan = Plan(now=0)
        self._cycle_seconds = Histogram(
            "negotiator_cycle_seconds",
            "Time of a cycle",
            ["phase"],
            buckets=_SECONDS,
            registry=self._registry,
        )
        self.failed_cycles = self._counter("failed_cycles", "Cycles that ended in an error")
        self.refused_reconfigs = self._counter("refused_reconfigs", "Reloads of a policy that was bad")
        self._matches = self._counter("matches", "Matches that the pool accepted")
        self._evictions = self._counter("evictions", "Evictions decided", "reason")
        self._spared = self._counter("spared_evictions", "Evictions that were decided and never happened")
        self._lost = self._counter("lost_cpu_seconds", "Work thrown away by evictions", "reason")
        self._idle = Gauge("negotiator_idle_jobs", "Jobs left waiting", ["reason"], registry=self._registry)
        lag = Gauge("negotiator_clock_lag_seconds", "Behind the system's clock", registry=self._registry)
        lag.set_function(clock.lag)
        ProcessCollector(registry=self._registry)
        self._registry.register(self)
        for phase in _PHASES:
            self._cycle_seconds.labels(phase)
        for cause in Cause:
            self._evictions.labels(cause)
            self._lost.labels(cause)
        self.cycle_ended(self._plan, collections.Counter())

    def register(self, collector: Collector) -> None:
        self._registry.register(collector)

    def phase(self, name: str) -> AbstractContextManager[object]:
        return self._cycle_seconds.labels(name).time()

    def cycle_ended(self, plan: Plan, counts: collections.Counter[Reason]) -> None:
        self._plan = plan
        for reason in Reason:
            self._idle.labels(reason).set(counts[reason])

    def observe(self, event: LoggedEvent, is_new: bool) -> None:
        if isinstance(event, Matched):
            self._matches.inc()
            return
        self._evictions.labels(event.reason).inc(is_new)
        self._spared.inc(event.outcome is EvictionOutcome.SPARED)
        self._lost.labels(event.reason).inc(max(0, event.lost_cpu_seconds))

    def text(self) -> str:
        return generate_latest(self._registry).decode()

    def collect(self) -> Iterable[Metric]:
        """Yield the gauges that are read directly from the last plan."""
        plan = self._plan
        yield GaugeMetricFamily("negotiator_last_cycle_timestamp_seconds", "When it began", plan.now)
        yield GaugeMetricFamily("negotiator_slots", "Slots in the last cycle", plan.counts.get("slots", 0))
        yield from largest(
            "submitter",
            {"usage": "Slot weight held", "due": "Slot weight due by fair share"},
            {share.submitter: (share.usage, share.due) for share in plan.shares},
        )
        yield from largest(
            "group",
            {"usage": "Slot weight held", "quota": "Own quota", "demand": "Slot weight wanted"},
            {share.group: (share.usage, share.quota, share.demand) for share in plan.groups},
        )

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"negotiator_{name}", meaning, labels, registry=self._registry)


def label_text(name: str) -> str:
    """A user's text as a label: cut short, and with `?` for each control character."""
    return "".join(letter if letter.isprintable() else "?" for letter in name[:_MAX_LABEL_LENGTH])


def largest(
    label: str, meanings: Mapping[str, str], rows: Mapping[str, tuple[float, ...]]
) -> Iterable[Metric]:
    """Yield one gauge per column of `rows`. The `MAX_NAMED` largest rows keep their names; the rest are
    summed as `<other>`.
    """
    names = sorted(rows, key=lambda name: (-max(rows[name]), name))
    for column, (measure, meaning) in enumerate(meanings.items()):
        totals: dict[str, float] = collections.defaultdict(float)
        for place, name in enumerate(names):
            totals[label_text(name) if place < MAX_NAMED else _OTHERS] += rows[name][column]
        family = GaugeMetricFamily(f"negotiator_{label}_{measure}", meaning, labels=[label])
        for name, total in totals.items():
            family.add_metric([name], total)
        yield family
