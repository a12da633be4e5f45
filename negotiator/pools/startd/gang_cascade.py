"""Finds the members that must be evicted too when a slot's own policy evicts one member of a gang."""

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.model.gang.census import Census, units_around
from negotiator.model.gang.members import gang_key, gang_of, positions_of
from negotiator.pools.startd.registry import Registry
from negotiator.pools.startd.state import Claim


def falling_with(registry: Registry, evicted: ClassAd) -> list[Claim]:
    """Return the claims of the gang, or inner gang, that is not whole without the evicted member.

    A gang that states a `TerminationDelay` is left to the gang controller, which waits that long first.
    """
    key = gang_key(evicted)
    if (
        key is None
        or "TerminationDelay" in evicted
        or (gang := gang_of(evicted)).termination_delay is not None
    ):
        return []
    claims = (claim for slot in registry.slots.values() for claim in slot.claims)
    staying = [c for c in claims if not (c.notice or c.cancelled or c.foreign) and gang_key(c.ad) == key]
    try:
        lost, *others = positions_of(gang, [evicted, *(claim.ad for claim in staying)])
    except InputError:  # an update has renamed its roles, and is replacing these members anyway
        return []
    fallen = Census(gang, [lost, *others]).falling([lost])
    return [
        claim
        for claim, position in zip(staying, others, strict=True)
        if not fallen.isdisjoint(units_around(position))
    ]
