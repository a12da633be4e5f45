"""Decides when a placed member may start, what its environment holds, and whether it runs again after it
dies.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from classads.ad import ClassAd
from classads.nodes import literal
from negotiator.model.gang.census import Inner, position_key
from negotiator.model.gang.description import RolePath
from negotiator.model.gang.members import gang_key, gang_of
from negotiator.pools.gang_controller.state import GangState, QueuedMember
from negotiator.pools.schedd import job_states

DEFAULT_MAX_RESTARTS = 3

_LONGEST_VALUE = 30_000  # characters: Linux refuses to run a program with a variable of 128 KB


def free_to_start(company: GangState) -> Iterator[tuple[ClassAd, dict[str, str]]]:
    """Yield the placed members whose `StartsAfter` is now met, each with its environment."""
    is_free: dict[tuple[RolePath, Inner], bool] = {}
    shared: dict[str, str] = {}
    for member in company.members:
        if member.is_gated:
            alike = member.seat.role.path, member.seat.inner
            if alike not in is_free:
                is_free[alike] = not company.ready.awaited_by(member.seat)
            if is_free[alike]:
                shared = shared or _of_the_gang(company)
                yield member.ad, shared | _of_the_member(company, member)


def replaced_if_lost(ended: ClassAd, now: int) -> ClassAd | None:
    """Return a member that has just died as an idle job again, or None if it is not to be restarted."""
    if job_states.has_succeeded(ended) or gang_key(ended) is None:
        return None
    if ended.expr("OnExitRemove") not in (None, literal(True)):
        return None
    # An exit status is the program's own verdict, unless the gang is written to be kept alive.
    kept_alive = ended.flag("ExitBySignal") or gang_of(ended).termination_delay is not None
    allowed = ended.integer("MaxRestarts", DEFAULT_MAX_RESTARTS if kept_alive else 0)
    if ended.integer("NumJobCompletions", 0) > allowed:
        return None
    signal, code = ended.integer("ExitSignal"), ended.integer("ExitCode")
    how = f"was killed by signal {signal}" if signal else f"exited with status {code}"
    return job_states.vacated(ended, f"the member {how}", now)


def _of_the_gang(company: GangState) -> dict[str, str]:
    placed = {position_key(member.seat): member for member in company.members if member.is_placed}
    peers, hosts = [], defaultdict(list)
    for member in sorted(placed.values(), key=lambda member: _rank(company, member)):
        role, host = ".".join(member.seat.role.path), member.ad.string("RemoteHost", "").rpartition("@")[2]
        peers.append(f"{role}-{member.seat.index}@{host}")
        hosts["GANG_HOSTS_" + re.sub("[^A-Z0-9]", "_", role.upper())].append(host)
    lists = {name: ",".join(items) for name, items in {"GANG_PEERS": peers, **hosts}.items()}
    return {
        "GANG_NAME": company.gang.name,
        "GANG_SIZE": str(company.gang.size),
        "_CONDOR_NPROCS": str(company.gang.size),
        **{name: text for name, text in lists.items() if len(text) <= _LONGEST_VALUE},
    }


def _of_the_member(company: GangState, member: QueuedMember) -> dict[str, str]:
    seat, rank = member.seat, str(_rank(company, member))
    return {
        "GANG_ROLE": member.ad.string("GangRole", seat.role.name),
        "GANG_INDEX": str(seat.index),
        "GANG_REPLICAS": str(company.gang.wanted_of(seat.role)),
        "GANG_INNER": ",".join(map(str, seat.inner)),
        "GANG_RANK": rank,
        "_CONDOR_PROCNO": rank,
    }


def _rank(company: GangState, member: QueuedMember) -> int:
    """Its number in the whole gang, role after role."""
    gang, rank = company.gang, member.seat.index
    for role in gang.member_roles:
        if role.path == member.seat.role.path:
            break
        rank += gang.wanted_of(role)
    return rank
