"""Gives a ClusterId and ProcId to job ads that lack them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import count

from classads.ad import ClassAd
from negotiator.model.gang.ad import is_gang_ad


def numbered(ads: Sequence[ClassAd], first_cluster: int) -> Sequence[ClassAd]:
    """Return the ads with their missing ids filled in.

    Consecutive jobs without a ClusterId share a new one. A gang ad gets its own.
    """
    if all(ad.entry("clusterid") and ad.entry("procid") for ad in ads):
        return ads
    return list(_with_procs(list(_with_clusters(ads, first_cluster))))


def _with_clusters(ads: Sequence[ClassAd], first_cluster: int) -> Iterator[ClassAd]:
    taken = {ad.integer("ClusterId") for ad in ads}
    unused = (cluster for cluster in count(first_cluster) if cluster not in taken)
    shared: int | None = None
    procs: set[int] = set()
    for ad in ads:
        if "ClusterId" in ad:
            yield ad
        elif is_gang_ad(ad):
            shared = None
            yield ad.updated({"ClusterId": next(unused)})
        else:
            proc = ad.integer("ProcId")
            if shared is None or proc in procs:
                shared, procs = next(unused), set()
            if proc is not None:
                procs.add(proc)
            yield ad.updated({"ClusterId": shared})


def _with_procs(ads: Sequence[ClassAd]) -> Iterator[ClassAd]:
    taken = {(ad.integer("ClusterId"), ad.integer("ProcId")) for ad in ads}
    counters: dict[int | None, Iterator[int]] = {}
    for ad in ads:
        if "ProcId" in ad or is_gang_ad(ad):
            yield ad
        else:
            cluster = ad.integer("ClusterId")
            procs = counters.setdefault(cluster, count())
            yield ad.updated({"ProcId": next(proc for proc in procs if (cluster, proc) not in taken)})
