"""Compute what the pool's slots would look like with no job running."""

from classads.ad import ClassAd
from classads.nodes import Logical, literal, reference
from negotiator.advice.templates import accepting_what_fits
from negotiator.cycle.slots.cache import Cache
from negotiator.cycle.slots.empty_pool import emptied
from negotiator.cycle.slots.listing import SlotListing
from negotiator.cycle.slots.table import Slots
from negotiator.model.resources import resources_of
from negotiator.model.slots import is_template
from negotiator.model.snapshot import Snapshot
from policies.policy import Policy

_OF_A_CLAIM = (
    *("RemoteUser", "RemoteOwner", "AccountingGroup", "RemoteGroup", "ConcurrencyLimits", "JobId"),
    *("PreemptingUser", "PreemptingAccountingGroup", "PreemptingRank", "PreemptingConcurrencyLimits"),
    *("RetirementTimeRemaining", "GlobalJobId"),
)
_TEMPORARY_STATES = ("claimed", "preempting", "matched", "drained")
_UNCLAIMED = ClassAd({"State": "Unclaimed", "Activity": "Idle", "CurrentRank": 0.0})


def vacant_slots(snapshot: Snapshot, policy: Policy) -> tuple[ClassAd, ...]:
    ads = [ad for ad in snapshot.slots if not is_template(ad)]
    slots = Slots(SlotListing(policy), ads, snapshot.now, snapshot.seed)
    return tuple(map(_vacated, emptied(slots, Cache(policy)).ads))


def is_closed(slot: ClassAd) -> bool:
    """Whether a startd refuses all jobs for now, because the slot is changing hands or draining."""
    return (
        slot.expr("Requirements") is literal(False) and slot.string("State", "").lower() in _TEMPORARY_STATES
    )


def _vacated(slot: ClassAd) -> ClassAd:
    if slot.entry("offline"):  # it may be woken
        slot = slot.without("Offline")
    if slot.entry("childcpus"):
        slot = slot.without(*(name for name in slot.layout.index if name.startswith("child")))
    if slot.string("State", "").lower() not in _TEMPORARY_STATES and not slot.entry("remoteuser"):
        return slot
    if slot.expr("Requirements") is literal(False):  # a startd sets this while it is busy or draining
        fits = accepting_what_fits(resources_of(slot))
        has_rule = slot.expr("Start") not in (None, literal(False))
        slot = slot.updated({"Requirements": Logical("&&", (reference("Start"), fits)) if has_rule else fits})
    return slot.without(*_OF_A_CLAIM).updated(_UNCLAIMED)
