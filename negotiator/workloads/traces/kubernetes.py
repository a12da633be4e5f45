"""Prepares a cluster's state and a manifest's jobs for a simulation. Neither says how long anything runs."""

from collections.abc import Sequence

from classads.ad import ClassAd
from classads.parser import parse
from negotiator.model.resources import resources_of
from negotiator.model.slots import BOUND_PODS
from negotiator.workloads.slot_ads import PODS_STAY
from negotiator.workloads.traces.trace import RUNTIME, Trace

_RUNTIME = parse("min({3600, AllowedExecuteDuration ?: 3600})")


def with_runtimes(ads: Sequence[ClassAd], source: str) -> Trace:
    warning = f"{source}: a manifest has no run times, so each pod runs for an hour, or until its deadline"
    return Trace(tuple(ad.updated({RUNTIME: _RUNTIME}) for ad in ads), (warning,), file=source)


def with_lasting_pods(slots: Sequence[ClassAd]) -> list[ClassAd]:
    """Shrink each Node to what its bound pods leave, because a simulation starts from the emptied pool."""

    def shrunk(slot: ClassAd) -> ClassAd:
        sizes = {f"TotalSlot{name}": amount for name, amount in resources_of(slot).items()}
        return slot.updated({**sizes, PODS_STAY: True})

    return [shrunk(slot) if BOUND_PODS in slot and slot.flag("PartitionableSlot") else slot for slot in slots]
