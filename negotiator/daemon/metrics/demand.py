"""The `negotiator_template_demand` gauge, which tells an autoscaler how many slots to add."""

import threading
from collections.abc import Callable, Iterable

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from negotiator.advice.demand import template_demand
from negotiator.daemon.last_cycle import LastCycle
from negotiator.daemon.metrics.registry import label_text
from policies.policy import Policy


class TemplateDemand(Collector):
    """Computing the demand takes a trial cycle, so it is done only on a scrape, and at most once per
    cycle.
    """

    def __init__(self, last_cycle: Callable[[], LastCycle], policy: Callable[[], Policy]) -> None:
        self._last_cycle, self._policy = last_cycle, policy
        self._lock = threading.Lock()
        self._number = 0
        self._demand: dict[str, int] = {}

    def collect(self) -> Iterable[Metric]:
        family = GaugeMetricFamily(
            "negotiator_template_demand",
            "More slots of a template that waiting jobs would use",
            labels=["template"],
        )
        with self._lock:
            last = self._last_cycle()
            if last.number != self._number:
                self._demand = template_demand(last.snapshot, self._policy(), last.plan)
                self._number = last.number
            for name, count in self._demand.items():
                family.add_metric([label_text(name)], count)
        yield family
