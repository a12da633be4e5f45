"""Decides when a member that has its slot may start."""

from collections.abc import Iterator

from negotiator.model.gang.census import Inner
from negotiator.model.gang.description import RolePath
from negotiator.model.gang.failure import OnFailure, on_failure
from negotiator.pools.gang_controller.state import GangState, QueuedMember

_LONGEST_BACKOFF = 300
_STABLE_RUN = 600  # seconds; a member that dies after a longer run starts again at once


def free_to_start(state: GangState) -> Iterator[QueuedMember]:
    """Yield the gated members whose gang is placed, and whose `StartsAfter` is met."""
    gated = [member for member in state.members if member.is_gated]
    pausing = [member for member in gated if not _has_backed_off(state, member)]
    waits_for_all = any(on_failure(member.ad) is OnFailure.RESTART for member in pausing)
    if state.record.ending or state.record.stopping or waits_for_all:
        return
    is_free: dict[tuple[RolePath, Inner], bool] = {}
    for member in gated:
        position = member.position
        if (alike := (position.role.path, position.inner)) not in is_free:
            is_free[alike] = state.placed.is_whole_around(position) and not state.ready.awaited_by(position)
        if is_free[alike] and _has_backed_off(state, member):
            yield member


def _has_backed_off(state: GangState, member: QueuedMember) -> bool:
    """Whether a member has waited long enough to start again.

    The wait begins with its second death, and doubles with each death after that.
    """
    deaths = member.deaths
    if deaths < 2 or member.ad.number("LastRemoteWallClockTime", 0) > _STABLE_RUN:
        return True
    pause = min(2 ** min(deaths - 2, 16), _LONGEST_BACKOFF)
    return state.has_come(member.ad.integer("EnteredCurrentStatus", 0) + pause)
