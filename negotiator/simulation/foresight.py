"""After a cycle that decided nothing: when could time alone make another decide something?"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from classads.ad import ClassAd
from classads.columns.table import Table
from classads.nodes import Call, Expr, Literal, Reference, Select, walk
from negotiator.cycle.guards import BUDGET_PERIOD, guarantee_after
from negotiator.cycle.requirements import requirements_of
from negotiator.model.memory import Memory
from negotiator.model.plan import Plan, Reason
from negotiator.pools.claims.machine import ClaimMachine
from negotiator.pools.claims.state import Claim
from negotiator.simulation.jobs import Job
from policies.policy import Policy

PATIENCE = 35 * 86400
"""How long an empty pool, with nothing more to arrive, is watched for a job that it might yet accept."""
_LONGEST_STRIDE = 300
_TRIES_OF_LUCK = 1000

_CLOCK = frozenset(
    {"time", "currenttime", "daytime", "abstime", "formattime", "timezoneoffset", "lastheardfrom"}
    | {"totaljobruntime", "totalclaimruntime", "retirementtimeremaining", "childretirementtimeremaining"}
)
# Only a cycle can tell what these come to.
_OPAQUE = frozenset({"random", "eval", "submitteruserprio", "submittorprio", "remoteuserprio"})
_ACCEPTING = tuple(map(Reference, ("Requirements", "Rank")))
_ASKING = tuple(map(Reference, ("RequestCpus", "RequestMemory", "RequestDisk", "RequestGpus")))


def mentioned(roots: Iterable[Expr | None], ads: Sequence[ClassAd]) -> frozenset[str]:
    """The attributes and functions that these expressions could reach, in any of the ads."""
    names: set[str] = set()
    exprs = {root for root in roots if root is not None}
    while exprs:
        nodes = (node for expr in exprs for node in walk(expr))
        new = {node.key for node in nodes if isinstance(node, Call | Reference | Select)} - names
        names |= new
        entries = (ad.entry(key) for key in new for ad in ads)
        exprs = {entry.expr for entry in entries if entry is not None and entry.value is None}
    return frozenset(names)


class Foresight:
    def __init__(self, policy: Policy, machine: ClaimMachine, jobs: Sequence[Job], period: int) -> None:
        self._policy, self._machine, self._period = policy, machine, period
        ads = [*machine.slot_ads(), *(job.ad for job in jobs)]
        accepting = mentioned(_ACCEPTING, ads)
        others = mentioned(
            (*_ASKING, policy.negotiator_slot_constraint, policy.negotiator_job_constraint), ads
        )
        ranks = (policy.negotiator_pre_job_rank, policy.negotiator_post_job_rank, policy.preemption_rank)
        choosing = mentioned((*ranks, policy.preemption_requirements), ads)
        self._job_keys = tuple(sorted(accepting))
        self._timed = bool(accepting & _CLOCK)
        self._opaque = bool(accepting & _OPAQUE or others & (_CLOCK | _OPAQUE))
        self.steady = not (self._timed or self._opaque)
        """Whether a job and a slot judge each other alike at all times."""
        self.minds_freed_room = not {"roomfreedat", "eval"}.isdisjoint(accepting | others | choosing)
        """Whether a cycle must see each slot come free, even with no job waiting."""

    def next_chance(
        self, plan: Plan, idle: Sequence[Job], next_event: int | None, quiet_since: int
    ) -> int | None:
        """The first cycle that could differ from this one, if it comes before the next arrival or exit."""
        now = plan.now
        claims = self._claims()
        if self._drifts(plan, idle, claims) or (
            self._opaque and (next_event is not None or now < quiet_since + _TRIES_OF_LUCK * self._period)
        ):
            return now + self._period
        horizon = quiet_since + PATIENCE if next_event is None else next_event
        deadline = min(
            (at for at in self._deadlines(plan.memory, claims) if now < at < horizon), default=None
        )
        if self._timed:
            watch = _Watch(self._machine, self._policy, plan, self._kinds(idle))
            change = watch.first_change(deadline or horizon, self._period, hurried=next_event is None)
            deadline = change or deadline
        return None if deadline is None else deadline + (now - deadline) % self._period

    def _claims(self) -> list[Claim]:
        registry = self._machine.registry
        return [claim for name in set(registry.running.values()) for claim in registry.slots[name].claims]

    def _drifts(self, plan: Plan, idle: Sequence[Job], claims: Sequence[Claim]) -> bool:
        """Whether the outcome hangs on priorities, or on a retirement time, that move all the while."""
        if claims and any(row.reason is Reason.FAIR_SHARE for row in plan.unmatched):
            return True
        if not claims or not self._policy.negotiator_consider_preemption:
            return False
        rule = self._policy.preemption_requirements
        by_priority = not isinstance(rule, Literal) or rule.value not in (False, 0)
        return any(claim.terms.read_clock for claim in claims) or (
            by_priority and len({each.submitter for each in idle} | {each.submitter for each in claims}) > 1
        )

    def _deadlines(self, memory: Memory, claims: Sequence[Claim]) -> Iterator[int]:
        policy = self._policy
        evictions = {setback.job: setback.evictions for setback in memory.setbacks}
        for claim in claims:
            yield claim.terms.retires_at
            if claim.job in evictions:
                yield claim.started_at + guarantee_after(evictions[claim.job], policy)
        yield from (time + BUDGET_PERIOD for time in memory.evicted_at)
        for reservation in memory.reservations:
            yield reservation.since + policy.reservation_max_time
            yield reservation.starts_by or 0
        yield from (record.reserves_after for record in memory.gangs)

    def _kinds(self, idle: Sequence[Job]) -> list[ClassAd]:
        return list({job.ad.signature(self._job_keys): job.ad for job in idle}.values())


class _Watch:
    """Evaluates the requirements and ranks alone as the clock moves, which costs far less than a cycle."""

    def __init__(self, machine: ClaimMachine, policy: Policy, plan: Plan, jobs: Sequence[ClassAd]) -> None:
        slots = list(machine.slot_ads())
        if policy.allow_pslot_preemption:  # evictions could give a partitionable slot all of its room back
            states = machine.registry.slots
            divided = [ad for ad in slots if ad.integer("NumDynamicSlots")]
            slots += [ad.updated(states[ad.string("Name", "")].total) for ad in divided]
        rooms = (plan.memory.free_room.get(ad.string("Name", "")) for ad in slots)
        self._slots = [
            ad.updated({"RoomFreedAt": room.freed_at}) if room else ad
            for ad, room in zip(slots, rooms, strict=True)
        ]
        self._jobs, self._now = jobs, plan.now
        self._table = Table(self._slots, plan.now)

    def first_change(self, before: int, period: int, hurried: bool) -> int | None:
        """If `hurried`, the looks grow apart as time goes by, up to five minutes."""
        if self._now + period >= before:
            return None
        present, time = self._verdicts(self._now), self._now
        while True:
            stride = min((time - self._now) // 100, _LONGEST_STRIDE) if hurried else 0
            last, time = time, time + period * max(1, stride // period)
            if time >= before:
                return None
            if self._verdicts(time) != present:
                return next(
                    (at for at in range(last + period, time, period) if self._verdicts(at) != present), time
                )

    def _verdicts(self, time: int) -> list[bytes]:
        table = self._table
        table.advance(self._slots, time)
        verdicts = []
        for job in self._jobs:
            matching = table.attribute("Requirements", job).is_true()
            if matching.any():
                matching = matching & table.evaluate_from(job, requirements_of(job)).is_true()
            ranks = table.attribute("Rank", job).numbers(0.0)[matching] if matching.any() else np.empty(0)
            verdicts.append(matching.tobytes() + ranks.tobytes())
        return verdicts
