"""Fair share within one group, as HTCondor does it.

The group's allocation is a "pie". One "spin" gives each submitter a turn, limited to a slice that is
inversely proportional to its priority value. Spins repeat while somebody can use what is left.
"""

from math import inf

from attrs import frozen

from negotiator.cycle.accounting.allowance import Allowance, WeightLimit
from negotiator.cycle.accounting.groups import GroupNode
from negotiator.cycle.accounting.submitters import Submitter
from negotiator.cycle.fair_share.base_turn import NewTurn, headroom
from negotiator.cycle.state.base import BaseCycle


@frozen
class Pie:
    """The slot weight that one group's submitters divide among themselves."""

    new_turn: NewTurn
    group: GroupNode
    quota: float = inf
    capped: bool = False  # whether the group's usage may not exceed `quota`


def share_out(cycle: BaseCycle, pie: Pie, submitters: list[Submitter]) -> None:
    """Spin the pie until nothing changes. Submitters that can use no more are removed from the list."""
    below_floor = [each for each in submitters if cycle.ledger.usage[each.name] < each.account.floor]
    if below_floor and not cycle.policy.corrections.true_quotas:
        _spin(cycle, pie, below_floor, first=True, to_floor=True)
    first = True
    while _spin(cycle, pie, submitters, first=first) and submitters and cycle.anything_on_offer:
        first = False


def _spin(
    cycle: BaseCycle, pie: Pie, submitters: list[Submitter], first: bool, to_floor: bool = False
) -> bool:
    """Give each submitter one turn. Return whether any slot was taken or any submitter finished."""
    preempting = cycle.policy.negotiator_consider_preemption
    past_limit = first and preempting

    def quota_left() -> float:
        return max(0.0, pie.quota - cycle.ledger.group_usage[pie.group]) if pie.capped else inf

    if not (past_limit or quota_left()):
        return False
    if not preempting:
        submitters[:] = [submitter for submitter in submitters if submitter.idle_jobs]
    for_idle_slots = quota_left()
    limits = _slices(cycle, pie, submitters)
    if not preempting:
        limits = {submitter: min(limit, for_idle_slots) for submitter, limit in limits.items()}
    left = whole = sum(limits.values())
    if not (preempting or left):
        return False
    cycle.spins += 1
    if first:
        submitters.sort(
            key=lambda each: (
                each.priority,
                _job_prio(cycle, each),
                _satiety(cycle, each, limits[each]),
                each.name,
            )
        )

    done = set()
    for submitter in submitters:
        if not (past_limit or quota_left()):
            break
        limit = min(limits[submitter], left, submitter.account.floor if to_floor else inf)
        allowance = Allowance(
            WeightLimit(limit), WeightLimit(min(limits[submitter], for_idle_slots)), past_limit
        )
        if not _stays(cycle, submitter, pie, allowance, first):
            done.add(submitter)
        left -= allowance.total.used
    submitters[:] = [submitter for submitter in submitters if submitter not in done]
    return left < whole or bool(done)


def _slices(cycle: BaseCycle, pie: Pie, submitters: list[Submitter]) -> dict[Submitter, float]:
    """Each submitter's share minus its usage. The operations are in HTCondor's order, to round as it does."""
    size = min(cycle.pool_weight, pie.quota)
    if cycle.policy.negotiator_ignore_user_priorities:
        return dict.fromkeys(submitters, cycle.pool_weight)
    worst = max((submitter.priority for submitter in submitters), default=0.0)
    scale = sum(worst / submitter.priority for submitter in submitters)
    return {
        submitter: max(0.0, worst / (submitter.priority * scale) * size - cycle.ledger.usage[submitter.name])
        for submitter in submitters
    }


def _satiety(cycle: BaseCycle, submitter: Submitter, limit: float) -> float:
    usage = cycle.ledger.usage[submitter.name]
    return usage / (usage + limit) if usage + limit else inf


def _stays(cycle: BaseCycle, submitter: Submitter, pie: Pie, allowance: Allowance, first: bool) -> bool:
    """Run the submitter's turn if it can afford a slot. Return whether it stays for the next spin."""
    if not submitter.idle_jobs:
        return False
    # A gang is charged only for the part of a slot that it takes, so no slice is too small for it.
    least_weight = 0.0 if submitter in cycle.gangs.submitters else cycle.least_weight
    if not first and allowance.total.limit < least_weight:
        return True
    room = headroom(cycle, submitter)
    if not room or room < least_weight:
        return False
    return pie.new_turn(submitter, pie.group, allowance).run()


def _job_prio(cycle: BaseCycle, submitter: Submitter) -> float:
    """With `USE_GLOBAL_JOB_PRIOS`, a key that puts the submitter with the highest `JobPrio` first."""
    if not cycle.policy.use_global_job_prios:
        return 0
    return -max((request.jobs.first.ad.number("JobPrio", 0) for request in submitter.waiting()), default=-inf)
