"""Checks at claim time that a match, which was made on a snapshot, still fits the slot as it is now."""

import math
from collections.abc import Iterator
from functools import reduce

from attrs import evolve

from classads.ad import ClassAd
from classads.allowance import EvaluationAllowance
from classads.scalar import evaluate
from classads.values import is_true
from negotiator.model.jobs import JobKey
from negotiator.model.plan import Match
from negotiator.model.resources import Resources, taken_by, with_returned
from negotiator.pools.startd.ads import claim_ad, open_ad, with_child_lists
from negotiator.pools.startd.policy import StartdPolicy, as_number
from negotiator.pools.startd.state import Claim, HeldResources, Slot

MODIFIED_REQUEST = "ModifiedRequest"  # with a resource's name, the slot attribute that holds such a rule


class MatchRefused(Exception):
    """The match cannot be accepted. The message says why."""


def check_match(
    slot: Slot, match: Match, victims: list[Claim], booking: JobKey, now: int, *, modify: bool
) -> Slot:
    """Return the slot with a hold for the match, less any lower-ranked holds that the match displaces.

    With `modify`, the match takes what the slot's `MODIFY_REQUEST_EXPR_*` rules make of its requests.
    """
    if slot.draining:
        raise MatchRefused(f"{slot.name} is draining")
    reused = next((claim for claim in victims if claim.name == match.slot), None)
    if reused is None and match.slot != slot.name:
        raise MatchRefused(f"{match.slot} is gone")
    takes = _takes(slot, match, reused, now)
    if modify and slot.partitionable and reused is None:
        takes = _modified(takes, slot, match.ad, now)
    hold = HeldResources(match, booking, takes, tuple(claim.job for claim in victims), 0.0, now)
    offer = claim_ad(slot, reused) if reused else open_ad(slot, _available(slot, victims, takes))
    if "RoomFreedAt" not in offer:  # the cycle has already enforced any start delay that counts from it
        offer = offer.updated({"RoomFreedAt": 0})
    with EvaluationAllowance():  # as many steps as the cycle had, or a costly match would always be refused
        policy = _check_requirements(slot, offer, match, now)
    return _add_hold(slot, evolve(hold, rank=policy.rank()))


def _takes(slot: Slot, match: Match, reused: Claim | None, now: int) -> Resources:
    if not slot.partitionable:
        return slot.total
    takes = match.takes or (reused.resources if reused else _requests(slot, match.ad, now))
    if any(amount < 0 for amount in takes.values()):
        raise MatchRefused("it asks for a negative amount")
    return {name: amount for name, amount in takes.items() if name in slot.total}


def _modified(takes: Resources, slot: Slot, job: ClassAd, now: int) -> Resources:
    modified = dict(takes)
    for name in slot.total:
        if (rule := slot.ad.expr(f"{MODIFIED_REQUEST}{name}")) is not None:
            amount = as_number(evaluate(rule, job, slot.ad, now))
            if amount is not None and 0 <= amount < math.inf:
                modified[name] = amount
    return modified


def _requests(slot: Slot, job: ClassAd, now: int) -> Resources:
    policy = StartdPolicy(slot.ad, job, now)
    return taken_by({name: policy.of_job(f"Request{name}") for name in slot.total})


def _available(slot: Slot, victims: list[Claim], takes: Resources) -> Resources:
    """The resources to show in the ad that Requirements are checked against. `_add_hold` checks that they
    are free.
    """
    free = reduce(with_returned, (victim.resources for victim in victims), slot.free())
    return {name: max(amount, min(takes.get(name, 0), slot.total[name])) for name, amount in free.items()}


def _check_requirements(slot: Slot, offer: ClassAd, match: Match, now: int) -> StartdPolicy:
    policy = StartdPolicy(offer, match.ad, now)
    objection = _objection(policy, match)
    if slot.partitionable and any(name.startswith("child") for name in policy.slot_reads):
        # These lists are long and seldom read, so they are built only for a policy that asks.
        policy = StartdPolicy(with_child_lists(offer, slot), match.ad, now)
        objection = _objection(policy, match)
    if objection:
        raise MatchRefused(objection)
    return policy


def _objection(policy: StartdPolicy, match: Match) -> str | None:
    if not is_true(policy.of_slot("Requirements")):
        return f"the Requirements of {match.slot} no longer accept the job"
    if "Requirements" in match.ad and not is_true(policy.of_job("Requirements")):
        return f"the job's Requirements no longer accept {match.slot}"
    return None


def _add_hold(slot: Slot, hold: HeldResources) -> Slot:
    """Add the hold. If it does not fit, displace lower-ranked matches that wait for the same victims."""
    for holds in _arrangements(slot.holds, hold):
        if not (trial := evolve(slot, holds=holds)).overfilled():
            return trial
    raise MatchRefused(f"the resources on {hold.match.slot} are no longer free")


def _arrangements(
    holds: tuple[HeldResources, ...], hold: HeldResources
) -> Iterator[tuple[HeldResources, ...]]:
    yield (*holds, hold)
    # One plan may evict a wide job for one match, and give the leftover resources to the next match.
    leaving = [victim for other in holds if other.since == hold.since for victim in other.victims]
    yield (*holds, evolve(hold, victims=tuple(dict.fromkeys([*hold.victims, *leaving]))))
    outbid = {
        other.booking
        for other in holds
        if other.booking != hold.booking and other.rank < hold.rank and set(other.victims) & set(hold.victims)
    }
    yield (*(other for other in holds if other.booking not in outbid), hold)
