"""`ScheduleTimeout` and `TerminationDelay`: how long a gang may wait, and how long it may be broken."""

from collections import defaultdict
from collections.abc import Sequence

from negotiator.model.gang.census import GangUnit, Inner, units_of
from negotiator.model.gang.description import RolePath
from negotiator.model.jobs import JobStatus
from negotiator.model.outcomes import when_given_up
from negotiator.pools.gang_controller.state import GangState, QueuedMember
from negotiator.pools.schedd import job_states

WHOLE_GANG = ""


def keep_deadlines(state: GangState) -> None:
    _note_breaches(state)
    _limit_waiting(state)
    _requeue_broken(state)


def requeue_at(state: GangState, unit: str) -> int:
    """Return when a broken gang, or inner gang, must give up its slots.

    That is after its `TerminationDelay`. With none, the pool's default delay applies if the gang is worth
    repairing, and otherwise there is no delay.
    """
    delay = _seconds(state, state.gang.termination_delay, "TerminationDelay")
    if delay is None:
        delay = state.defaults.termination_delay if _is_worth_repair(state) else 0
    return _after(state.record.broken_since[unit], delay)


def _is_worth_repair(state: GangState) -> bool:
    """Whether the gang is placed or has a running member, and has enough members queued to be whole."""
    is_alive = state.placed.is_whole or any(member.is_running for member in state.members)
    return is_alive and state.present.is_whole


def _note_breaches(state: GangState) -> None:
    """Record since when each gang or inner gang that holds slots is broken: too few members are placed, or
    it was ready and no longer is.
    """
    record, was_ready = state.record, set(state.record.was_ready)
    since, record.broken_since, record.was_ready = record.broken_since, {}, []
    for unit, _ in _placed_units(state):
        is_ready = state.ready.fills(unit)
        if is_ready or unit.name in was_ready:
            record.was_ready.append(unit.name)
        if not is_ready and (unit.name in was_ready or not state.placed.fills(unit)):
            record.broken_since[unit.name] = since.get(unit.name, state.now)


def _requeue_broken(state: GangState) -> None:
    record = state.record
    for unit, members in _placed_units(state) if record.broken_since else ():
        if unit.name in record.broken_since and state.has_come(requeue_at(state, unit.name)):
            name = f"gang {state.gang.name} {unit.name}".rstrip()
            why = f"{name} was below its minimum"
            why += " for its TerminationDelay" if _is_worth_repair(state) else ""
            for member in members:
                state.put(job_states.vacated(member.ad, why, state.now))
            if unit.name == WHOLE_GANG:
                record.requeues += 1


def _limit_waiting(state: GangState) -> None:
    """Enforce `ScheduleTimeout`. Its clock is reset while a member is placed, and while held members keep
    the gang from being placed.
    """
    record = state.record
    timeout = _seconds(state, state.gang.schedule_timeout, "ScheduleTimeout")
    unheld = [member for member in state.members if member.status is not JobStatus.HELD]
    is_held = len(unheld) < len(state.members) and not state.census(unheld).is_whole
    if timeout is None or is_held or not unheld or any(member.is_placed for member in unheld):
        record.waiting_since = None
        return
    if record.waiting_since is None:
        record.waiting_since = state.now
    if state.has_come(_after(record.waiting_since, max(1, timeout))):
        why = f"gang {state.gang.name} was not placed within its ScheduleTimeout of {timeout} s"
        for member in state.members:
            state.remove(member, why, when_given_up(member.ad))


def _placed_units(state: GangState) -> Sequence[tuple[GangUnit, list[QueuedMember]]]:
    inside: dict[tuple[RolePath, Inner], list[QueuedMember]] = defaultdict(list)
    for member in state.members:
        for depth in range(len(member.position.role.path) if member.is_placed else 0):
            inside[member.position.role.path[:depth], member.position.inner[:depth]].append(member)
    return [(unit, inside[unit.key]) for unit in units_of(state.gang) if unit.key in inside]


def _seconds(state: GangState, of_gang: int | None, name: str) -> int | None:
    """Return a deadline from the gang ad or, for a gang of plain jobs, from its first job."""
    return state.jobs[0].integer(name) if of_gang is None else of_gang


def _after(since: int, seconds: int) -> int:
    """Return the time `seconds` after `since`. One second is added, because `since` was rounded down."""
    return since + seconds + (seconds > 0)
