"""The `GANG_*` variables, which tell a member who it is and where the others are."""

import json
import re
import zlib
from collections import defaultdict
from collections.abc import Mapping

from classads.ad import ClassAd
from negotiator.model.gang.ad import roles_named
from negotiator.model.gang.census import position_key, units_around
from negotiator.model.gang.members import gang_key
from negotiator.model.gang.variables import (
    ALL_VARIABLES,
    MASTER_PORT,
    MASTER_ROLE,
    MATCH_PREFIX,
    hosts_variable,
)
from negotiator.model.jobs import job_id
from negotiator.pools.gang_controller.state import GangState, QueuedMember
from negotiator.workloads.command_line import join_variables

_LONGEST_VALUE = 30_000  # characters: Linux refuses to run a program with a variable of 128 KB
# Default ports lie below those that Linux gives to outgoing connections. The count and the step are primes,
# so gangs of one name in neighbouring clusters get ports that are far apart.
_FIRST_PORT, _PORT_COUNT, _PORT_STEP = 20_000, 12_007, 257
_UNSAFE_IN_A_MATCH = re.compile(r"[\x00-\x1f\x7f\\]")  # a schedd cannot store a line break


class GangVariables:
    """Computes the variables of each placed member of one gang.

    `addresses` gives members' network addresses, by job id. Any other member is reached by its machine's
    name.
    """

    def __init__(self, state: GangState, addresses: Mapping[str, str]) -> None:
        self._gang, self._addresses = state.gang, addresses
        self._first_ranks, rank = {}, 0
        for role in self._gang.member_roles:
            self._first_ranks[role.path] = rank
            rank += self._gang.wanted_of(role)
        placed = {position_key(member.position): member for member in state.members if member.is_placed}
        self._placed = sorted(placed.values(), key=self._rank)
        first = self._placed[0].ad
        named = {role.path for role in roles_named(self._gang.roles, first.string(MASTER_ROLE, ""))}
        masters = [member for member in self._placed if member.position.role.path in named]
        self._masters = {units_around(it.position)[-1]: it for it in reversed(masters)}  # by inner gang
        self._first_master = (masters or self._placed)[0]
        self._master_rank = min((self._first_ranks.get(path, 0) for path in named), default=0)
        self._port = first.integer(MASTER_PORT) or _default_port(first)
        self._shared = self._of_the_gang()

    def of(self, member: QueuedMember) -> dict[str, str]:
        position, rank, master = member.position, str(self._rank(member)), self._master_of(member)
        return {
            **self._shared,
            "GANG_ROLE": member.ad.string("GangRole", position.role.name),
            "GANG_INDEX": str(position.index),
            "GANG_REPLICAS": str(self._gang.wanted_of(position.role)),
            "GANG_INNER": ",".join(map(str, position.inner)),
            "GANG_RANK": rank,
            "GANG_PORT": str(self._port_of(member)),
            "GANG_MASTER_ADDR": self._address(master),
            "GANG_MASTER_PORT": str(self._port_of(master) if self._masters else self._port),
            "_CONDOR_PROCNO": rank,
        }

    def _of_the_gang(self) -> dict[str, str]:
        peers, hosts, endpoints = [], defaultdict(list), defaultdict(list)
        for member in self._placed:
            role, address = member.position.role, self._address(member)
            path = ".".join(role.path)
            peers.append(f"{path}-{member.position.index}@{_host(member)}")
            hosts[hosts_variable(path)].append(_host(member))
            address = f"[{address}]" if ":" in address else address
            endpoints[member.ad.string("GangRole", role.name)].append(f"{address}:{self._port_of(member)}")
        lists = {name: ",".join(items) for name, items in {"GANG_PEERS": peers, **hosts}.items()}
        lists["GANG_ADDRESSES"] = json.dumps(endpoints, separators=(",", ":"))
        return {
            "GANG_NAME": self._gang.name,
            "GANG_SIZE": str(self._gang.size),
            "_CONDOR_NPROCS": str(self._gang.size),
            **{name: text for name, text in lists.items() if len(text) <= _LONGEST_VALUE},
        }

    def _master_of(self, member: QueuedMember) -> QueuedMember:
        """Return the first member of `MasterRole` in this member's inner gang, or else in the whole gang.

        If that role has no placed member, return the first member of the gang.
        """
        near = (
            self._masters[unit] for unit in reversed(units_around(member.position)) if unit in self._masters
        )
        return next(near, self._first_master)

    def _rank(self, member: QueuedMember) -> int:
        return self._first_ranks[member.position.role.path] + member.position.index

    def _address(self, member: QueuedMember) -> str:
        return self._addresses.get(job_id(member.ad)) or _host(member)

    def _port_of(self, member: QueuedMember) -> int:
        offset = self._rank(member) - self._master_rank
        return (self._port + (offset if offset >= 0 else offset + self._gang.size) - 1) % 65_535 + 1


def match_attributes(variables: Mapping[str, str]) -> dict[str, str]:
    """Return the attributes to add to a member's match: one for each variable, and one that has them all."""
    safe = {name: _UNSAFE_IN_A_MATCH.sub("_", value) for name, value in variables.items()}
    own = {name: value for name, value in safe.items() if name.startswith("GANG_")}
    return {MATCH_PREFIX + name: text for name, text in {**own, ALL_VARIABLES: join_variables(safe)}.items()}


def _host(member: QueuedMember) -> str:
    return member.ad.string("RemoteHost", "").rpartition("@")[2]


def _default_port(member: ClassAd) -> int:
    """Derive the port from the gang's identity, so that it survives a restart of the daemon."""
    key = gang_key(member)
    assert key is not None
    name = f"{key.schedd} {key.owner} {key.name}"
    number = zlib.crc32(name.encode(errors="replace")) + key.cluster * _PORT_STEP
    return _FIRST_PORT + number % _PORT_COUNT
