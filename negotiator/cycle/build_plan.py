"""The end of a cycle: build the plan, and the memory for the next cycle."""

from functools import cache

from attrs import evolve

from negotiator.cycle.accounting.priorities import holding
from negotiator.cycle.gangs.status import report_gangs
from negotiator.cycle.matching.reasons import explain_idle_jobs
from negotiator.cycle.start import room_left
from negotiator.cycle.state.base import BaseCycle
from negotiator.cycle.state.cycle import Cycle
from negotiator.model.jobs import is_idle, job_id
from negotiator.model.memory import Account, FreeResources, InFlight, Memory
from negotiator.model.plan import Eviction, GroupShare, Plan, Share


def plan_of(cycle: Cycle) -> Plan:
    return with_reasons(cycle, decisions_of(cycle))


def with_reasons(cycle: Cycle, decisions: Plan) -> Plan:
    return evolve(decisions, unmatched=(*explain_idle_jobs(cycle), *decisions.unmatched))


def decisions_of(cycle: Cycle) -> Plan:
    """Return the plan without the reasons why plain jobs wait. Those can cost as much as the decisions."""
    submitters = cycle.submitters.values()
    gangs = report_gangs(cycle)
    return Plan(
        now=cycle.now,
        matches=tuple(cycle.ledger.matches),
        evictions=_evictions(cycle),
        reservations=gangs.reservations,
        unmatched=(*gangs.unmatched, *cycle.set_aside),
        shares=_shares(cycle),
        groups=_group_shares(cycle),
        gangs=gangs.statuses,
        memory=evolve(_next_memory(cycle), reservations=gangs.reservations, gangs=gangs.records),
        counts={
            "slots": len(cycle.slots) + len(cycle.unlisted),
            "offered_slots": int((cycle.on_offer | cycle.ledger.taken).sum()) + cycle.unlisted_on_offer,
            "idle_jobs": sum(submitter.idle_jobs for submitter in submitters),
            "requests": cycle.requests_at_start,
            "submitters": len(submitters),
            "spins": cycle.spins,
        },
    )


def bare_plan(cycle: BaseCycle, free_room: FreeResources) -> Plan:
    """Only the matches, evictions, shares and memory, for a pool that lists its matches in flight itself."""
    ledger = cycle.ledger
    memory = cycle.guards.remembered(cycle.snapshot.memory)
    memory = evolve(memory, accounts=_accounts(cycle), free_room=free_room)
    return Plan(
        cycle.now, tuple(ledger.matches), tuple(ledger.evictions), shares=_shares(cycle), memory=memory
    )


def _evictions(cycle: Cycle) -> tuple[Eviction, ...]:
    """The cycle's evictions. If a slot ad lacks `JobId`, take it from the job whose `RemoteHost` is that
    slot.
    """
    evictions = cycle.ledger.evictions
    if all(eviction.job for eviction in evictions):
        return tuple(evictions)
    placed = (job for job in cycle.snapshot.jobs if job.entry("remotehost") and not is_idle(job))
    on_slot = {job.string("RemoteHost"): job_id(job) for job in sorted(placed, key=job_id)}
    return tuple(evolve(e, job=on_slot[e.slot]) if not e.job and e.slot in on_slot else e for e in evictions)


def _shares(cycle: BaseCycle) -> tuple[Share, ...]:
    return tuple(
        Share(
            submitter.name,
            submitter.group.name if cycle.root.children else None,
            submitter.priority,
            submitter.factor,
            cycle.ledger.usage[submitter.name],
            submitter.due,
            sum(len(request.jobs) for request in submitter.requests) + submitter.unoffered_jobs,
        )
        for submitter in cycle.submitters.in_order()
    )


def _group_shares(cycle: Cycle) -> tuple[GroupShare, ...]:
    usage = cycle.ledger.group_usage
    return tuple(
        GroupShare(group.name, group.quota, group.subtree_quota, group.allocation, group.demand, usage[group])
        for group in (cycle.root.subtree() if cycle.root.children else ())
    )


def _next_memory(cycle: Cycle) -> Memory:
    return evolve(
        cycle.guards.remembered(cycle.snapshot.memory),
        accounts=_accounts(cycle),
        in_flight=(*cycle.in_flight, *_new_in_flight(cycle)),
        free_room=room_left(cycle),
        groups_served_at=_groups_served_at(cycle),
    )


def _groups_served_at(cycle: Cycle) -> dict[str, int]:
    if cycle.policy.negotiator_use_slot_weights:
        return {}
    served = {match.group: cycle.now for match in cycle.ledger.matches if match.group}
    return {**cycle.snapshot.memory.groups_served_at, **served}


def _accounts(cycle: BaseCycle) -> dict[str, Account]:
    names = sorted({*cycle.snapshot.memory.accounts, *cycle.submitters})
    usage = cycle.ledger.usage
    held = cycle.claim_counts
    if cycle.in_flight or cycle.ledger.matches:
        held = held.copy()
        held.update([it.submitter for it in cycle.in_flight] + [it.submitter for it in cycle.ledger.matches])
    return {
        name: holding(cycle.submitters.peek(name).account, usage[name], cycle.now, held[name])
        for name in names
    }


def _new_in_flight(cycle: Cycle) -> list[InFlight]:
    """This cycle's matches. Each expires `MATCH_TIMEOUT` after its victims must have vacated."""
    slots = cycle.slots
    vacating = slots.table.attribute("MachineMaxVacateTime").numbers(0.0)
    gone_at = {
        eviction.slot: eviction.retires_at
        + (vacating[row] if (row := slots.row_of.get(eviction.slot)) is not None else 0)
        for eviction in cycle.ledger.evictions
    }

    @cache
    def expiry(victims: tuple[str, ...]) -> int:
        return int(max([cycle.now, *(gone_at.get(slot, 0) for slot in victims)]) + cycle.policy.match_timeout)

    return [
        InFlight(
            match.key,
            match.slot,
            match.submitter,
            match.cost,
            expiry(match.victims),
            match.takes,
            match.limits,
            match.victims,
            match.gpus,
        )
        for match in cycle.ledger.matches
    ]
