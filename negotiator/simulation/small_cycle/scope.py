"""Which simulations the small cycle can take part in, and what it must provide for them."""

from collections.abc import Sequence

from classads.ad import ClassAd
from classads.names import CLOCK_NAMES
from classads.nodes import Reference
from negotiator.cycle.jobs.requests import SUBMITTER_KEYS
from negotiator.cycle.slots.carving import may_need_no_cpu
from negotiator.cycle.slots.claims import preempts_by_priority
from negotiator.cycle.slots.table import Slots
from negotiator.cycle.state.guards import has_guards
from negotiator.model.attributes import keys_in
from negotiator.model.jobs import is_idle
from negotiator.simulation.jobs import SimulatedJob
from negotiator.simulation.shortcuts.mentions import OF_A_CYCLE, Mentions
from policies.policy import Policy

# What the small cycle supplies: to every rule, and to `PREEMPTION_REQUIREMENTS` and `PREEMPTION_RANK`.
_FOR_ALL_RULES = {"roomfreedat"}
_FOR_PREEMPTION = {key for key in SUBMITTER_KEYS if not key.endswith("inuse")}.union(
    _FOR_ALL_RULES, keys_in("RemoteUserPrio RemoteUserFloor RemoteGroup RemoteGroupQuota")
)
_UNUSUAL_IN_A_SLOT = keys_in("""
    RemoteUser AccountingGroup PreemptingUser PreemptingAccountingGroup PreemptingRank ConcurrencyLimits
    PreemptingConcurrencyLimits DynamicSlot RoomFreedAt GhostMultiplier WantAdRevaluate NegotiatorRequirements
""")


class NeedsEngine(Exception):
    """The small cycle has met a case that it does not decide."""


class Scope:
    """Which parts of a cycle the simulation's rules make use of."""

    def __init__(self, policy: Policy, mentions: Mentions) -> None:
        self.reads_submitter = not SUBMITTER_KEYS.isdisjoint(mentions.names)
        self.reads_room_freed_at = "roomfreedat" in mentions.names
        self.preempts_by_priority = preempts_by_priority(policy)
        self.has_guards = has_guards(policy)


def is_in_scope(
    empty_pool: Slots, copied: Sequence[str], jobs: Sequence[SimulatedJob], mentions: Mentions
) -> bool:
    """`copied` names the attributes that a slot copies from the job that it runs."""
    policy = empty_pool.policy
    return (
        _has_plain_knobs(policy)
        and _has_plain_rules(policy, mentions)
        and _has_plain_slots(empty_pool)
        and _UNUSUAL_IN_A_SLOT.isdisjoint(map(str.lower, copied))
        and not any(job.needs_gang_search or _is_unusual(job.ad) for job in jobs)
    )


def _has_plain_knobs(policy: Policy) -> bool:
    return (
        policy.negotiator_use_slot_weights
        and policy.preemption_requirements_stable
        and policy.preemption_rank_stable
        and (policy.corrections.fill_slots or not policy.negotiator_depth_first)
        and not (policy.negotiator_slot_constraint or policy.negotiator_slot_poolsize_constraint)
        and not (policy.negotiator_job_constraint or policy.access.lists or policy.match_expressions)
        and not (policy.negotiator_cross_slot_prios or policy.negotiator_ignore_job_ranks)
        and not (policy.negotiator_discount_suspended_resources or policy.negotiator_trim_shutdown_threshold)
    )


def _has_plain_rules(policy: Policy, mentions: Mentions) -> bool:
    ranking = mentions.of(policy.negotiator_pre_job_rank, policy.negotiator_post_job_rank)
    sizing = mentions.of(Reference("SlotWeight"), policy.slot_weight, Reference("Cpus"), Reference("Memory"))
    return (
        (mentions.accepting | mentions.asking | ranking) & OF_A_CYCLE <= _FOR_ALL_RULES
        and (mentions.names | mentions.of(policy.group_sort_expr)) & OF_A_CYCLE <= _FOR_PREEMPTION
        and sizing.isdisjoint(CLOCK_NAMES | OF_A_CYCLE)
    )


def _has_plain_slots(pool: Slots) -> bool:
    """Whether each partitionable slot is divided as its jobs request, and weighs as many CPUs as it has."""
    rows = pool.partitionable.nonzero()[0].tolist()
    weights = {pool.weighing(row) for row in rows}
    return (
        all(_UNUSUAL_IN_A_SLOT.isdisjoint(ad.layout.index) for ad in pool.ads)
        and not pool.any_consuming
        and all(isinstance(weight, Reference) and weight.key == "cpus" for weight in weights)
        and all("cpus" in pool.resources_listed(row) for row in rows)
    )


def _is_unusual(job: ClassAd) -> bool:
    limits = job.entry("concurrencylimits")
    chooses = "RequireGPUs" in job or bool(limits and limits.value is None)  # among GPUs, or among limits
    return chooses or may_need_no_cpu(job) or not is_idle(job)
