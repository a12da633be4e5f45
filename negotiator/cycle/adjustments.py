"""Applies HTCondor's rarely used knobs and slot attributes at the start of a cycle."""

import numpy as np

from classads.ad import ClassAd
from classads.functions.users import UserLookups, user_lookups
from negotiator.cycle.matching.reevaluation import offer_again
from negotiator.cycle.slots.table import SUSPENDED
from negotiator.cycle.state.cycle import Cycle
from policies.policy import Policy

_SHUTDOWNS = ("daemonshutdownfast", "daemonshutdown")  # the first that has a value decides


def provide_user_maps(policy: Policy) -> None:
    """Let `userMap()` read the policy's maps from now on, in this thread."""

    def mapped(name: str, key: str) -> str | None:
        name, _, method = name.partition(".")
        rules = policy.user_maps.get(name.lower())
        return rules.canonical(method or "*", key) if rules else None

    user_lookups.set(UserLookups(mapped))


def adjust(cycle: Cycle) -> None:
    """Apply the knobs and attributes. Claims and matches in flight must have been charged already."""
    slots, policy = cycle.slots, cycle.policy
    _provide_usage(cycle)
    slots.table.overlay("MachineMatchCount", np.zeros(len(slots), dtype=np.intp), [0])
    ghosts = slots.table.attribute("GhostMultiplier").numbers(1.0).clip(0, 2**31).astype(np.intp) - 1
    cycle.pool_weight += float((slots.weight * ghosts)[cycle.counted].sum())
    for match in cycle.in_flight:
        offer_again(cycle, slots.row_of[match.slot])
    if policy.negotiator_discount_suspended_resources:
        suspended = slots.claimed & slots.table.evaluate(SUSPENDED).is_true()
        for name, weight in slots.charged_to.totals(slots.weight * suspended).items():
            if weight:
                cycle.ledger.charge(cycle.submitters[name], -weight)
    if policy.negotiator_trim_shutdown_threshold > 0:
        for row, slot in enumerate(slots.ads):
            if _shuts_down_soon(cycle, slot):
                cycle.ledger.withhold(row)


def _provide_usage(cycle: Cycle) -> None:
    ledger, root = cycle.ledger, cycle.root

    def group_usage(user: str) -> float | None:
        cycle.usage_is_looked_up = True
        return ledger.group_usage.get(root.home_of(user), 0.0) if root.children else None

    def usage(name: str) -> float:
        cycle.usage_is_looked_up = True
        group = next((group for group in root.subtree() if group.name == name), None)
        return ledger.group_usage.get(group, 0.0) if group else ledger.usage.get(name, 0.0)

    if lookups := user_lookups.get():
        user_lookups.set(lookups._replace(usage=usage, group_usage=group_usage))


def _shuts_down_soon(cycle: Cycle, slot: ClassAd) -> bool:
    """As in HTCondor, `CurrentTime` is moved forward, and `time()` is not."""
    if not any(map(slot.entry, _SHUTDOWNS)):
        return False
    then = slot.integer("MyCurrentTime", cycle.now) + cycle.policy.negotiator_trim_shutdown_threshold
    later = slot.updated({"CurrentTime": then})
    values = (cycle.slots.attribute(later, key) for key in _SHUTDOWNS)
    return bool(next((value for value in values if isinstance(value, int | float)), False))
