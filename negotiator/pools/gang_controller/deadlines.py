"""`ScheduleTimeout` and `TerminationDelay`: how long a gang may wait, and how long it may be broken."""

from collections import defaultdict
from collections.abc import Sequence

from negotiator.model.gang.census import GangUnit, Inner, units_of
from negotiator.model.gang.description import RolePath
from negotiator.model.jobs import JobStatus
from negotiator.model.outcomes import Outcome, when_given_up
from negotiator.pools.gang_controller.state import GangState, QueuedMember
from negotiator.pools.schedd import job_states

DEFAULT_TERMINATION_DELAY = 4 * 3600
WHOLE_GANG = ""


def keep_deadlines(company: GangState) -> None:
    _note_breaches(company)
    if company.is_doomed:
        _end_doomed(company)
    else:
        _limit_waiting(company)
        _requeue_broken(company)


def requeue_at(company: GangState, unit: str) -> int:
    delay = _seconds(company, company.gang.termination_delay, "TerminationDelay")
    return _after(company.record.broken_since[unit], DEFAULT_TERMINATION_DELAY if delay is None else delay)


def _note_breaches(company: GangState) -> None:
    """Record since when each gang or inner gang that holds slots is broken: too few members are placed, or
    it was ready and no longer is.
    """
    record, was_ready = company.record, set(company.record.was_ready)
    since, record.broken_since, record.was_ready = record.broken_since, {}, []
    for unit, _ in _placed_units(company):
        is_ready = company.ready.fills(unit)
        if is_ready or unit.name in was_ready:
            record.was_ready.append(unit.name)
        if not is_ready and (unit.name in was_ready or not company.placed.fills(unit)):
            record.broken_since[unit.name] = since.get(unit.name, company.now)


def _requeue_broken(company: GangState) -> None:
    record = company.record
    for unit, members in _placed_units(company) if record.broken_since else ():
        if unit.name in record.broken_since and company.has_come(requeue_at(company, unit.name)):
            name = f"gang {company.gang.name} {unit.name}".rstrip()
            why = f"{name} was below its minimum for its TerminationDelay"
            for member in members:
                company.put(job_states.vacated(member.ad, why, company.now))
            if unit.name == WHOLE_GANG:
                record.requeues += 1


def _limit_waiting(company: GangState) -> None:
    """Enforce `ScheduleTimeout`. Its clock is reset while a member is placed, and while held members keep
    the gang from being placed.
    """
    record = company.record
    timeout = _seconds(company, company.gang.schedule_timeout, "ScheduleTimeout")
    unheld = [member for member in company.members if member.status is not JobStatus.HELD]
    is_held = len(unheld) < len(company.members) and not company.census(unheld).is_whole
    if timeout is None or is_held or not unheld or any(member.is_placed for member in unheld):
        record.waiting_since = None
        return
    if record.waiting_since is None:
        record.waiting_since = company.now
    if company.has_come(_after(record.waiting_since, max(1, timeout))):
        why = f"gang {company.gang.name} was not placed within its ScheduleTimeout of {timeout} s"
        for member in company.members:
            company.remove(member, why, when_given_up(member.ad))


def _end_doomed(company: GangState) -> None:
    """Remove a gang that can no longer reach its minimum. Running members get `TerminationDelay` to end by
    themselves.
    """
    runs = any(member.is_placed and not member.is_gated for member in company.members)
    if not runs or company.has_come(requeue_at(company, WHOLE_GANG)):
        why = f"gang {company.gang.name} cannot have its minimum, as job {company.failed[0]} failed"
        for member in company.members:
            company.remove(member, why, Outcome.FAILED)


def _placed_units(company: GangState) -> Sequence[tuple[GangUnit, list[QueuedMember]]]:
    inside: dict[tuple[RolePath, Inner], list[QueuedMember]] = defaultdict(list)
    for member in company.members:
        for depth in range(len(member.seat.role.path) if member.is_placed else 0):
            inside[member.seat.role.path[:depth], member.seat.inner[:depth]].append(member)
    return [(unit, inside[unit.key]) for unit in units_of(company.gang) if unit.key in inside]


def _seconds(company: GangState, of_gang: int | None, name: str) -> int | None:
    """Return a deadline from the gang ad or, for a gang of plain jobs, from its first job."""
    return company.jobs[0].integer(name) if of_gang is None else of_gang


def _after(since: int, seconds: int) -> int:
    """`since` is rounded down, so one more second makes sure that the whole time has passed."""
    return since + seconds + (seconds > 0)
