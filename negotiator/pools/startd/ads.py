"""Builds slot ads as a startd would publish them.

Attributes that depend on the time are written as expressions, so an ad changes only when an event changes
its slot.
"""

from collections.abc import Mapping, Sequence
from functools import partial

from classads.ad import ClassAd
from classads.entries import DeferredEntry, entry_for
from classads.nodes import Call, Chain, Expr, ListExpr, Literal, literal, reference
from classads.parser import parse
from classads.scalar import evaluate
from negotiator.model.jobs import ROOT_GROUP, user_of
from negotiator.model.plan import Match
from negotiator.model.resources import Resources, resources_of
from negotiator.pools.startd.devices import devices_of, properties_name
from negotiator.pools.startd.state import Claim, HeldResources, Slot

_CLOCK_ATTRIBUTES = (
    "LastHeardFrom",
    "LoadAvg",
    "MyCurrentTime",
    "TotalJobRunTime",
    "TotalClaimRunTime",
    "RetirementTimeRemaining",
    "ChildRetirementTimeRemaining",
)
_ROLLED_UP = (
    "Name",
    "State",
    "Activity",
    "EnteredCurrentState",
    "RemoteUser",
    "RemoteOwner",
    "AccountingGroup",
    "CurrentRank",
)
_RUN_TIME, _RETIREMENT_LEFT = parse("time() - JobStart"), parse("max({0, RetiresAt - time()})")
CLAIM_TIMERS = ClassAd(
    {
        "TotalJobRunTime": _RUN_TIME,
        "TotalClaimRunTime": _RUN_TIME,
        "RetirementTimeRemaining": _RETIREMENT_LEFT,
    }
)
"""The expressions that read the clock, and that a slot's ad has only while the slot is claimed."""
_ROLLS_UP = entry_for("PslotRollupInformation", True)
_SPELLINGS = {"gpus": "GPUs"}


def empty_slot(ad: ClassAd, now: int) -> Slot:
    """Make a `Slot` with no claims from its ad."""
    total = resources_of(ad)
    partitionable = ad.flag("PartitionableSlot")
    return Slot(ad.string("Name", ""), ad, total, partitionable, now, devices_of(ad, total))


def user_attributes(match: Match) -> dict[str, object]:
    """The attributes that say which user, accounting group and concurrency limits a match is charged to."""
    user = user_of(match.ad, match.submitter.partition("@")[2])
    attributes: dict[str, object] = {"User": user, "Owner": user}
    if match.submitter != user:
        attributes["AccountingGroup"] = match.submitter
    limits = [name if amount == 1 else f"{name}:{amount:g}" for name, amount in match.limits.items()]
    if listed := ",".join(limits) or match.ad.string("ConcurrencyLimits", "").lower():
        attributes["ConcurrencyLimits"] = listed
    return attributes


def job_attributes(match: Match, copied: tuple[str, ...], now: int) -> ClassAd:
    """The attributes that a slot gains while it runs this match's job.

    `copied` names the attributes to take from the job ad. They cannot override those that the pool sets.
    """
    attributes: dict[str, object] = {name: expr for name in copied if (expr := match.ad.expr(name))}
    charged = user_attributes(match)
    known = {
        "RemoteUser": charged.pop("User"),
        "RemoteOwner": charged.pop("Owner"),
        "RemoteGroup": match.group,
        "RemoteNegotiatingGroup": match.negotiating_group or match.group or ROOT_GROUP,
        "RemoteScheddName": match.schedd,
        "JobId": match.job,
        "GlobalJobId": match.ad.string("GlobalJobId"),
        "AssignedNumaNode": match.numa_node,
        "JobStart": now,
        "TotalJobRunTime": _RUN_TIME,
        "TotalClaimRunTime": _RUN_TIME,
    }
    present = {name: value for name, value in known.items() if value is not None}
    return ClassAd(attributes).without("AccountingGroup").updated(charged | present)


def claim_ad(slot: Slot, claim: Claim) -> ClassAd:
    """The ad of a claimed static slot, or of a dynamic slot."""
    retires = claim.terms.retires_at > claim.started_at
    changes = _claim_state(claim) | {
        "EnteredCurrentActivity": claim.activity_since,
        "RetiresAt": claim.terms.retires_at,
        "RetirementTimeRemaining": _RETIREMENT_LEFT if retires else 0,
    }
    if hold := preemptor(slot, claim):
        changes |= {f"Preempting{name}": value for name, value in user_attributes(hold.match).items()}
        changes["PreemptingRank"] = hold.rank
    if slot.draining or claim.signalled_at is not None:
        changes["Requirements"] = False
    if claim.shown is not None:
        return claim.shown.updated(claim.attributes).updated(changes)
    if not slot.partitionable:
        return slot.ad.updated(claim.attributes).updated(changes)
    changes |= {"SlotType": "Dynamic", "DynamicSlot": True}
    if (number := slot.ad.integer("SlotID")) is not None:
        changes["ParentSlotId"] = number
    for name in slot.total:
        amount = claim.resources.get(name, 0)
        changes[_spelled(name)] = changes[f"TotalSlot{_spelled(name)}"] = amount
    changes |= {f"Assigned{_spelled(name)}": ",".join(own) or None for name, own in claim.devices.items()}
    changes |= _available(slot, claim.devices)
    return slot.ad.without("PartitionableSlot").updated(claim.attributes).updated(changes)


def preemptor(slot: Slot, claim: Claim) -> HeldResources | None:
    """The match that is waiting for this claim to end, if there is one."""
    return next((hold for hold in slot.holds if claim.job in hold.victims), None)


def open_ad(slot: Slot, free: Resources) -> ClassAd:
    """The ad of an unclaimed static slot, or of a partitionable one without its `Child*` lists."""
    changes: dict[str, object] = {
        "State": slot.ad.string("State", "Unclaimed"),
        "Activity": slot.ad.string("Activity", "Idle"),
        "EnteredCurrentState": slot.idle_since,
        "EnteredCurrentActivity": slot.idle_since,
        "CurrentRank": 0.0,
        "RetirementTimeRemaining": 0,
    }
    if slot.partitionable:
        changes |= {_spelled(name): max(0, amount) for name, amount in free.items()}
        changes |= _available(slot, slot.free_devices())
        changes["NumDynamicSlots"] = len(slot.claims)
        if slot.holds:  # what is kept for a match is neither free nor in a dynamic slot
            changes |= {f"TotalSlot{_spelled(name)}": amount for name, amount in slot.total.items()}
    elif slot.holds:
        since = slot.holds[0].since
        changes |= {"State": "Matched", "EnteredCurrentState": since, "Requirements": False}
    if slot.draining:
        changes |= {"State": "Drained", "Activity": "Retiring", "Requirements": False}
    return slot.ad.updated(changes)


def with_child_lists(ad: ClassAd, slot: Slot) -> ClassAd:
    """Add the `Child*` lists in which a partitionable slot describes its dynamic slots."""
    claims = slot.claims
    lists = [DeferredEntry(f"Child{name}", partial(_rolled_up, claims, name)) for name in _ROLLED_UP]
    lists += (DeferredEntry(f"Child{_spelled(name)}", partial(_amounts, claims, name)) for name in slot.total)
    lists.append(DeferredEntry("ChildRetirementTimeRemaining", lambda: [*map(_retirement_remaining, claims)]))
    return ad.with_entries((_ROLLS_UP, *lists))


def _rolled_up(claims: Sequence[Claim], name: str) -> list[object]:
    return [_claim_state(claim).get(name, claim.attributes.expr(name)) for claim in claims]


def _amounts(claims: Sequence[Claim], resource: str) -> list[object]:
    return [claim.resources.get(resource, 0) for claim in claims]


def as_of(slot_ad: ClassAd, now: int) -> ClassAd:
    """Replace the ad's time-dependent expressions by their values at `now`, for display."""
    moving = [name for name in _CLOCK_ATTRIBUTES if not isinstance(slot_ad.expr(name), Literal | None)]
    return slot_ad.updated({name: evaluate(reference(name), slot_ad, now=now) for name in moving})


def _claim_state(claim: Claim) -> dict[str, object]:
    signalled = claim.signalled_at is not None
    return {
        "Name": claim.name,
        "State": "Preempting" if signalled else "Claimed",
        "Activity": claim.activity.value,
        "EnteredCurrentState": claim.signalled_at if signalled else claim.started_at,
        "CurrentRank": claim.rank,
    }


def _retirement_remaining(claim: Claim) -> Expr:
    if claim.terms.retires_at <= claim.started_at:
        return literal(0)
    left = Chain(("-",), (literal(claim.terms.retires_at), Call("time", ())))
    return Call("max", (ListExpr((literal(0), left)),))


def _available(slot: Slot, devices: Mapping[str, tuple[str, ...]]) -> dict[str, object]:
    """Build `AvailableGPUs` and similar lists, which refer to each device's ad of properties."""
    return {
        f"Available{_spelled(name)}": [reference(properties_name(_spelled(name), device)) for device in own]
        for name, own in devices.items()
        if f"Available{name}" in slot.ad
    }


def _spelled(resource: str) -> str:
    return _SPELLINGS.get(resource, resource.capitalize())
