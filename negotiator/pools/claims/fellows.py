"""Finds the members that must be evicted too when a slot's own policy evicts one member of a gang."""

from collections import defaultdict
from itertools import count

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.model.census import Census
from negotiator.model.gang import RolePath, Seat
from negotiator.model.gang_members import gang_key, gang_of, role_of, seat_of
from negotiator.pools.claims.registry import Registry
from negotiator.pools.claims.state import Claim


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

    def seat(member: ClassAd) -> Seat:
        role = role_of(member, gang)
        return seat_of(gang, role, member.integer("GangIndex", next(unnumbered[role.path])))

    try:
        return [] if Census(gang, (seat(claim.ad) for claim in staying)).is_whole else staying
    except InputError:  # an update has renamed its roles, and is replacing these members anyway
        return []
