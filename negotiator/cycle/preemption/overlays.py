"""Attributes such as `RemoteUserPrio` that the negotiator adds to slots, without changing their ads."""

from collections.abc import Sequence

from negotiator.cycle.preemption.cross_slot import add_cross_slot_attributes
from negotiator.cycle.slots.ranking import single_precision
from negotiator.cycle.slots.table import USAGE_KEYS
from negotiator.cycle.state.base import BaseCycle
from negotiator.cycle.state.cycle import Cycle


def add_holder_attributes(cycle: Cycle) -> None:
    """Add the priority, floor, group and usage of its user to each claimed slot."""
    if not cycle.policy.negotiator_consider_preemption:
        return
    holders = [holder_attributes(cycle, name) for name in cycle.slots.holder.names]
    for name in holders[0] if holders else ():
        _lay(cycle, name, [holder[name] for holder in holders])
    _describe_usage(cycle)
    if cycle.policy.negotiator_cross_slot_prios:
        add_cross_slot_attributes(cycle)


def holder_attributes(cycle: BaseCycle, name: str) -> dict[str, float | str]:
    """The priority, floor and group of a submitter, as the slots that it holds show them."""
    holder = cycle.submitters.peek(name)
    shown: dict[str, float | str] = {
        "RemoteUserPrio": single_precision(holder.priority),
        "RemoteUserFloor": int(holder.account.floor),
    }
    if cycle.root.children:
        shown |= {"RemoteGroup": holder.group.name, "RemoteGroupQuota": holder.group.quota}
    return shown


def refresh_usage(cycle: Cycle) -> bool:
    """Update the `...ResourcesInUse` attributes if a rule reads them. Return whether they changed."""
    if not cycle.policy.negotiator_consider_preemption or USAGE_KEYS.isdisjoint(cycle.slots.table.rows_read):
        return False
    if cycle.usage_described == cycle.ledger.usage:
        return False
    _describe_usage(cycle)
    return True


def _describe_usage(cycle: Cycle) -> None:
    ledger, names = cycle.ledger, cycle.slots.holder.names
    _lay(cycle, "RemoteUserResourcesInUse", [ledger.usage[name] for name in names])
    if cycle.root.children:
        groups = map(cycle.root.home_of, names)
        _lay(cycle, "RemoteGroupResourcesInUse", [ledger.group_usage[group] for group in groups])
    cycle.usage_described = dict(ledger.usage)


def _lay(cycle: Cycle, name: str, by_holder: Sequence[float | str]) -> None:
    if by_holder:
        cycle.slots.table.overlay(name, cycle.slots.holder.codes, list(by_holder))
