"""Scales and updates a queued gang: adds members, retires them, or replaces them one at a time."""

from collections.abc import Iterable, Sequence

from classads.ad import ClassAd, from_record
from classads.errors import InputError
from classads.nodes import ListExpr, Literal, Record, literal
from classads.parser import parse
from negotiator.model.gang.ad import read_gang, roles_named
from negotiator.model.gang.census import position_key
from negotiator.model.gang.description import Gang, Position, Role, RolePath
from negotiator.model.gang.members import member_template, positions
from negotiator.model.jobs import JobStatus, schedd_of
from negotiator.model.outcomes import Outcome
from negotiator.pools.gang_controller.state import OUTDATED, GangState, QueuedMember
from negotiator.pools.schedd.callers import OWNER_UID, Denied
from negotiator.pools.schedd.submission import as_new

_IDENTITY = ("ClusterId", "Owner", "User")
_REPLACED = "replaced by a member of the updated gang"


def gang_ad_of(state: GangState) -> ClassAd:
    first = state.jobs[0]
    carried = first.expr("Gang")
    if "GangCluster" not in first or not isinstance(carried, Record):
        raise InputError(
            f"gang {state.gang.name} is made of plain jobs, so there is no ad to make members from",
            fix="submit or remove jobs of that name, or submit it as a gang ad",
        )
    return from_record(carried)


def role_to_scale(gang: Gang, name: str | None) -> Role:
    """Find the role to scale. With no name, that is the only role, or else the only one with `MinReplicas`
    or `MaxReplicas`.
    """
    bounded = [role for role in gang.walk() if (role.min_replicas, role.max_replicas) != (None, None)]
    found = roles_named(gang.roles, name) if name else bounded or gang.roles
    if len(found) != 1:
        known = ", ".join(".".join(role.path) for role in gang.walk())
        fault = f"has {'several roles' if found else 'no role'}" + (f" named {name}" if name else "")
        raise InputError(f"gang {gang.name} {fault}", fix=f"name one of: {known}")
    return found[0]


def scaled(ad: ClassAd, role: Role, replicas: int) -> ClassAd:
    """The gang ad with another number of replicas. Raises InputError if that is outside the role's bounds."""
    # A minimum of "all" must not grow, or the gang would be broken until the new members are placed.
    capped = {"MinAvailable": parse(f"min({{Replicas, {role.min_available}}})")}

    def edited(outer: ClassAd, path: RolePath) -> ClassAd:
        listed = outer.expr("Roles")
        if not path or listed is None:
            is_stated = isinstance(outer.expr("MinAvailable"), Literal)
            return outer.updated({"Replicas": replicas, **({} if is_stated else capped)})
        items = listed.items if isinstance(listed, ListExpr) else (listed,)
        inner = [from_record(item) for item in items if isinstance(item, Record)]
        roles = [edited(each, path[1:]) if each.string("Name") == path[0] else each for each in inner]
        return outer.updated({"Roles": roles})

    after = edited(ad, role.path)
    _check_same_shape(read_gang(ad), read_gang(after))
    return after


def reshape(state: GangState, ad: ClassAd) -> None:
    """Give the gang a new ad. Empty positions get new members, and the members of changed roles are marked
    outdated.
    """
    old = read_gang(gang_ad_of(state))
    ad = ad.updated(state.jobs[0].projected(_IDENTITY))
    new = read_gang(ad)
    _check_same_shape(old, new)
    before = {role.path: role.attributes for role in old.member_roles}
    differing = {role.path for role in new.member_roles if role.attributes != before[role.path]}
    wanted = {position_key(position): position for position in positions(new)}
    taken = {
        position_key(position)
        for position in (*(member.position for member in state.members), *state.succeeded)
    }
    vacant = [position for place, position in wanted.items() if place not in taken]
    if len(vacant) > state.queue_room:
        raise Denied(f"the queue is too full: MAX_JOBS_SUBMITTED leaves room for {state.queue_room:,} more")
    carried = ClassAd({"Gang": literal(ad)})
    for job in state.jobs:
        state.put(state.latest(job).updated(carried))
    for member in state.members:
        if position_key(member.position) not in wanted:
            state.remove(member, f"gang {new.name} was scaled down", Outcome.RETIRED)
        elif member.position.role.path in differing:
            state.put(state.latest(member.ad).updated({OUTDATED: True}))
    record = state.record
    record.ready_before_roll = 0
    record.departures = {
        name: gone
        for name, gone in record.departures.items()
        if gone.succeeded and (gone.role, gone.index) in wanted
    }
    _queue_members(state, ad, vacant)


def roll_out(state: GangState) -> None:
    """Take the next step of a rolling update: queue a replacement for an outdated member, or remove one that
    the gang can spare.
    """
    outdated = [each for each in state.members if each.is_outdated and each.status is not JobStatus.HELD]
    if not outdated:
        return
    succeeded = {position_key(member.position) for member in state.members if not member.is_outdated}
    succeeded |= {position_key(position) for position in state.succeeded}
    if useless := [member for member in outdated if not member.is_ready]:
        for member in useless:
            state.remove(member, _REPLACED, Outcome.RETIRED)
        vacant = {
            position_key(each.position): each.position
            for each in useless
            if position_key(each.position) not in succeeded
        }
        _queue_members(state, gang_ad_of(state), list(vacant.values()))
    elif going := [member for member in outdated if position_key(member.position) in succeeded]:
        if _can_spare(state, going[0]):
            state.remove(going[0], _REPLACED, Outcome.RETIRED)
    elif state.ready.size >= state.record.ready_before_roll:
        state.record.ready_before_roll = state.ready.size
        _queue_members(state, gang_ad_of(state), [outdated[-1].position])


def _can_spare(state: GangState, member: QueuedMember) -> bool:
    return state.census(each for each in state.members if each.is_ready and each is not member).is_whole


def _queue_members(state: GangState, ad: ClassAd, vacant: Sequence[Position]) -> None:
    """Queue new members for these positions, with job ids that the cluster has never used."""
    first, record, now = state.jobs[0], state.record, state.now
    gang = read_gang(ad)
    stamp = first.projected((*_IDENTITY, OWNER_UID, "TotalSubmitProcs"))
    stamp = stamp.updated({"QDate": now, "EnteredCurrentStatus": now})
    templates = {
        role.path: as_new(member_template(ad, gang, role)).updated(stamp) for role in gang.member_roles
    }
    start = max(record.next_proc, first.integer("TotalSubmitProcs", 0))
    record.next_proc = start + len(vacant)
    for proc, position in enumerate(vacant, start):
        name = f"{schedd_of(first)}#{first.integer('ClusterId')}.{proc}#{now}"
        own = {"ProcId": proc, "GangIndex": position.index, "GlobalJobId": name}
        state.put(templates[position.role.path].updated(own))


def _check_same_shape(old: Gang, new: Gang) -> None:
    if _names(old.walk()) != _names(new.walk()):
        raise InputError(
            f"gang {old.name} has the roles {', '.join(_names(old.walk()))}, and an update must keep them",
            fix="remove the gang and submit it again",
        )
    replicas = {role.path: role.replicas for role in new.walk()}
    for role in old.walk():
        repeated = [outer for outer in old.lineage(role)[:-1] if outer.replicas > 1]
        if repeated and replicas[role.path] != role.replicas:
            raise InputError(
                f"to scale role {role.name} would renumber its members in every {repeated[0].name}",
                fix=f"scale {repeated[0].name}",
            )


def _names(roles: Iterable[Role]) -> list[str]:
    return sorted(".".join(role.path) for role in roles)
