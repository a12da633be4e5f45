"""Build the slots of a simulated pool."""

from collections import Counter
from collections.abc import Sequence

from attrs import evolve

from classads.ad import ClassAd
from classads.errors import InputError
from classads.names import attributes_in
from classads.nodes import Expr, Logical, Parentheses, reference
from negotiator.cycle.negotiation import run_cycle
from negotiator.model.snapshot import Snapshot
from negotiator.pools.embedded.host import Host, detect_cpus
from negotiator.pools.embedded.slots import configure
from negotiator.pools.startd.events import Configured
from negotiator.workloads.slot_ads import rule_attributes
from policies.config import Config
from policies.policy import Policy
from policies.startd import common_rules, divide

_MEMORY_PER_CPU = 4096  # MB
_DISK_PER_CPU = 100 * 2**20  # KB
_OTHER_KNOBS = {"SlotWeight": "SLOT_WEIGHT", "MachineMaxVacateTime": "MaxVacateTime"}
# Attributes that describe the slot's state when its ad was taken, and must not carry over.
_STATE = """
    AccountingGroup Activity ClientMachine ConcurrencyLimits DynamicSlot GlobalJobId JobId JobStart
    PreemptingAccountingGroup PreemptingConcurrencyLimits PreemptingOwner PreemptingRank PreemptingUser
    RemoteGroup RemoteNegotiatingGroup RemoteOwner RemoteScheddName RemoteUser RoomFreedAt State
    MyCurrentTime TotalClaimRunTime TotalJobRunTime
"""


def pool_of(
    policy: Policy, given: Sequence[ClassAd] | None, cpus: int | None, added: Sequence[ClassAd] = ()
) -> Configured:
    """Return the `given` and `added` slots, emptied and under the policy's rules.

    With none given, the pool starts with the slots into which the policy divides one machine of `cpus`.
    """
    machine = configure(policy, _host(policy, (cpus if given is None else None) or detect_cpus()))
    own = machine.slots if given is None else ()
    if given is None and not added:
        return machine
    rules = _stated_rules(policy)
    emptied = _emptied([*(given or ()), *added], policy, own)
    return evolve(machine, slots=[*own, *(under_rules(rules, ad.without(*_STATE.split())) for ad in emptied)])


def _host(policy: Policy, cpus: int) -> Host:
    """Return a machine with fixed, ample memory and disk, so that results do not depend on where they are
    computed.
    """
    stated = int(divide(policy, cpus=cpus, memory=2**40, disk=2**50).totals["Cpus"])
    return Host("simulated", cpus, stated * _MEMORY_PER_CPU, stated * _DISK_PER_CPU)


def _emptied(ads: Sequence[ClassAd], policy: Policy, others: Sequence[ClassAd]) -> Sequence[ClassAd]:
    named = [
        ad if ad.string("Name") else ad.updated({"Name": f"slot{place}@{ad.string('Machine', 'simulated')}"})
        for place, ad in enumerate(ads, len(others) + 1)
    ]
    for name, times in Counter(ad.string("Name") for ad in (*others, *named)).most_common(1):
        if times > 1:
            raise InputError(f"{times} slots are named {name}", fix="give each a Name of its own")
    unconstrained = policy.overridden({"NEGOTIATOR_SLOT_CONSTRAINT": ""})
    return run_cycle(Snapshot(named, (), 0), unconstrained).empty_pool.ads


def _stated_rules(policy: Policy) -> dict[str, Expr]:
    """Return the slot rules that the policy sets explicitly. For the others, each slot keeps its own."""
    rules, attributes = common_rules(policy)
    config = policy.startd_config
    assert isinstance(config, Config)
    return attributes | {
        name: expr
        for name, expr in rule_attributes(rules).items()
        if config.is_set(name) or config.is_set(_OTHER_KNOBS.get(name, name))
    }


def under_rules(rules: dict[str, Expr], slot: ClassAd) -> ClassAd:
    slot = slot.updated(rules)
    requirements = slot.expr("Requirements")
    if requirements is None:
        return slot.updated({"Requirements": reference("Start") if "Start" in slot else True})
    if "Start" in rules and "start" not in attributes_in(requirements):
        return slot.updated({"Requirements": Logical("&&", (reference("Start"), Parentheses(requirements)))})
    return slot
