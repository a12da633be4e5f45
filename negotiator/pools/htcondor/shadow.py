"""Planning beside the pool's own negotiator, and comparing."""

import logging
import re
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain

from attrs import frozen

from classads.ad import ClassAd
from classads.parser import parse
from negotiator.model.jobs import JobKey, is_idle, job_key, submitter_of
from negotiator.model.memory import Memory
from negotiator.model.plan import Match, Plan
from negotiator.model.pool_health import PoolHealth
from negotiator.model.snapshot import Snapshot
from negotiator.pools.htcondor.cedar.errors import printable
from negotiator.pools.htcondor.peers.collector import Collector
from negotiator.pools.htcondor.query.reader import PoolReader
from negotiator.pools.htcondor.service.accountant_file import note_shadow
from negotiator.pools.htcondor.settings import PoolSettings
from negotiator.pools.protocol import Delivery, ScheddHistory, Timing
from negotiator.store.stores import Stores
from policies.policy import Policy

_SETTLING_SECONDS = 3  # from a match to its job's start
_KEPT_PLANS = 16
_SHOWN_SUBMITTERS = 10
_OF_STARTED = (
    "ClusterId",
    "ProcId",
    "GlobalJobId",
    "User",
    "Owner",
    "AccountingGroup",
    "RemoteHost",
    "LastRemoteHost",
)
_DYNAMIC_SUFFIX = re.compile(r"_\d+(?=@)")

_log = logging.getLogger(__name__)


@frozen
class ShadowCycle:
    """A cycle of ours that was not delivered."""

    now: int
    idle: frozenset[JobKey]
    matches: Sequence[Match]
    seconds: float
    cpu_seconds: float


def comparison(ours: ShadowCycle, theirs: ClassAd, started: Iterable[ClassAd], domain: str) -> str:
    """Our plan against their last cycle, as their Negotiator ad and the jobs started since then tell it."""
    hosts: dict[JobKey, str] = {}
    their_counts: Counter[str] = Counter()
    unseen = 0
    for job in started:
        if job_key(job) in ours.idle:
            host = job.string("RemoteHost") or job.string("LastRemoteHost", "")
            hosts[job_key(job)] = _DYNAMIC_SUFFIX.sub("", host)
            their_counts[submitter_of(job, domain)] += 1
        else:
            unseen += 1
    made = theirs.integer("LastNegotiationCycleMatches0", 0)
    same_job = [match for match in ours.matches if match.key in hosts]
    same_slot = [match for match in same_job if hosts[match.key] == _DYNAMIC_SUFFIX.sub("", match.slot)]
    return (
        f"we would make {len(ours.matches)} matches, it made {made}; "
        f"{len(same_job)} of our jobs started, {len(same_slot)} on the same slot; "
        f"{len(hosts) - len(same_job)} others started, and {unseen} that arrived after our cycle; "
        f"{_differences(Counter(match.submitter for match in ours.matches), their_counts)}; "
        f"our cycle took {ours.seconds:.2f} s ({ours.cpu_seconds:.2f} s of CPU), "
        f"its cycle {theirs.number('LastNegotiationCycleDuration0', 0):.0f} s "
        f"({theirs.number('LastNegotiationCycleCpuTime0', 0):.2f} s of CPU)"
    )


def _differences(ours: Mapping[str, int], theirs: Mapping[str, int]) -> str:
    pairs = {name: (ours.get(name, 0), theirs.get(name, 0)) for name in sorted({*ours, *theirs})}
    unequal = [name for name, (our, their) in pairs.items() if our != their]
    if not unequal:
        return "every submitter got the same number"
    unequal.sort(key=lambda name: -abs(pairs[name][0] - pairs[name][1]))
    shown = (f"{printable(name)} {pairs[name][0]}/{pairs[name][1]}" for name in unequal[:_SHOWN_SUBMITTERS])
    return f"{len(unequal)} submitters differ (ours/started): {', '.join(shown)}"


class ShadowPool:
    """A `Pool` that takes no match. Each cycle starts from the priorities of the pool's own negotiator."""

    local = None

    def __init__(self, hosts: str, policy: Policy, stores: Stores) -> None:
        self.name = hosts
        note_shadow(stores)
        self.reconfigure(policy)
        self._shadow_cycles: deque[ShadowCycle] = deque(maxlen=_KEPT_PLANS)
        self._idle: frozenset[JobKey] = frozenset()
        self._began = self._began_cpu = 0.0
        self._compared = 0  # when the last of their cycles that we have compared started
        if self._reader.negotiator() is None:
            _log.warning("The pool has no negotiator to compare with")

    def reconfigure(self, policy: Policy) -> None:
        self._reader = PoolReader(Collector(self.name, PoolSettings(policy)))

    def snapshot(self, policy: Policy, memory: Memory) -> Snapshot:
        self._compare(policy)
        self._began, self._began_cpu = time.monotonic(), time.process_time()
        snapshot = self._reader.snapshot()
        self._idle = frozenset(map(job_key, filter(is_idle, snapshot.jobs)))
        return snapshot

    def deliver(self, plan: Plan, store: Callable[[Delivery], None]) -> Delivery:
        seconds, cpu_seconds = time.monotonic() - self._began, time.process_time() - self._began_cpu
        self._shadow_cycles.append(ShadowCycle(plan.now, self._idle, plan.matches, seconds, cpu_seconds))
        outcome = (len(plan.matches), len(plan.evictions), len(self._idle), seconds)
        _log.info(
            "Shadow cycle: %d matches and %d evictions for %d idle jobs in %.2f s; none delivered", *outcome
        )
        store(Delivery())
        return Delivery()

    def health(self) -> PoolHealth:
        return self._reader.health()

    def timing(self, policy: Policy) -> Timing:
        return Timing.of(policy)

    def present(self, policy: Policy, memory: Memory) -> Snapshot:
        return Snapshot(self.slots(), self.jobs(), int(time.time()), memory=memory)

    def slots(self) -> Sequence[ClassAd]:
        return self._reader.slots()

    def jobs(self) -> Sequence[ClassAd]:
        return list(chain.from_iterable(self._reader.queues().values()))

    def ended_jobs(self, last_read: Mapping[str, str], since: int) -> Mapping[str, ScheddHistory]:
        return self._reader.ended_jobs(last_read, since)

    def close(self) -> None:
        pass

    def _compare(self, policy: Policy) -> None:
        """Set their last cycle, once its jobs have had time to start, against our last one before it."""
        theirs = self._reader.negotiator() or ClassAd()
        began, ended = (theirs.integer(f"LastNegotiationCycle{edge}0", 0) for edge in ("Time", "End"))
        earlier = [shadow_cycle for shadow_cycle in self._shadow_cycles if shadow_cycle.now < began]
        if not earlier or began == self._compared or time.time() < ended + _SETTLING_SECONDS:
            return
        self._compared = began
        started = self._reader.queues(_OF_STARTED, parse(f"ShadowBday >= {began}"))
        jobs = chain.from_iterable(started.values())
        _log.info(
            "Beside the pool's negotiator: %s", comparison(earlier[-1], theirs, jobs, policy.uid_domain)
        )
