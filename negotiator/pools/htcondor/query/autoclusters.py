"""Asks a schedd for its idle jobs in groups, which is cheaper than job by job. Each group lists its ids."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from classads.ad import ClassAd
from classads.nodes import Expr, literal
from classads.parser import parse
from negotiator.model.jobs import PRIORITY_KEYS, id_order, job_id
from negotiator.model.requests import ID_KEYS, IdRange, ranges_of
from negotiator.pools.htcondor.cedar.ads import AdDecoder
from negotiator.pools.htcondor.cedar.errors import PeerError
from negotiator.pools.htcondor.cedar.messages import WireAd
from negotiator.pools.htcondor.peers.schedd import Schedd

ACCOUNT = ("user", "owner", "accountinggroup")

_ABOUT_THE_GROUP = ("Id", "JobCount", "JobIds")
_TABLE_SIZE = 4093
_IN_NO_AUTOCLUSTER = parse("AutoClusterId =?= undefined && JobStatus == 1")


class AlikeJobs(NamedTuple):
    """Jobs that agree on all the attributes in `ad`."""

    ad: ClassAd
    ids: str  # in order, with spaces between


def grouped(schedd: Schedd, constraint: Expr, keys: Collection[str], decoder: AdDecoder) -> list[AlikeJobs]:
    """Return the jobs that meet the constraint, grouped by their values for `keys`.

    The schedd tests the groups against the constraint too, so `keys` must include all that it reads.
    """

    def read(wire: WireAd) -> AlikeJobs:
        return AlikeJobs(decoder.decode(wire.without(_ABOUT_THE_GROUP)), wire.field("JobIds") or "")

    return [group for group in schedd.groups(constraint, keys, read) if group.ids]


def autocluster_keys(schedd: Schedd, decoder: AdDecoder) -> frozenset[str]:
    """Attributes on which the jobs of each autocluster are known to agree."""
    for job in schedd.jobs(parse("AutoClusterId >= 0"), ["AutoClusterAttrs"], decoder.read, LimitResults=1):
        names = job.string("AutoClusterAttrs", "").lower().split(",")
        if "requirements" in names:  # those after it may be significant for this one job only
            return frozenset(names[: names.index("requirements") + 1])
    return frozenset()


def autocluster_ads(schedd: Schedd, decoder: AdDecoder) -> dict[int | None, ClassAd]:
    ads = schedd.autoclusters(literal(True), lambda wire: decoder.decode(wire.without(["JobCount"])))
    return {ad.integer("AutoClusterId"): ad for ad in ads}


def id_ranges(ids: Sequence[str]) -> tuple[IdRange, ...]:
    """These ids, which are in order, as ranges."""
    try:
        (cluster, first), (last_cluster, last) = id_order(ids[0]), id_order(ids[-1])
        if (cluster, first + len(ids)) == (last_cluster, last + 1):
            return (IdRange(cluster, first, len(ids)),)
        return ranges_of((cluster, proc) for cluster, proc in map(id_order, ids))
    except ValueError:
        raise PeerError("it sent garbled job ids") from None


def urgency(job: ClassAd) -> tuple[float, ...]:
    """The priorities by which a schedd sorts one submitter's jobs. Job ids only break ties."""
    return tuple(-job.number(name, 0) for name in PRIORITY_KEYS)


def among(autoclusters: Iterable[int]) -> str:
    """Return a constraint that selects the jobs of these autoclusters, and perhaps of a few more.

    It looks the number up in a string. A schedd would copy a list for each job, which costs fifteen times as
    much.
    """
    places = {number % _TABLE_SIZE for number in autoclusters}
    table = "".join("1" if place in places else "0" for place in range(max(places, default=0) + 1))
    return f'substr("{table}", AutoClusterId % {_TABLE_SIZE}, 1) =?= "1"'


class RequestedJobs:
    """Finds out which jobs some requests stand for, since a request names only its first job.

    `keys` are further attributes to read from those jobs. The jobs of one request may differ in them.
    """

    def __init__(
        self, schedd: Schedd, requests: Sequence[ClassAd], keys: Collection[str], decoder: AdDecoder
    ) -> None:
        keys = {"autoclusterid", "jobstatus", *PRIORITY_KEYS, *keys}
        self._groups: dict[Hashable, list[AlikeJobs]] = defaultdict(list)
        self._queues: dict[Hashable, tuple[list[str], list[ClassAd]]] = {}
        self._former_autocluster: dict[str, Hashable] = {}  # by the id of a request's first job
        if numbers := [ad.integer("AutoClusterId", 0) for ad in requests if not is_outdated(ad)]:
            for group in grouped(schedd, parse(f"{among(numbers)} && JobStatus == 1"), keys, decoder):
                self._groups[group.ad.integer("AutoClusterId")].append(group)
        if outdated := list(filter(is_outdated, requests)):
            # A request has the attributes that its jobs agreed on. Those give the old autoclusters.
            agreed = tuple(sorted({key for ad in outdated for key in ad.layout.index} - ID_KEYS))
            firsts = set(map(job_id, outdated))
            for group in grouped(schedd, _IN_NO_AUTOCLUSTER, keys.union(agreed), decoder):
                self._groups[former := group.ad.signature(agreed)].append(group)
                self._former_autocluster |= dict.fromkeys(firsts.intersection(group.ids.split()), former)

    def of(self, request: ClassAd) -> Iterator[tuple[str, ClassAd]]:
        """Yield the id and further attributes of each of the request's jobs, in the schedd's order.

        Idle jobs that are ahead of the request's first job are left out, because they already have a match.
        """
        autocluster = self._former_autocluster.get(job_id(request), request.integer("AutoClusterId"))
        if autocluster not in self._queues:
            self._queues[autocluster] = _in_order(self._groups[autocluster])
        ids, ads = self._queues[autocluster]
        try:
            start = ids.index(job_id(request))
        except ValueError:  # it has started or gone since
            start = 0
        for place in range(start, len(ids)):
            if ads[place] is ads[start] or ads[place].signature(ACCOUNT) == ads[start].signature(ACCOUNT):
                yield ids[place], ads[place]


def is_outdated(request: ClassAd) -> bool:
    """Whether the request comes from an autocluster that the schedd has dissolved.

    A schedd dissolves all its autoclusters when it is told of a new significant attribute. A busy one goes on
    offering their requests for a minute or more, and those lack the new attribute.
    """
    return "autoclusterid" not in request.layout.index


def _in_order(groups: list[AlikeJobs]) -> tuple[list[str], list[ClassAd]]:
    ids: list[str] = []
    ads: list[ClassAd] = []
    for _, tied in groupby(sorted(groups, key=lambda it: urgency(it.ad)), lambda it: urgency(it.ad)):
        first, *others = tied
        if others:
            jobs = {job: group.ad for group in (first, *others) for job in group.ids.split()}
            ids += (in_order := sorted(jobs, key=lambda job: id_ranges([job])))
            ads += map(jobs.__getitem__, in_order)
        else:
            ids += (in_order := first.ids.split())
            ads += [first.ad] * len(in_order)
    return ids, ads
