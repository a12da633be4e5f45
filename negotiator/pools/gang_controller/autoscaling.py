"""Scales a role by its `DesiredReplicas`.

A role grows at once. It shrinks only after it has desired fewer replicas for a whole `ScaleWindow`, and then
to the highest number that it desired in that time.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from statistics import fmean

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.model.gang.ad import MAX_MEMBERS
from negotiator.model.gang.description import Role
from negotiator.pools.gang_controller.record import Surplus
from negotiator.pools.gang_controller.reports import reports_of
from negotiator.pools.gang_controller.scaling import gang_ad_of, reshape, scaled
from negotiator.pools.gang_controller.state import GangState, QueuedMember
from negotiator.pools.schedd.callers import Denied

DEFAULT_SCALE_WINDOW = 300

_MEASURES = (
    ("cpususage", "requestcpus", "cpuutilization"),
    ("currentmemoryusage", "requestmemory", "memoryutilization"),
)


def autoscale(state: GangState) -> None:
    """Scale at most one role. A gang that is not ready is left alone, because its reports mean little."""
    record = state.record
    if not state.ready.is_whole or not any(member.is_ready for member in state.members):
        record.slack = {}
        return
    for role in state.gang.walk():
        replicas = _after_window(state, role, _desired(state, role))
        if replicas != role.replicas and (ad := _nearest(state, role, replicas)):
            with suppress(Denied):  # the queue has no room for the positions that were empty already
                reshape(state, ad)
                record.slack.pop(".".join(role.path), None)
                return


def _desired(state: GangState, role: Role) -> int:
    if role.desired_replicas is None:
        return role.replicas
    value = state.value(role.desired_replicas, _scope(state, role))
    if isinstance(value, bool) or not isinstance(value, int | float) or math.isnan(value):
        return role.replicas
    least = 1 if role.min_replicas is None else role.min_replicas
    most = MAX_MEMBERS if role.max_replicas is None else role.max_replicas
    members_each = sum(inner.size for inner in role.roles) or 1
    queued = role.replicas + math.floor(min(state.queue_room, MAX_MEMBERS) / members_each)
    return math.ceil(min(max(value, least), most, queued))


def _after_window(state: GangState, role: Role, desired: int) -> int:
    """Return how many replicas the role should have now. A lower number applies only after `ScaleWindow`."""
    name, slack = ".".join(role.path), state.record.slack
    earlier = slack.pop(name, Surplus(state.now, desired))
    if desired >= role.replicas:
        return desired
    slack[name] = Surplus(earlier.since, min(max(earlier.most, desired), role.replicas - 1))
    window = role.attributes.integer("ScaleWindow", DEFAULT_SCALE_WINDOW)
    return slack[name].most if state.has_come(earlier.since + window) else role.replicas


def _nearest(state: GangState, role: Role, replicas: int) -> ClassAd | None:
    """Return the gang ad with that many replicas, or as close to it as the gang's minimums allow.

    Return None if the role is to stay as it is.
    """
    gang = state.gang
    missing = gang.min_available - (gang.size - role.size)
    for_total = math.ceil(missing * role.replicas / role.size) if role.size else 0
    for allowed in (replicas, max(replicas, for_total), max(replicas, for_total, role.min_available)):
        try:
            return None if allowed == role.replicas else scaled(gang_ad_of(state), role, allowed)
        except InputError:
            continue
    return None


def _scope(state: GangState, role: Role) -> ClassAd:
    """Build the ad in which `DesiredReplicas` is evaluated.

    Each reported attribute is the mean over the role's members. If none of them reports it, it is the mean
    over the whole gang.
    """
    own = [member for member in state.members if member.position.role.path[: len(role.path)] == role.path]
    lists = _gathered(state.members) | _gathered(own)
    counts = {"Replicas": role.replicas, "ReadyReplicas": sum(member.is_ready for member in own)}
    means = {name: fmean(values) for name, values in lists.items()}
    return role.attributes.updated({**means, **counts, "Reports": ClassAd(lists)})


def _gathered(members: Iterable[QueuedMember]) -> dict[str, list[float]]:
    lists = defaultdict(list)
    for member in members:
        for name, value in (_measured(member) | reports_of(member.ad)).items() if member.is_placed else ():
            lists[name].append(value)
    return lists


def _measured(member: QueuedMember) -> dict[str, float]:
    """What a ready member uses now, as an amount and as a percentage of its request."""
    job, values = member.ad, {}
    for usage, request, utilization in _MEASURES if member.is_ready and "CurrentMemoryUsage" in job else ():
        values[usage] = used = float(job.number(usage, 0))
        if (requested := job.number(request, 0)) > 0:
            values[utilization] = 100 * used / requested
    return values
