"""The answer to GET_PRIORITY, which `condor_userprio -legacy` and `-grouprollup` ask for."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence

from classads.ad import ClassAd
from negotiator.cycle.jobs.limits import limits_in
from negotiator.pools.accounting import lineage

_SUMMED = ("ResourcesUsed", "WeightedResourcesUsed", "AccumulatedUsage", "WeightedAccumulatedUsage")


def priority_table(ads: Sequence[ClassAd], *, rolled_up: bool) -> dict[str, object]:
    """Return one ad, whose names end in the number of a row. Groups come first, each before its subgroups."""
    groups = sorted((ad for ad in ads if ad.flag("IsAccountingGroup")), key=lambda ad: len(_lineage(ad)))
    rows = [with_parent(_rolled_up(group, groups) if rolled_up else group) for group in groups]
    rows += [ad for ad in ads if not ad.flag("IsAccountingGroup")]
    updated_at = max((ad.integer("LastUpdate", 0) for ad in ads), default=int(time.time()))
    return {"NumSubmittors": len(rows), "LastUpdate": updated_at, **numbered(rows)}


def limits_in_use(claimed: Iterable[ClassAd]) -> dict[str, object]:
    """Return how much of each concurrency limit these slots hold, as `condor_userprio -long` prints it."""
    held: dict[str, float] = defaultdict(float)
    for slot in claimed:
        for name, amount in limits_in(slot.string("ConcurrencyLimits", "")).items():
            held["ConcurrencyLimit_" + re.sub(r"\W", "_", name, flags=re.ASCII)] += amount
    return dict(held)


def numbered(rows: Iterable[ClassAd]) -> dict[str, object]:
    return {f"{name}{number}": row[name] for number, row in enumerate(rows, 1) for name in row}


def with_parent(group: ClassAd) -> ClassAd:
    """In this table, and at the collector, a group's `AccountingGroup` names its parent."""
    return group.updated({"AccountingGroup": _lineage(group)[:2][-1]})


def _lineage(group: ClassAd) -> list[str]:
    return lineage(group.string("Name", ""))


def _rolled_up(group: ClassAd, groups: Sequence[ClassAd]) -> ClassAd:
    """Give a group the usage of its subgroups too. Without their times it would be hidden as inactive."""
    subtree = [ad for ad in groups if group.string("Name") in _lineage(ad)]
    return group.updated(
        {
            **{key: sum(ad.number(key, 0) for ad in subtree) for key in _SUMMED},
            "BeginUsageTime": min(
                filter(None, (ad.integer("BeginUsageTime", 0) for ad in subtree)), default=0
            ),
            "LastUsageTime": max(ad.integer("LastUsageTime", 0) for ad in subtree),
        }
    )
