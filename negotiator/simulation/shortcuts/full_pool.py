"""Recognises a full pool, in which a cycle can match nothing, and a cycle whose reasons are not needed."""

from collections.abc import Hashable, Sequence

from classads.ad import ClassAd
from classads.names import UNFORESEEABLE_NAMES
from classads.scalar import evaluate
from classads.values import is_true
from negotiator.cycle.jobs.requests import SUBMITTER_KEYS
from negotiator.cycle.negotiation import open_cycle
from negotiator.cycle.preemption.rules import RANKS_HIGHER
from negotiator.cycle.slots.carving import may_need_no_cpu
from negotiator.cycle.slots.claims import is_locked, preempts_by_priority
from negotiator.cycle.slots.never import why_never
from negotiator.cycle.slots.table import USAGE_KEYS
from negotiator.model.attributes import JOB_WIDTHS, keys_in
from negotiator.model.jobs import JobKey
from negotiator.model.plan import Reason
from negotiator.model.snapshot import Snapshot
from negotiator.pools.foresight import offers
from negotiator.pools.startd.machine import ClaimMachine
from negotiator.simulation.jobs import SimulatedJob
from negotiator.simulation.shortcuts.backlog import Backlog
from negotiator.simulation.shortcuts.mentions import Mentions
from policies.policy import Policy

# Only a cycle knows the values of these.
_OF_A_CYCLE = UNFORESEEABLE_NAMES.union(
    SUBMITTER_KEYS,
    USAGE_KEYS,
    keys_in("""
        RemoteUserPrio RemoteUserFloor RemoteGroup RemoteGroupQuota RoomFreedAt MachineMatchCount userMap
        ResourcesInUseByUser ResourcesInUseByUsersGroup
    """),
)
_MOST_PAIRS = 200  # with more pairs of a claim and a kind of job, running a cycle is quicker


class FullPool:
    """Says when a cycle is certain to match nothing and to reserve nothing. When in doubt, it says no."""

    def __init__(
        self, policy: Policy, machine: ClaimMachine, jobs: Sequence[SimulatedJob], mentions: Mentions
    ) -> None:
        self._policy, self._machine = policy, machine
        self._empty = open_cycle(Snapshot(machine.slot_ads(), (), 0), policy)
        self.weight = self._empty.pool_weight
        self._is_foreseeable = _OF_A_CYCLE.isdisjoint(mentions.accepting | mentions.asking)
        self._is_too_big: dict[Hashable, bool] = {}
        self._oversized: set[JobKey] = set()
        divided = self._empty.slots.any_partitionable
        self._applies = (
            self._is_foreseeable
            and {"roomfreedat", "eval"}.isdisjoint(mentions.names)
            and _has_plain_accounting(policy)
            and not (policy.negotiator_consider_preemption and preempts_by_priority(policy))
            and (not divided or (policy.corrections.fill_slots and not self._empty.slots.any_consuming))
            and not any(job.needs_gang_search or (divided and _is_unusual(job.ad)) for job in jobs)
        )

    def arrived(self, job: SimulatedJob, backlog: Backlog) -> None:
        kind = job.ad.signature(backlog.keys)
        if kind not in self._is_too_big:
            why = why_never(self._empty.slots, job.ad, set()) if self._is_foreseeable else None
            self._is_too_big[kind] = not self._is_foreseeable or bool(why and why.reason is Reason.TOO_BIG)
        if self._is_too_big[kind]:
            self._oversized.add(job.key)

    def may_hold_oversized(self, backlog: Backlog) -> bool:
        """Whether some idle job may fit no slot."""
        self._oversized = set(filter(backlog.__contains__, self._oversized))
        return bool(self._oversized)

    def is_out_of_reach(self, backlog: Backlog, now: int) -> bool:
        """Whether every CPU is claimed, and no idle job outranks a claim."""
        policy, machine = self._policy, self._machine
        if not (self._applies and machine.registry.running) or machine.in_flight():
            return False
        ranked = []
        for slot in offers(machine.slot_ads(), machine.registry.slots, None, policy):
            if "RemoteUser" not in slot:
                if not slot.flag("PartitionableSlot") or slot.number("Cpus") != 0:
                    return False
            elif not is_locked(slot, policy):
                ranked.append(slot)
        jobs = [job for job, _ in backlog.kinds()] if ranked else []
        return len(ranked) * len(jobs) <= _MOST_PAIRS and not any(
            is_true(evaluate(RANKS_HIGHER, slot, job, now)) for slot in ranked for job in jobs
        )


def _has_plain_accounting(policy: Policy) -> bool:
    """Whether usage is simply the weight of all running jobs, and demand the weight of all idle ones."""
    constraints = policy.negotiator_slot_constraint, policy.negotiator_slot_poolsize_constraint
    return (
        policy.negotiator_use_slot_weights
        and policy.negotiator_use_weighted_demand
        and not (any(constraints) or policy.negotiator_job_constraint or policy.access.lists)
        and not (policy.force_negotiator_slot_weight or policy.match_expressions)
        and not policy.negotiator_cross_slot_prios
    )


def _is_unusual(job: ClassAd) -> bool:
    """Whether the job may take a slot that has no CPU left, or may reserve one."""
    return may_need_no_cpu(job) or any(job.number(name, 0) > 1 for name in JOB_WIDTHS)
