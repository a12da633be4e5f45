"""What happens to the rest of a gang when a member has died, has been lost, or has ended the gang."""

from collections.abc import Iterator

from classads.ad import ClassAd
from classads.scalar import evaluate
from negotiator.model.gang.census import WHOLE_GANG, UnitKey, units_around
from negotiator.model.gang.exit_rule import exit_rule
from negotiator.model.gang.failure import DEFAULT_MAX_RESTARTS, MAX_RESTARTS, OnFailure, on_failure
from negotiator.model.gang.members import gang_key
from negotiator.model.outcomes import Outcome
from negotiator.pools.gang_controller.record import Ending
from negotiator.pools.gang_controller.state import GangState, QueuedMember
from negotiator.pools.schedd import job_states

_DEFAULT_VACATE_TIME = 10


def replaced_if_lost(ended: ClassAd, now: int) -> ClassAd | None:
    """Return the ad of a member that has just died, made idle again, or None if it must not run again."""
    if gang_key(ended) is None or evaluate(exit_rule(ended), ended, now=now) != 0:
        return None
    signal, code = ended.integer("ExitSignal"), ended.integer("ExitCode")
    how = f"was killed by signal {signal}" if signal else f"exited with status {code}"
    return job_states.vacated(ended, f"the member {how}", now)


def restart_together(state: GangState) -> None:
    """Mark the running members for stopping, if they cannot go on without one that has stopped."""
    record = state.record
    running = {member.id: member for member in state.members if member.is_running}
    lost = [member for member in state.members if member.id in record.started and member.id not in running]
    died = [member for member in lost if member.deaths > record.started[member.id]]
    units = {_restarting_unit(state, member) for member in lost}
    record.stopping = {
        name: record.stopping.get(name, state.now)
        for name, member in running.items()
        if name in record.stopping or (units and not units.isdisjoint(units_around(member.position)))
    }
    record.started = {
        name: record.started.get(name, member.deaths)
        for name, member in running.items()
        if name not in record.stopping and on_failure(member.ad) is not OnFailure.REPLACE
    }
    if died:
        record.restarts += 1
        if obstacle := _obstacle_to_restart(state, died[0]):
            _end(state, f"cannot restart after the death of job {died[0].id}: {obstacle}", Outcome.FAILED)


def to_stop(state: GangState) -> Iterator[tuple[QueuedMember, bool]]:
    """Yield each member that must stop for a restart, and whether its time to do so by itself is up."""
    for member in state.members if state.record.stopping else ():
        if (since := state.record.stopping.get(member.id)) is not None:
            yield member, state.has_come(since + member.ad.integer("JobMaxVacateTime", _DEFAULT_VACATE_TIME))


def end_if_over(state: GangState) -> None:
    """Remove the members of a gang that has failed or is done. Running ones get a moment to exit first."""
    record = state.record
    if record.ending and {member.id for member in state.members}.isdisjoint(record.ending.jobs):
        record.ending, record.departures, record.restarts = None, {}, 0  # new jobs may reuse its name
        return
    if last := next((name for name, gone in record.departures.items() if gone.ends_gang), None):
        if record.departures[last].succeeded:
            _end(state, f"is done, as job {last} has finished", Outcome.RETIRED)
        else:
            _end(state, f"has failed, as job {last} failed", Outcome.FAILED)
    elif state.failed and not state.present.is_whole:
        _end(state, f"cannot have its minimum, as job {state.failed[0]} failed", Outcome.FAILED)
    for member in state.members if record.ending else ():
        assert record.ending is not None
        if not member.is_running or state.has_come(record.ending.since + state.defaults.exit_time):
            state.remove(member, record.ending.why, record.ending.outcome)


def _end(state: GangState, why: str, outcome: Outcome) -> None:
    if state.record.ending is None and state.members:
        jobs = tuple(member.id for member in state.members)
        state.record.ending = Ending(f"gang {state.gang.name} {why}", outcome, state.now, jobs)


def _restarting_unit(state: GangState, member: QueuedMember) -> UnitKey:
    """Return the part of the gang that restarts with a member. That is the smallest inner gang around it that
    the gang can do without, or else the whole gang.
    """
    units = zip(state.gang.lineage(member.position.role), units_around(member.position)[1:], strict=False)
    return [WHOLE_GANG, *(unit for role, unit in units if role.min_available < role.replicas)][-1]


def _obstacle_to_restart(state: GangState, member: QueuedMember) -> str | None:
    allowed = member.ad.integer(MAX_RESTARTS, DEFAULT_MAX_RESTARTS)
    if on_failure(member.ad) is not OnFailure.RESTART:
        return None  # its own OnExitRemove decides
    if state.record.restarts > allowed:
        return f"its {MAX_RESTARTS} of {allowed} are used up"
    # A member that has finished does not restart, so the others would wait for it for ever. That does not
    # apply to a role that is named in a `StartsAfter`.
    awaited = {path for role in state.gang.walk() for path in role.starts_after}
    unit = _restarting_unit(state, member)
    for position in state.succeeded:
        if position.role.path not in awaited and unit in units_around(position):
            return f"member {position.index} of role {position.role.name} has finished already"
    return None
