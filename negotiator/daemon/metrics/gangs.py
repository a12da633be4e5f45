"""Metrics of gangs' phases and of jobs' outcomes. They are read from the pool at each scrape."""

from collections import Counter
from collections.abc import Callable, Iterable

from attrs import astuple, fields
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from negotiator.daemon.gang_health import health_and_placements
from negotiator.daemon.metrics.registry import largest
from negotiator.model.outcomes import Outcome
from negotiator.model.plan import Plan
from negotiator.pools.gang_controller.status import CONDITIONS, Phase, RoleCounts
from negotiator.pools.protocol import Pool

_COUNTS = {each.name: f"The {each.name.replace('_', ' ')} of a gang" for each in fields(RoleCounts)}


class GangMetrics(Collector):
    def __init__(self, pool: Pool, last_plan: Callable[[], Plan]) -> None:
        self._pool, self._last_plan = pool, last_plan

    def collect(self) -> Iterable[Metric]:
        lives = [life for life, _ in health_and_placements(self._pool, self._last_plan())]
        phases = GaugeMetricFamily("negotiator_gangs", "Gangs in a phase", labels=["phase"])
        yield _filled(phases, Phase, Counter(life.phase for life in lives))
        holding = Counter(each.type for life in lives for each in life.conditions if each.status)
        conditions = GaugeMetricFamily(
            "negotiator_gang_conditions", "Gangs it is true of", labels=["condition"]
        )
        yield _filled(conditions, CONDITIONS, holding)
        counts = {f"{life.gang}#{life.jobs[0].partition('.')[0]}": astuple(life.counts) for life in lives}
        yield from largest("gang", _COUNTS, counts)
        if self._pool.local:
            ended = CounterMetricFamily(
                "negotiator_ended_jobs", "Jobs that left the queue", labels=["outcome"]
            )
            yield _filled(ended, Outcome, self._pool.local.queue.outcomes)


def _filled(
    family: GaugeMetricFamily | CounterMetricFamily, labels: Iterable[str], counts: Counter[str]
) -> Metric:
    for label in labels:
        family.add_metric([str(label)], counts[label])
    return family
