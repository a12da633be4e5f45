"""The steps around fair share: floors and the guests' share come before it, leftover slots after it."""

from collections import defaultdict

from negotiator.cycle.accounting.allowance import Allowance
from negotiator.cycle.accounting.groups import GroupNode, top_up
from negotiator.cycle.accounting.submitters import Submitter
from negotiator.cycle.arrays import TOLERANCE
from negotiator.cycle.fair_share.base_turn import NewTurn
from negotiator.cycle.state.base import BaseCycle
from negotiator.cycle.state.guards.guests_share import GuestsShare


def guarantee_floors(cycle: BaseCycle, new_turn: NewTurn) -> None:
    """Bring each submitter up to its floor before fair share begins (the `true-quotas` correction)."""
    for submitter in cycle.submitters.in_order():
        while (lacking := submitter.account.floor - cycle.ledger.usage[submitter.name]) > TOLERANCE:
            allowance = Allowance.of(lacking)
            new_turn(submitter, submitter.group, allowance).run()
            if not allowance.total.used:
                break


def guarantee_guests_share(cycle: BaseCycle, new_turn: NewTurn) -> None:
    """Give idle slots to guests first, until they hold `GUEST_MIN_SHARE` of the pool."""
    lacking = cycle.guards.get(GuestsShare).lacking()
    if lacking <= TOLERANCE:
        return
    guests = [each for each in cycle.submitters.in_order() if _waits_as_guest(cycle, each)]
    while guests and lacking > TOLERANCE:
        for submitter, part in _parts(cycle, guests, lacking):
            allowance = Allowance.of(part, idle_only=True)
            if lacking > TOLERANCE:
                new_turn(submitter, submitter.group, allowance).run()
            lacking -= allowance.total.used
            if not allowance.total.used:
                guests.remove(submitter)


def _waits_as_guest(cycle: BaseCycle, submitter: Submitter) -> bool:
    """Whether the submitter has idle jobs, and no idle slot ranks any of them above zero."""
    return bool(waiting := submitter.waiting()) and not any(map(cycle.is_sponsored, waiting))


def hand_out_leftovers(cycle: BaseCycle, new_turn: NewTurn) -> None:
    """Give out the slots that fair share left idle, least served submitter first (`no-stranding`).

    Only ceilings, concurrency limits and quotas that refuse surplus apply here.
    """
    waiting = [submitter for submitter in cycle.submitters.in_order() if submitter.waiting()]
    while waiting and (idle := cycle.idle_weight()) is not None:
        free = max(idle + cycle.snapshot.unlisted_weight, 1.0)
        done = set()
        for submitter, part in _parts(cycle, waiting, free):
            allowance = Allowance.of(part, idle_only=True)
            group = cycle.root if submitter.group.autoregroup else submitter.group
            if not new_turn(submitter, group, allowance).run() or not allowance.total.used:
                done.add(submitter)
        waiting = [submitter for submitter in waiting if submitter not in done and submitter.waiting()]


def _parts(cycle: BaseCycle, waiting: list[Submitter], free: float) -> list[tuple[Submitter, float]]:
    """Divide `free` among groups by quota, and within them by priority. The largest part comes first."""
    ledger = cycle.ledger
    members: dict[GroupNode, list[Submitter]] = defaultdict(list)
    for submitter in waiting:
        members[submitter.group].append(submitter)
    by_group = top_up(
        free, [group.quota for group in members], [ledger.group_usage[group] for group in members]
    )
    parts = []
    for amount, submitters in sorted(zip(by_group, members.values(), strict=True), key=lambda pair: -pair[0]):
        if amount > 0:
            weights = [1 / submitter.priority for submitter in submitters]
            own = top_up(amount, weights, [ledger.usage[submitter.name] for submitter in submitters])
            parts += sorted(zip(submitters, own, strict=True), key=lambda pair: -round(pair[1], 9))
    # With a huge usage, rounding can make every part zero. Somebody must get one, or callers loop for ever.
    return [(submitter, part) for submitter, part in parts if part > 0] or [(waiting[0], free)]
