"""Reports on every gang at the end of a cycle: why it waits, its status, and the record for the next
cycle.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from attrs import evolve

from negotiator.cycle.gang_search.problem import NoPlacement
from negotiator.cycle.gangs import backlog, reasons
from negotiator.cycle.gangs.domains import domains_of
from negotiator.cycle.gangs.problem import ProblemBuilder
from negotiator.cycle.gangs.schedule import known_reason, propose, refuse
from negotiator.cycle.gangs.tree import GangTree
from negotiator.cycle.matching.reasons import why_past_share
from negotiator.cycle.state.cycle import Cycle
from negotiator.cycle.state.gangs import CycleGang, CycleMember, MemberState, ShareTier
from negotiator.model.gang.description import RolePath
from negotiator.model.gang.state import (
    GangRecord,
    GangStatus,
    MemberAssignment,
    PlacementPhase,
    Reservation,
    RoleStatus,
    role_status,
)
from negotiator.model.jobs import id_order
from negotiator.model.plan import Reason, Unmatched, Why
from negotiator.model.wording import counted


class GangReport(NamedTuple):
    """The gangs' part of the plan."""

    unmatched: tuple[Unmatched, ...]
    reservations: tuple[Reservation, ...]
    statuses: tuple[GangStatus, ...]
    records: tuple[GangRecord, ...]


def report_gangs(cycle: Cycle) -> GangReport:
    index = cycle.gangs
    idle: dict[tuple[Why, str], list[str]] = defaultdict(list)
    statuses, records = list(index.malformed), []
    for gang in index.all:
        waiting = gang.waiting()
        why = why_waiting(cycle, gang) if waiting else None
        if why:
            idle[why, gang.key.schedd] += [member.id for member in waiting]
        record = _record(cycle, gang)
        if not gang.solo:
            statuses.append(_status(cycle, gang, record, why))
        if (
            record.reserves_after
            or record.pauses
            or (record.postings and not (gang.solo and gang.members[0].numa_node is None))
        ):
            records.append(record)
    return GangReport(
        tuple(Unmatched.of(jobs, why, schedd) for (why, schedd), jobs in idle.items()),
        tuple(active.reservation for active in cycle.ledger.reservations.values()),
        tuple(sorted(statuses, key=lambda status: (status.schedd or "", id_order(status.first_job)))),
        tuple(records),
    )


def reserved_sentence(reservation: Reservation, now: int) -> str:
    starts_by = reservation.starts_by
    until = "" if starts_by is None else f", and starts within {starts_by - now} s"
    return f"It has reserved room on {counted(len(reservation.slots), 'slot')}{until}."


def why_waiting(cycle: Cycle, gang: CycleGang) -> Why:
    why = gang.why or known_reason(cycle, gang) or _why_untried(cycle, gang)
    if active := cycle.ledger.reservations.get(gang.key):
        return why._replace(detail=f"{why.detail} {reserved_sentence(active.reservation, cycle.now)}")
    if gang.record.pauses and not (why.permanent or gang.is_whole):
        return why._replace(detail=f"{why.detail} Its reservation is paused until long-running jobs end.")
    return why


def _why_untried(cycle: Cycle, gang: CycleGang) -> Why:
    """Explain a gang that never got a turn. Fair share is the reason only if the gang would have fitted."""
    if why := backlog.counted_refusal(cycle, gang):
        return backlog.why_never(cycle, gang) or why
    builder = ProblemBuilder(cycle, gang, gang.submitter.group)
    found = propose(builder, ShareTier.WITHIN_SHARE, share=float("inf"))
    if isinstance(found, NoPlacement):
        refuse(builder, found, may_reserve=False)
    elif not found.matches:
        gang.why = reasons.why_no_more(builder)
    return gang.why or why_past_share(cycle, gang.submitter)


def _record(cycle: Cycle, gang: CycleGang) -> GangRecord:
    if gang.all_wait and not (gang.record.postings or gang.record.reserves_after or gang.record.pauses):
        return gang.record  # it is not kept
    names = cycle.slots.names
    postings = {m.id: gang.record.postings[m.id] for m in gang.members if m.id in gang.record.postings}
    for member in gang.members:
        if member.is_placed:
            slot = None if member.row is None else names[cycle.slots.host[member.row]]
            postings[member.id] = MemberAssignment(
                member.position.role.path, member.position.index, slot, member.numa_node
            )
    return evolve(
        GangRecord(gang.key) if gang.is_whole else gang.record,
        postings=postings,
        domains=_domains(cycle, gang),
        unposted=tuple(m.id for m in gang.members if m.id not in postings),
    )


def _domains(cycle: Cycle, gang: CycleGang) -> dict[str, str]:
    """Return the domain of each `Pack` whose placed members all lie in one domain."""
    chosen = {}
    for scope in GangTree(gang).scopes if any(member.is_placed for member in gang.members) else ():
        job = next((member.job for member in scope.members if member.is_placed), None)
        if job and not scope.constraint.max_skew:
            domains = domains_of(cycle, scope.constraint.by, job.ad, set())
            if len(present := domains.present(gang, scope)) == 1:
                chosen[scope.name] = domains.names[next(iter(present))]
    return chosen


def _status(cycle: Cycle, gang: CycleGang, record: GangRecord, why: Why | None) -> GangStatus:
    active = cycle.ledger.reservations.get(gang.key)
    if why is None and not gang.has_arrived:
        why = reasons.why_incomplete(gang)
    elif why is None and (gang.awaits_victims or gang.evicts):
        why = Why(Reason.RETIREMENT, "Its room is held, and it starts when its victims have gone.")
    return GangStatus(
        gang.description.name,
        gang.submitter.name,
        min(
            (member.job for member in gang.members if member.job), key=lambda job: (job.cluster, job.proc)
        ).id,
        PlacementPhase.RESERVED if active else _phase(gang),
        gang.description.minimum,
        tuple(_role_statuses(cycle, gang)),
        record.domains,
        why.reason if why else None,
        why.detail if why else None,
        active.reservation.slots if active else (),
        active.reservation.starts_by if active else None,
        gang.key.schedd or None,
    )


def _phase(gang: CycleGang) -> PlacementPhase:
    if gang.all_wait:
        return PlacementPhase.WAITING
    states = {member.state for member in gang.members}
    if MemberState.RUNNING in states:
        return PlacementPhase.RUNNING if gang.is_whole else PlacementPhase.BROKEN
    return PlacementPhase.STARTING if MemberState.STARTING in states else PlacementPhase.WAITING


def _role_statuses(cycle: Cycle, gang: CycleGang) -> Iterator[RoleStatus]:
    roles = gang.description.member_roles
    if gang.all_wait and len(gang.role_jobs) == len(roles):
        yield from (jobs.status for jobs in gang.role_jobs)
        return
    by_role: dict[RolePath, list[CycleMember]] = defaultdict(list)
    for member in gang.members:
        by_role[member.position.role.path].append(member)
    for role in roles:
        members = by_role[role.path]
        placed = [member for member in members if member.is_placed]
        rows = sorted({member.row for member in placed if member.row is not None})
        waiting = sum(member.state is MemberState.WAITING for member in members)
        slots = tuple(cycle.slots.names[row] for row in rows)
        yield role_status(
            gang.description, role, len(members), waiting=waiting, placed=len(placed), slots=slots
        )
