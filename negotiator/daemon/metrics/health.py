"""Metrics of a real pool's collectors and schedds, and of a shadow's agreement."""

from collections.abc import Callable, Iterable

from attrs import astuple
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from negotiator.daemon.metrics.registry import label_text, largest
from negotiator.model.agreement import ShadowTotals
from negotiator.model.pool_health import PoolHealth

_MAX_PEERS = 500
_TALLIES = {
    "shadow_slots": "Slots that the shadow would have handed out",
    "real_slots": "Slots that the pool's negotiator handed out",
    "agreed_slots": "Slots that both gave to the submitter",
}


class HealthMetrics(Collector):
    def __init__(self, health: Callable[[], PoolHealth]) -> None:
        self._health = health

    def collect(self) -> Iterable[Metric]:
        health, labels = self._health(), ["kind", "peer"]
        up = GaugeMetricFamily("negotiator_peer_up", "Whether the last exchange worked", labels=labels)
        success = GaugeMetricFamily(
            "negotiator_peer_last_success_timestamp_seconds", "When one last did", labels=labels
        )
        down_first = sorted(health.peers, key=lambda peer: peer.is_up)[:_MAX_PEERS]
        for key, peer in {(str(peer.kind), label_text(peer.name)): peer for peer in down_first}.items():
            up.add_metric(key, peer.is_up)
            success.add_metric(key, peer.last_success_at or 0)
        yield from (up, success)
        yield CounterMetricFamily("negotiator_full_reads", "Readings of all the slots", health.full_reads)
        yield CounterMetricFamily(
            "negotiator_stale_slots", "Slots that a full reading corrected", health.stale_slots
        )
        if health.shadow:
            yield from _shadow(health.shadow)


def _shadow(totals: ShadowTotals) -> Iterable[Metric]:
    yield CounterMetricFamily("negotiator_shadow_cycles", "Real cycles that were paired", totals.cycles)
    if (agreement := totals.overall.agreement) is not None:
        yield GaugeMetricFamily(
            "negotiator_shadow_agreement_ratio", "Slots that went to the same submitters", agreement
        )
    yield from largest(
        "submitter", _TALLIES, {name: astuple(it)[:3] for name, it in totals.submitters.items()}
    )
