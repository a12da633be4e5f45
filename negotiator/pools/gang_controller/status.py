"""A gang's phase, replica counts and conditions, in the terms of Grove's PodClique."""

from collections.abc import Mapping, Sequence
from enum import StrEnum

from attrs import evolve, frozen

from negotiator.model.gang.description import Role
from negotiator.model.gang.state import GangStatus, PlacementPhase
from negotiator.model.jobs import JobStatus, job_id
from negotiator.model.outcomes import Outcome
from negotiator.pools.gang_controller.deadlines import WHOLE_GANG, requeue_at
from negotiator.pools.gang_controller.record import Condition
from negotiator.pools.gang_controller.state import GangState, QueuedMember

CONDITIONS = AVAILABLE, PROGRESSING, REPLICA_FAILURE = "Available", "Progressing", "ReplicaFailure"


class Phase(StrEnum):
    CREATING = "Creating"
    SCHEDULING = "Scheduling"
    STARTING = "Starting"
    READY = "Ready"
    UPDATING = "Updating"
    TERMINATING = "Terminating"
    FAILED = "Failed"


@frozen
class RoleCounts:
    replicas: int = 0
    scheduled_replicas: int = 0
    ready_replicas: int = 0
    updated_replicas: int = 0
    schedule_gated_replicas: int = 0  # they wait for the gang's minimum to be placed
    initializing_replicas: int = 0  # they are placed, and wait for `StartsAfter`


@frozen
class RoleHealth:
    phase: Phase
    counts: RoleCounts
    wanted: int
    minimum: int


@frozen
class GangHealth:
    gang: str
    submitter: str
    jobs: Sequence[str]
    phase: Phase
    counts: RoleCounts
    minimum: int
    roles: Mapping[str, RoleHealth]
    conditions: Sequence[Condition]
    requeues: int = 0
    requeue_at: int | None = None
    restarts: int = 0


def describe(state: GangState, submitter: str) -> GangHealth:
    """Return a gang's health, and note in its record when each condition last changed."""
    record, gang = state.record, state.gang
    phase = _phase(state, state.members, is_ready=state.ready.is_whole)
    earlier = {(each.type, each.status): each.since for each in record.conditions}
    record.conditions = [
        evolve(each, since=earlier.get((each.type, each.status), state.now))
        for each in (_available(phase), _progressing(state, phase), _replica_failure(state))
    ]
    return GangHealth(
        gang.name,
        submitter,
        tuple(map(job_id, state.jobs)),
        phase,
        _counts(state, state.members),
        gang.minimum,
        {".".join(role.path): _of_role(state, role) for role in gang.member_roles},
        tuple(record.conditions),
        record.requeues,
        requeue_at(state, WHOLE_GANG) if WHOLE_GANG in record.broken_since else None,
        record.restarts,
    )


def as_placed(status: GangStatus) -> GangHealth:
    """Derive a gang's health from its placement alone, where no controller looks after it. A running member
    counts as ready.
    """
    phases = {
        PlacementPhase.STARTING: Phase.STARTING,
        PlacementPhase.RUNNING: Phase.READY,
        PlacementPhase.BROKEN: Phase.FAILED,
    }
    phase = phases.get(status.phase, Phase.SCHEDULING)

    def counts(placed: int, waiting: int) -> RoleCounts:
        ready, gated = placed * (phase is not Phase.STARTING), waiting * (phase is Phase.SCHEDULING)
        return RoleCounts(placed + waiting, placed, ready, placed + waiting, gated)

    roles = {
        r.name: RoleHealth(phase, counts(r.placed, r.waiting), r.replicas, r.minimum) for r in status.roles
    }
    total = counts(sum(role.placed for role in status.roles), sum(role.waiting for role in status.roles))
    jobs, conditions = (status.first_job,), (_available(phase),)
    return GangHealth(status.gang, status.submitter, jobs, phase, total, status.minimum, roles, conditions)


def _of_role(state: GangState, role: Role) -> RoleHealth:
    members = [member for member in state.members if member.position.role.path == role.path]
    phase = _phase(state, members, is_ready=state.ready.fills_role(role))
    gang = state.gang
    return RoleHealth(phase, _counts(state, members), gang.wanted_of(role), gang.needed_of(role))


def _phase(state: GangState, members: Sequence[QueuedMember], *, is_ready: bool) -> Phase:
    if not state.members:
        return Phase.TERMINATING
    if ending := state.record.ending:
        return Phase.FAILED if ending.outcome is Outcome.FAILED else Phase.TERMINATING
    if not is_ready and WHOLE_GANG in state.record.broken_since:
        return Phase.FAILED
    if members and not any(member.is_placed for member in members):
        return Phase.SCHEDULING if state.present.is_whole else Phase.CREATING
    if not is_ready:
        return Phase.STARTING
    return Phase.UPDATING if any(member.is_outdated for member in members) else Phase.READY


def _counts(state: GangState, members: Sequence[QueuedMember]) -> RoleCounts:
    placed = sum(member.is_placed for member in members)
    return RoleCounts(
        len(members),
        placed,
        sum(member.is_ready for member in members),
        sum(not member.is_outdated for member in members),
        0 if state.placed.is_whole else len(members) - placed,
        sum(member.is_gated for member in members),
    )


def _available(phase: Phase) -> Condition:
    if phase in (Phase.READY, Phase.UPDATING):
        return Condition(AVAILABLE, True, "MinimumReady", "Its minimum is ready.")
    return Condition(AVAILABLE, False, "BelowMinimum", "Fewer than its minimum are ready.")


def _progressing(state: GangState, phase: Phase) -> Condition:
    """Return the `Progressing` condition. It is false when nothing will change until a slot is found or
    somebody acts.
    """
    members = state.members
    if stopping := len(state.record.stopping):
        return Condition(PROGRESSING, True, "Restarting", f"Stopping, to start again together: {stopping}.")
    if gated := next((member for member in members if member.is_gated), None):
        awaited = ", ".join(role.name for role in state.ready.awaited_by(gated.position)) or "its turn"
        return Condition(
            PROGRESSING, True, "StartsAfter", f"Role {gated.position.role.name} waits for {awaited}."
        )
    if unready := sum(member.is_placed and not member.is_ready for member in members):
        return Condition(PROGRESSING, True, "NotReady", f"Running, and not ready: {unready}.")
    if held := sum(member.status is JobStatus.HELD for member in members):
        return Condition(PROGRESSING, False, "Held", f"Held: {held}.")
    if idle := sum(not member.is_placed for member in members):
        return Condition(PROGRESSING, False, "Unscheduled", f"Waiting for a slot: {idle}.")
    if phase is Phase.FAILED:
        return Condition(PROGRESSING, False, "MembersMissing", "Too few members are left in the queue.")
    return Condition(
        PROGRESSING, True, "Complete" if phase is Phase.READY else phase.value, "No member waits."
    )


def _replica_failure(state: GangState) -> Condition:
    if (ending := state.record.ending) and ending.outcome is Outcome.FAILED:
        return Condition(REPLICA_FAILURE, True, "MemberFailed", f"The {ending.why}.")
    if state.failed:
        return Condition(REPLICA_FAILURE, True, "MemberFailed", f"Job {state.failed[0]} failed.")
    for member in state.members:
        why = member.ad.string("HoldReason" if member.status is JobStatus.HELD else "VacateReason")
        if why and not member.is_placed:
            reason = "MemberHeld" if member.status is JobStatus.HELD else "MemberLost"
            return Condition(REPLICA_FAILURE, True, reason, f"Job {job_id(member.ad)}: {why}")
    if state.record.broken_since:
        return Condition(REPLICA_FAILURE, True, "BelowMinimum", "It holds slots, and is below its minimum.")
    return Condition(REPLICA_FAILURE, False, "None", "No member is lost.")
