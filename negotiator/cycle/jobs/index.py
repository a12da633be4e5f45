"""Sorts a snapshot's jobs into groups, and keeps them sorted from cycle to cycle as jobs come and go."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from itertools import count
from sys import intern

from classads.ad import ClassAd, assembled
from negotiator.cycle.jobs.requests import IdleJob, IdleJobs, JobGroup, Request
from negotiator.model.changes import ListChanges
from negotiator.model.jobs import PRIORITY_KEYS, SCHEDD_ORDER, JobKey, is_idle, schedd_of
from negotiator.model.requests import ResourceRequest, is_provisional, with_id

_PRIORITIES = (SCHEDD_ORDER.lower(), *PRIORITY_KEYS)
# Jobs start out apart if they differ in whose they are, or in what nearly every judgement reads.
_FIRST_KEYS = (
    *("jobstatus", "user", "owner", "accountinggroup"),
    *("requirements", "rank", "concurrencylimits", "requestcpus", "requestmemory", "requestdisk"),
)
_FIRST_KEYS_AND_PRIORITIES = _FIRST_KEYS + _PRIORITIES
_AGREED = frozenset(_FIRST_KEYS)
_arrivals = count()

_Filed = tuple[Hashable, IdleJob]
"""A key that is equal for the jobs that start out in one request, and a run of such jobs."""


class JobReader:
    """Reads from a job's ad where it stands in its queue. What jobs share is read once, and stored once."""

    def __init__(self) -> None:
        self._kinds: dict[Hashable, Hashable] = {}
        self._shared: dict[Hashable, tuple[Hashable, tuple[float, ...]]] = {}

    def job(self, ad: ClassAd) -> _Filed:
        kind, urgency = self._common(ad)
        cluster, proc = ad.integer("ClusterId", 0), ad.integer("ProcId", 0)
        schedd = intern(schedd_of(ad) or "")
        fields = urgency, cluster, proc, schedd, 0, next(_arrivals), ad, f"{cluster}.{proc}", 1, None
        return kind, tuple.__new__(IdleJob, fields)  # several times faster than the constructor

    def runs(self, request: ResourceRequest) -> Iterator[_Filed]:
        for cluster, proc, size in sorted(request.ids):
            kind, job = self.job(with_id(request.ad, cluster, proc))
            kind = (kind, request.submitter) if request.submitter else kind
            run = job._replace(size=size, source=request)
            yield kind, run
        if request.unnamed:
            last = run.part(run.size - 1, request.unnamed)
            yield kind, last._replace(after=1, id=f"{last.id}+1")

    def _common(self, ad: ClassAd) -> tuple[Hashable, tuple[float, ...]]:
        glance = ad.glance(_FIRST_KEYS_AND_PRIORITIES), ad.layout
        if (shared := self._shared.get(glance)) is None:
            kind = frozenset([ad.signature(_FIRST_KEYS)])  # unlike a tuple, it remembers its hash
            urgency = tuple(-ad.number(name, 0) for name in _PRIORITIES)
            shared = self._shared[glance] = self._kinds.setdefault(kind, kind), urgency
        return shared


class JobIndex:
    """The plain jobs of the latest snapshot. Only ads and requests that are new objects are read."""

    def __init__(self) -> None:
        self._changes = ListChanges[ClassAd | ResourceRequest]()
        self._filed: dict[int, Sequence[_Filed]] = {}
        self._others: dict[int, list[ClassAd]] = {}
        self._limited: dict[int, ClassAd] = {}
        self._groups: dict[Hashable, JobGroup] = {}
        self._by_cluster: dict[tuple[int, str], dict[int, _Filed]] = defaultdict(dict)
        self._withdrawn: list[tuple[_Filed, list[_Filed]]] = []  # a run, and the parts put in its place

    def update(self, items: Sequence[ClassAd | ResourceRequest], is_plain: Callable[[ClassAd], bool]) -> None:
        """Take the jobs of a new snapshot. Those that are not plain go into `others`, and into no group."""
        self._restore()
        gone, new = self._changes.update(items)
        if len(self._changes.present) < len(items):  # an ad that is listed twice counts twice
            self._forget(gone)
            copies = [assembled(it.layout, it.entries) if isinstance(it, ClassAd) else it for it in items]
            gone, new = self._changes.update(copies)
        self._forget(gone)
        reader, arrived = JobReader(), list[_Filed]()
        for item in new:
            if isinstance(item, ResourceRequest):
                if is_plain(item.ad):
                    arrived += self._filed.setdefault(id(item), list(reader.runs(item)))
                else:
                    self._others[id(item)] = list(item.jobs())
            elif is_plain(item):
                arrived += self._filed.setdefault(id(item), (reader.job(item),))
                if "allowedexecuteduration" in item.layout.index and not is_idle(item):
                    self._limited[id(item)] = item
            else:
                self._others[id(item)] = [item]
        self._add(arrived)

    @property
    def others(self) -> list[ClassAd]:
        return [ad for ads in self._others.values() for ad in ads]

    def running_with_a_limit(self) -> list[ClassAd]:
        """The plain jobs that are not idle, and have an `AllowedExecuteDuration`."""
        return list(self._limited.values())

    def withdraw(self, keys: Collection[JobKey]) -> list[IdleJob]:
        """Leave these jobs out until the next `update`. Return those of them that were there."""
        procs: dict[tuple[int, str], set[int]] = defaultdict(set)
        for key in keys:
            if not is_provisional(key.id):
                cluster, proc = map(int, key.id.split("."))
                procs[cluster, key.schedd or ""].add(proc)
        found: list[IdleJob] = []
        for place, wanted in procs.items():
            for kind, run in list(self._by_cluster.get(place, {}).values()):
                if run.size == 1 and run.proc not in wanted:
                    continue
                skips = sorted(proc - run.proc for proc in wanted if 0 <= proc - run.proc < run.size)
                if skips and not run.after:
                    found += (run.part(skip, 1) for skip in skips)
                    self._replace((kind, run), [(kind, part) for part in _around(run, skips)])
        return found

    def requests(self) -> list[Request]:
        return sorted(Request(IdleJobs(group), _AGREED) for group in self._groups.values())

    def _forget(self, items: Iterable[ClassAd | ResourceRequest]) -> None:
        for key in map(id, items):
            self._others.pop(key, None)
            self._limited.pop(key, None)
            for filed in self._filed.pop(key, ()):
                self._remove(filed)

    def _replace(self, filed: _Filed, parts: list[_Filed]) -> None:
        self._remove(filed)
        self._add(parts)
        self._withdrawn.append((filed, parts))

    def _restore(self) -> None:
        while self._withdrawn:
            filed, parts = self._withdrawn.pop()
            for part in parts:
                self._remove(part)
            self._add([filed])

    def _add(self, arrived: Iterable[_Filed]) -> None:
        by_kind: dict[Hashable, list[IdleJob]] = defaultdict(list)
        for filed in arrived:
            by_kind[filed[0]].append(run := filed[1])
            self._by_cluster[run.cluster, run.schedd][id(run)] = filed
        for kind, runs in by_kind.items():
            if kind not in self._groups:
                self._groups[kind] = JobGroup(runs)
                continue
            for run in sorted(runs):
                self._groups[kind].add(run)

    def _remove(self, filed: _Filed) -> None:
        kind, run = filed
        self._groups[kind].remove(run)
        if not self._groups[kind].size:
            del self._groups[kind]
        cluster = self._by_cluster[run.cluster, run.schedd]
        del cluster[id(run)]
        if not cluster:
            del self._by_cluster[run.cluster, run.schedd]


def _around(run: IdleJob, skips: list[int]) -> Iterator[IdleJob]:
    """What is left of a run without the jobs at these places."""
    for start, end in zip([-1, *skips], [*skips, run.size], strict=True):
        if end - start > 1:
            yield run.part(start + 1, end - start - 1)


def group_alike(ads: Iterable[ClassAd]) -> list[Request]:
    """The requests that these jobs start out in, whatever their status."""
    parts: dict[Hashable, list[IdleJob]] = defaultdict(list)
    for kind, job in map(JobReader().job, ads):
        parts[kind].append(job)
    return sorted(Request(IdleJobs(jobs), _AGREED) for jobs in parts.values())
