"""Reconciles the slot ads that other programs advertise with the claims that the pool has on those slots.

A newly matched job keeps its claim although the advertiser's ads do not show it yet. Once an ad has shown
the job, the claim ends as soon as the ads stop showing it. A job that the ads show but the pool never
matched is a foreign claim.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from itertools import chain

from attrs import evolve

from classads.ad import ClassAd
from classads.errors import InputError
from classads.parser import parse
from negotiator.model.jobs import JobKey, schedd_of
from negotiator.model.resources import resources_of, with_returned
from negotiator.model.slots import parent_name
from negotiator.pools.startd.ads import empty_slot
from negotiator.pools.startd.devices import devices_of
from negotiator.pools.startd.policy import StartdPolicy, as_number, review, seconds
from negotiator.pools.startd.state import Claim, Slot
from negotiator.pools.startd.transitions import Transitions

_ALWAYS = 2**53  # the `heard_at` of a slot that never expires
_WHO = ("RemoteUser", "RemoteOwner", "AccountingGroup")
_OF_THE_CLAIM = (
    *_WHO,
    *("State", "Activity", "JobId", "GlobalJobId", "JobStart", "TotalJobRunTime", "TotalClaimRunTime"),
    *("RemoteGroup", "RemoteNegotiatingGroup", "RemoteScheddName", "ConcurrencyLimits", "RetiresAt"),
    *("PreemptingUser", "PreemptingOwner", "PreemptingAccountingGroup", "PreemptingRank"),
    "PreemptingConcurrencyLimits",
)


def advertise(step: Transitions, ads: Sequence[ClassAd], lasting: bool) -> None:
    """Add or refresh advertised slots. `lasting` slots never expire, and replace all earlier lasting ones."""
    heard_at = _ALWAYS if lasting else step.now
    stamp = ClassAd({"LastHeardFrom": parse("time()") if lasting else step.now})
    named = {_checked_name(step, ad): ad.updated(stamp) for ad in ads}
    children: dict[str, list[ClassAd]] = defaultdict(list)
    for name in list(named):
        parent = parent_name(name)
        known = step.registry.slots.get(parent)
        parent_ad = named.get(parent, known.ad if known else ClassAd())
        if parent_ad.flag("PartitionableSlot"):
            children[parent].append(parent_ad.projected(["MachineResources"]).updated(named.pop(name)))
    for ad in chain(named.values(), *children.values()):
        _check_amounts(ad)
    for ad in chain(*children.values()):
        if (name := ad.string("Name", "")) in step.registry.slots:
            step.remove_slot(name, f"{name} is now a dynamic slot")
    if lasting:
        earlier = {name for name, slot in step.registry.slots.items() if slot.heard_at == _ALWAYS}
        withdraw(step, sorted(earlier - named.keys()))
    for name, ad in named.items():
        _advertise_slot(step, ad, children.pop(name, []), heard_at)
    for name, shown in children.items():
        _advertise_children(step, step.registry.slots[name], shown)


def withdraw(step: Transitions, names: Sequence[str]) -> None:
    for name in names:
        slot = step.registry.find(name)
        if slot is None or not slot.advertised:
            continue
        if slot.name == name:
            step.remove_slot(name, f"{name} was withdrawn")
        elif claim := slot.claim_named(name):
            step.end(claim.job, lost=f"{name} was withdrawn")


def _checked_name(step: Transitions, ad: ClassAd) -> str:
    name = ad.string("Name")
    if not name:
        raise InputError("a slot ad has no Name", fix='give each slot a name, as in Name = "slot1@node7"')
    slot = step.registry.find(name)
    if slot is not None and not slot.advertised:
        raise InputError(f"{name} belongs to the pool's own slots", fix="advertise it under another name")
    return name


def _check_amounts(ad: ClassAd) -> None:
    for resource, amount in resources_of(ad).items():
        if not 0 <= amount < float("inf"):
            name = ad.string("Name")
            raise InputError(f"{name} has {amount} of {resource}", fix="give an amount of 0 or more")


def _advertise_slot(step: Transitions, ad: ClassAd, children: list[ClassAd], heard_at: int) -> None:
    new = empty_slot(ad, ad.integer("EnteredCurrentState", step.now))
    shown = children
    if new.partitionable:
        new = evolve(new, total=reduce(with_returned, map(resources_of, children), dict(new.total)))
    elif _is_claimed(ad):
        new, shown = evolve(new, ad=ad.without(*_OF_THE_CLAIM)), [ad]
    old = step.registry.slots.get(new.name)
    if old is not None and old.partitionable != new.partitionable:
        step.remove_slot(new.name, f"{new.name} is now another kind of slot")
    elif old is not None:
        idle_since = max(old.idle_since, ad.integer("EnteredCurrentState", 0))
        new = evolve(new, claims=old.claims, holds=old.holds, idle_since=idle_since)
    step.registry.put(evolve(new, heard_at=heard_at))
    _reconcile(step, new.name, [ad for ad in shown if _is_claimed(ad)])


def _advertise_children(step: Transitions, slot: Slot, children: list[ClassAd]) -> None:
    """Update dynamic slots that were sent without their parent. Siblings that were not sent stay as they
    are.
    """
    names = {child.string("Name") for child in children}
    others = [claim.shown for claim in slot.claims if claim.shown is not None and claim.name not in names]
    _reconcile(step, slot.name, others + [child for child in children if _is_claimed(child)])


def _reconcile(step: Transitions, slot_name: str, shown: list[ClassAd]) -> None:
    """Make a slot's claims agree with the `shown` ads of claimed slots."""
    slot = step.registry.slots[slot_name]
    unmatched = list(slot.claims)
    claims = []
    for ad in shown:
        known = next((claim for claim in unmatched if _shows(ad, claim)), None)
        if known:
            unmatched.remove(known)
        claims.append(_as_shown(known, ad) if known else _foreign_claim(ad, step.now))
    unseen = []
    for claim in unmatched:
        if claim.shown is None and (slot.partitionable or not shown):
            unseen.append(claim.job)
        else:
            step.end(claim.job, lost=f"the ads of {slot_name} no longer show it")
    slot = step.registry.slots[slot_name]
    step.registry.put(
        _with_unseen(evolve(slot, claims=tuple(claims)), [c for c in slot.claims if c.job in unseen])
    )
    if step.registry.slots[slot_name].overfilled():
        step.drop_all_on(slot_name, f"the ads of {slot_name} show that the room is taken")
    for claim in step.registry.slots[slot_name].claims:
        step.review(claim.job)


def _with_unseen(slot: Slot, unseen: list[Claim]) -> Slot:
    """Add the claims that the advertiser has not shown yet. Rename any whose name it has given to another."""
    taken = {claim.name for claim in slot.claims}
    for claim in sorted(unseen, key=lambda claim: claim.name in taken):
        named = evolve(claim, name=slot.next_claim_name()) if claim.name in taken else claim
        slot = evolve(slot, claims=(*slot.claims, named))
    return slot


def _is_claimed(ad: ClassAd) -> bool:
    return ad.string("State", "").lower() in ("claimed", "preempting")


def _shows(ad: ClassAd, claim: Claim) -> bool:
    """Whether this advertised ad describes this claim."""
    job, same_slot = ad.string("JobId"), ad.string("Name") == claim.name
    if job is None:
        user = ad.string("RemoteUser")
        return same_slot and user in (None, claim.attributes.string("RemoteUser"))
    return job == claim.job.id and (same_slot if claim.foreign else schedd_of(ad) in (None, claim.job.schedd))


def _as_shown(claim: Claim, ad: ClassAd) -> Claim:
    resources = {**claim.resources, **resources_of(ad)}
    return evolve(
        claim,
        name=ad.string("Name", ""),
        shown=ad,
        resources=resources,
        devices=devices_of(ad, resources) or claim.devices,
    )


def _foreign_claim(ad: ClassAd, now: int) -> Claim:
    name, job = ad.string("Name", ""), ClassAd()
    policy = StartdPolicy(ad, job, now)
    ran = _whole(policy, "TotalJobRunTime")
    started_at = now - ran if ran else ad.integer("JobStart", ad.integer("EnteredCurrentState", now))
    terms, _ = review(ad, job, started_at, now)
    if (remaining := _whole(policy, "RetirementTimeRemaining")) is not None:
        terms = evolve(terms, retires_at=now + remaining if remaining else min(now, terms.retires_at))
    claim = Claim(
        name=name,
        job=JobKey(ad.string("JobId", ""), name),
        ad=job,
        submitter=ad.string("AccountingGroup") or ad.string("RemoteUser", ""),
        resources={},
        started_at=started_at,
        terms=evolve(terms, read_clock=False),
        activity_since=ad.integer("EnteredCurrentActivity", started_at),
        rank=float(as_number(policy.of_slot("CurrentRank")) or 0),
        attributes=ad.projected(_WHO),
        foreign=True,
    )
    return _as_shown(claim, ad)


def _whole(policy: StartdPolicy, name: str) -> int | None:
    value = policy.of_slot(name)
    return seconds(value, 0) if as_number(value) is not None else None
