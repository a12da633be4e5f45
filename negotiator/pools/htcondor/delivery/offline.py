"""Tells the collector of matches with offline slots, so that `condor_rooster` wakes their machines."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from classads.ad import ClassAd
from negotiator.model.plan import Match
from negotiator.pools.htcondor.delivery.offers import Offers
from negotiator.pools.htcondor.peers.collector import Collector
from negotiator.pools.htcondor.peers.commands import Command


def report_offline_matches(
    collector: Collector, matches: Iterable[Match], slots: Mapping[str, ClassAd], offers: Offers, now: int
) -> None:
    by_slot: dict[str, list[dict[str, object]]] = defaultdict(list)
    counts: dict[str, int] = defaultdict(int)
    for match in matches:
        if match.slot in slots and slots[match.slot].flag("Offline") and (offer := offers.of(match)):
            count = match.request.count if match.request else 1
            counts[match.slot] += count
            autocluster = offer.job.integer("AutoClusterId", -1)
            by_slot[match.slot].append(
                {"Scheduler": offer.submitter.address, "AutoclusterID": autocluster, "RequestCount": count}
            )
    updates = []
    for name, requests in by_slot.items():
        slot = slots[name]
        address = dict.fromkeys(("MyAddress", "StartdIpAddr"), slot.string("MyAddress", ""))
        matched = {"MachineLastMatchTime": now, "MachineMatchCount": counts[name], "OfflineMatches": requests}
        updates.append({"Name": name, **address, **matched})
        # The rule that wakes a machine is evaluated in its first slot.
        first = slot.string("OfflinePrimarySlotName") or re.sub(r"^([^0-9@]*)[0-9][^@]*@", r"\g<1>1@", name)
        if first in slots and (number := slot.integer("SlotID")) is not None:
            updates.append({"Name": first, **address, f"slot{number}_MachineLastMatchTime": now})
    if updates:
        collector.tell([(Command.MERGE_STARTD_AD, update) for update in updates])
