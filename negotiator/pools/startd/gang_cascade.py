"""Finds the members that must be evicted too when a slot's own policy evicts one member of a gang."""

from collections import defaultdict
from itertools import count

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.model.gang.census import Census
from negotiator.model.gang.description import Position, RolePath
from negotiator.model.gang.members import gang_key, gang_of, position_of, role_of
from negotiator.pools.startd.registry import Registry
from negotiator.pools.startd.state import Claim


def falling_with(registry: Registry, evicted: ClassAd) -> list[Claim]:
    """All, if they lack their minimum without it. A gang that states a `TerminationDelay` has that first."""
    key = gang_key(evicted)
    if (
        key is None
        or "TerminationDelay" in evicted
        or (gang := gang_of(evicted)).termination_delay is not None
    ):
        return []
    claims = (claim for slot in registry.slots.values() for claim in slot.claims)
    staying = [c for c in claims if not (c.notice or c.cancelled or c.foreign) and gang_key(c.ad) == key]
    unnumbered: dict[RolePath, count[int]] = defaultdict(count)

    def position(member: ClassAd) -> Position:
        role = role_of(member, gang)
        return position_of(gang, role, member.integer("GangIndex", next(unnumbered[role.path])))

    try:
        return [] if Census(gang, (position(claim.ad) for claim in staying)).is_whole else staying
    except InputError:  # an update has renamed its roles, and is replacing these members anyway
        return []
