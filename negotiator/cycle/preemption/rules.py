"""Which claims a job may preempt, by machine rank or by user priority."""

from functools import lru_cache
from typing import Any

import numpy as np

from classads.ad import ClassAd
from classads.parser import parse
from classads.unparser import unparse_plainly
from classads.values import Value
from negotiator.cycle.accounting.submitters import Submitter
from negotiator.cycle.arrays import TOLERANCE, Mask, Numbers, Reads
from negotiator.cycle.slots.offers import SlotClaim, Victim
from negotiator.cycle.slots.ranking import MatchKind
from negotiator.cycle.state.base import BaseCycle
from negotiator.cycle.state.cycle import Cycle
from negotiator.model.plan import Cause

RANKS_HIGHER = parse("MY.Rank > MY.CurrentRank")
RANKS_NO_LOWER = parse("MY.Rank >= MY.CurrentRank")
# A share below this counts as zero. Otherwise a nice user's tiny share would protect its last claim.
_NEGLIGIBLE_SHARE = 0.25
_LONGEST_QUOTED = 120  # longer RANK expressions are not quoted in an eviction's rule
_IDLE, _BY_RANK, _BY_PRIORITY = map(np.int8, (MatchKind.IDLE, MatchKind.RANK, MatchKind.PRIORITY))
_text = lru_cache(maxsize=256)(unparse_plainly)


def preemption_kind(ranks_higher: Any, ranks_no_lower: Any, yields: Any) -> Any:
    """The rule of who may preempt. It gives the `MatchKind` of one claim, or of each in arrays of them.

    A job preempts by rank if the slot ranks it higher than the running job. It preempts by priority if the
    slot ranks the two alike, and the claim `yields` to its submitter's priority.
    """
    is_tie = ranks_no_lower > ranks_higher
    return ranks_higher * _BY_RANK + (is_tie & yields) * _BY_PRIORITY


def match_kinds(cycle: Cycle, submitter: Submitter, job: ClassAd, among: Mask, reads: Reads) -> Numbers:
    """The `MatchKind` by which the job could get each slot in `among`. Requirements are not checked here."""
    idle, held = (among & ~cycle.held) * _IDLE, among & cycle.held
    if not cycle.may_evict or not held.any():
        return idle.astype(np.float64)
    table = cycle.slots.table
    higher = held & table.evaluate(RANKS_HIGHER, job, reads).is_true()
    yields = yielding_to_priority(cycle, submitter, job, held & ~higher, reads)
    no_lower = table.evaluate(RANKS_NO_LOWER, job, reads).is_true() if yields.any() else higher
    kinds: Numbers = (idle + preemption_kind(higher, no_lower, yields)).astype(np.float64)
    if cycle.guards.active:
        shielded = cycle.guards.shielded(job, held & cycle.on_offer & (kinds != MatchKind.NONE), reads)
        kinds[shielded] = MatchKind.NONE
    return kinds


def obtainable(cycle: Cycle, submitter: Submitter, job: ClassAd, among: Mask, reads: Reads) -> Mask:
    """The slots in `among` that are idle, or that the job may preempt."""
    if not (cycle.may_evict and (among & cycle.held).any()):
        return among & ~cycle.held
    found: Mask = match_kinds(cycle, submitter, job, among, reads) != float(MatchKind.NONE)
    return found


def yielding_to_priority(cycle: Cycle, submitter: Submitter, job: ClassAd, among: Mask, reads: Reads) -> Mask:
    """The claims in `among` that the submitter may preempt by priority, machine rank aside."""
    slots, policy = cycle.slots, cycle.policy
    claims = among & ~slots.holder.equal_to(submitter.name)
    if claims.any() and policy.preemption_requirements is not None:
        claims &= slots.table.evaluate(policy.preemption_requirements, job, reads).is_true()
    if claims.any() and (policy.corrections.settle or policy.corrections.true_quotas):
        settles = _may_gain(cycle, submitter) and slots.weight <= _spare_of_holders(cycle, submitter)
        own = cycle.ledger.reservation_of(submitter)
        claims &= settles | (own.backfilled if own else False)
        claims &= ~slots.changing_hands
    return claims


def can_spare(cycle: BaseCycle, submitter: Submitter, claims: list[SlotClaim]) -> bool:
    """Whether these claims' users keep their share and floor if the submitter preempts them by priority."""
    if own := cycle.ledger.reservation_of(submitter):
        claims = [claim for claim in claims if claim.row is None or not own.backfilled[claim.row]]
    return (not claims or _may_gain(cycle, submitter)) and all(
        can_lose(cycle, name, sum(claim.weight for claim in claims if claim.submitter == name), submitter)
        for name in {claim.submitter for claim in claims}
    )


def can_lose(cycle: BaseCycle, name: str, weight: float, taker: Submitter) -> bool:
    """Whether the submitter `name` keeps its share and floor if `taker` preempts this much of its weight."""
    return weight <= _spare(cycle, name, taker)


def may_preempt(cycle: BaseCycle, submitter: Submitter) -> bool:
    """Whether the submitter could preempt any claim by priority."""
    return bool(cycle.ledger.reservation_of(submitter)) or _may_gain(cycle, submitter)


def victim(
    cycle: BaseCycle, claim: SlotClaim, kind: MatchKind, submitter: Submitter, job: ClassAd, slot: ClassAd
) -> Victim:
    """The claim, with a sentence that says why it is evicted. `slot` is the ad whose `Rank` applies."""
    if kind is MatchKind.RANK:
        return outranked(claim, slot, cycle.slots.attribute(slot, "rank", job))
    return outprioritized(cycle, claim, submitter)


def outranked(claim: SlotClaim, slot: ClassAd, rank: Value) -> Victim:
    entry = slot.entry("rank")
    text = _text(entry.expr) if entry else ""
    quoted = f" ({text})" if 0 < len(text) <= _LONGEST_QUOTED else ""
    rule = f"the slot's RANK{quoted} gives the new job {_shown(rank)}, more than the running one"
    return Victim(claim, Cause.RANK, rule)


def outprioritized(cycle: BaseCycle, claim: SlotClaim, submitter: Submitter) -> Victim:
    theirs, requirements = (
        cycle.submitters.peek(claim.submitter).priority,
        cycle.policy.preemption_requirements,
    )
    rule = (
        f"PREEMPTION_REQUIREMENTS ({_text(requirements) if requirements else 'unset'}) allows it:"
        f" priority {submitter.priority:.2f} against {theirs:.2f}"
    )
    return Victim(claim, Cause.PRIORITY, rule)


def _spare_of_holders(cycle: Cycle, taker: Submitter) -> Numbers:
    """`_spare` for the user of each slot. It is cached until usage changes."""
    usage, leaving, holder = cycle.ledger.usage, cycle.ledger.leaving, cycle.slots.holder
    if cycle.spare is None or cycle.spare[0] != (taker, usage, leaving):
        by_holder = np.array([_spare(cycle, name, taker) for name in holder.names] + [0.0])
        cycle.spare = (taker, dict(usage), dict(leaving)), by_holder[holder.codes]
    return cycle.spare[1]


def _spare(cycle: BaseCycle, name: str, taker: Submitter) -> float:
    """How much weight the submitter `name` may still lose to priority preemption by `taker`."""
    corrections, holder = cycle.policy.corrections, cycle.submitters.peek(name)
    is_negligible = holder.due < _NEGLIGIBLE_SHARE and taker.due >= 2 * _NEGLIGIBLE_SHARE
    share = holder.due if corrections.settle and not is_negligible else 0.0
    kept = max(share, holder.account.floor if corrections.true_quotas else 0.0)
    return cycle.ledger.usage[name] - cycle.ledger.leaving[name] - kept + TOLERANCE if kept else np.inf


def _may_gain(cycle: BaseCycle, submitter: Submitter) -> bool:
    """With `settle`, only a submitter below its share may preempt. That prevents endless evictions."""
    entitled = max(submitter.due, submitter.account.floor)
    return not cycle.policy.corrections.settle or cycle.ledger.usage[submitter.name] < entitled - TOLERANCE


def _shown(value: Value) -> str:
    return f"{value:g}" if isinstance(value, int | float) else str(value)
