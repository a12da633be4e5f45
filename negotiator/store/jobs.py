"""The queue's job ads, in memory and on disk.

On disk a job is stored as its differences from the first job of its cluster, so a large cluster takes
little space.
"""

import json
import math
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice

from sortedcontainers import SortedSet

from classads.ad import ClassAd
from negotiator.model.packing import pack, unpack
from negotiator.store import history
from negotiator.store.database import Database
from negotiator.store.documents import load_document, save_document
from negotiator.store.opening import decoding

LAST_CLUSTER = "last_cluster"
_IDS_AT_ONCE = 200
_DELETE_JOBS = "DELETE FROM jobs WHERE cluster = ? AND proc IN (SELECT value FROM json_each(?))"


def id_of(job: ClassAd) -> tuple[int, int]:
    return job.integer("ClusterId", 0), job.integer("ProcId", 0)


class JobTable:
    """Jobs by id, such as "7.0". `published` is a copy for other threads, as of the last commit."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._last_cluster = load_document(database, LAST_CLUSTER, 0)
        self._jobs: dict[str, ClassAd] = {}
        self._sizes: Counter[int] = Counter()
        self._selections: dict[Callable[[ClassAd], bool], dict[str, ClassAd]] = {}
        with decoding(database.path):
            self._bases = {cluster: unpack(ad)[0] for cluster, ad in database.read("SELECT * FROM clusters")}
            for cluster, proc, differences in database.read("SELECT * FROM jobs ORDER BY cluster, proc"):
                self._set(cluster, proc, _restored(self._bases[cluster], differences))
        self._unpublished = False
        self.published: Mapping[str, ClassAd] = self._jobs.copy()
        self._order = SortedSet(map(id_of, self._jobs.values()))  # the ids of the published jobs
        self._order_lock = threading.Lock()
        self._entered_or_left: list[tuple[int, int]] = []

    @property
    def current(self) -> Mapping[str, ClassAd]:
        """The jobs with their uncommitted changes. Only for the state writer's thread."""
        return self._jobs

    def get(self, job_id: str) -> ClassAd | None:
        return self._jobs.get(job_id)

    def in_order(self, clusters: Collection[int] = ()) -> Iterator[ClassAd]:
        """The published jobs of some clusters, or of all, ordered by id. Any thread may call it."""
        jobs = self.published
        spans: list[tuple[int, float]] = [(cluster, cluster) for cluster in sorted(clusters)]
        for first, last in spans or [(0, math.inf)]:
            after = (first, -1)
            while page := self._ids_between(after, (last, math.inf)):
                found = (jobs.get(f"{cluster}.{proc}") for cluster, proc in page)
                yield from (job for job in found if job is not None)
                after = page[-1]

    def sample(self, most: int) -> list[ClassAd]:
        """All published jobs, or if they are more than `most`, the last of each of the first clusters."""
        jobs, ids = self.published, list[tuple[int, int]]()
        if len(jobs) <= most:
            return list(jobs.values())
        with self._order_lock:
            place = 0
            while place < len(self._order) and len(ids) < most:
                place = self._order.bisect((self._order[place][0], math.inf))
                ids.append(self._order[place - 1])
        return [job for cluster, proc in ids if (job := jobs.get(f"{cluster}.{proc}")) is not None]

    def selected(self, test: Callable[[ClassAd], bool]) -> list[ClassAd]:
        """The current jobs that pass a test. After the first call, only jobs that change are tested."""
        if test not in self._selections:
            self._selections[test] = {name: job for name, job in self._jobs.items() if test(job)}
        return list(self._selections[test].values())

    def new_cluster(self) -> int:
        self._database.on_rollback(partial(setattr, self, "_last_cluster", self._last_cluster))
        self._last_cluster += 1
        save_document(self._database, LAST_CLUSTER, self._last_cluster)
        return self._last_cluster

    def put(self, jobs: Sequence[ClassAd]) -> None:
        """Add jobs, or replace those of the same ids."""
        rows, bases = [], []
        for job in jobs:
            cluster, proc = id_of(job)
            if cluster not in self._sizes:
                self._bases[cluster] = job
                bases.append((cluster, pack([job])))
            rows.append((cluster, proc, _differences(self._bases[cluster], job)))
            self._change(cluster, proc, job)
        self._database.put("clusters", bases)
        self._database.put("jobs", rows)

    def archive(self, jobs: Iterable[ClassAd], now: int) -> None:
        """Move jobs, in their last state, from the queue to the history."""
        rows = [(None, now, *id_of(job), pack([job]), *history.names_of(job)) for job in jobs]
        self._database.put("history", rows)
        gone: dict[int, list[int]] = defaultdict(list)
        for _, _, cluster, proc, *_ in rows:
            self._change(cluster, proc, None)
            gone[cluster].append(proc)
        for cluster, procs in gone.items():
            self._database.write(_DELETE_JOBS, cluster, json.dumps(procs))
            if cluster not in self._sizes:
                self._database.write("DELETE FROM clusters WHERE cluster = ?", cluster)
                self._database.after_commit(partial(self._bases.pop, cluster))

    def _ids_between(self, after: tuple[int, int], last: tuple[float, float]) -> list[tuple[int, int]]:
        with self._order_lock:
            return list(islice(self._order.irange(after, last, inclusive=(False, True)), _IDS_AT_ONCE))

    def _change(self, cluster: int, proc: int, job: ClassAd | None) -> None:
        if job is None or f"{cluster}.{proc}" not in self._jobs:
            self._entered_or_left.append((cluster, proc))
        self._database.on_rollback(partial(self._set, cluster, proc, self._set(cluster, proc, job)))
        if not self._unpublished:
            self._unpublished = True
            self._database.after_commit(self._publish)
            self._database.on_rollback(partial(setattr, self, "_unpublished", False))

    def _set(self, cluster: int, proc: int, job: ClassAd | None) -> ClassAd | None:
        """Returns the job that was there."""
        job_id = f"{cluster}.{proc}"
        before = self._jobs.get(job_id)
        if job is None:
            del self._jobs[job_id]
        else:
            self._jobs[job_id] = job
        for test, selected in self._selections.items():
            selected.pop(job_id, None)
            if job is not None and test(job):
                selected[job_id] = job
        self._sizes[cluster] += (job is not None) - (before is not None)
        if not self._sizes[cluster]:
            del self._sizes[cluster]
        return before

    def _publish(self) -> None:
        with self._order_lock:
            for cluster, proc in self._entered_or_left:
                is_queued = f"{cluster}.{proc}" in self._jobs
                (self._order.add if is_queued else self._order.discard)((cluster, proc))
        self._entered_or_left.clear()
        self.published = self._jobs.copy()
        self._unpublished = False


def _differences(base: ClassAd, job: ClassAd) -> str:
    """Encode a job as two ads: the attributes that it adds to `base` or changes, and those that it lacks."""
    shared = set(base.entries)
    own = ClassAd.from_entries([entry for entry in job.entries if entry not in shared])
    if job.layout is base.layout:
        return pack([own])
    return pack([own, base.projected(base.layout.index.keys() - job.layout.index.keys())])


def _restored(base: ClassAd, differences: str) -> ClassAd:
    own, *lacking = unpack(differences)
    return (base.without(*lacking[0]) if any(lacking) else base).updated(own)
