"""Run a saved cycle again, and list the decisions that differ."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Generic, TypeVar

from attrs import evolve, frozen

from classads.ad import ClassAd
from classads.nodes import Expr
from negotiator.cycle.negotiation import negotiate
from negotiator.model.decisions import Decisions, EvictionSummary, MatchSummary
from negotiator.model.jobs import JobKey, job_key, schedd_of
from negotiator.model.plan import Plan
from negotiator.model.snapshot import Snapshot
from negotiator.pools.startd.policy import StartdPolicy, review
from negotiator.simulation.slots import under_rules
from negotiator.store.saved_cycles import SavedCycle
from negotiator.workloads.slot_ads import rule_attributes
from policies.policy import Policy
from policies.startd import common_rules

D = TypeVar("D", MatchSummary, EvictionSummary)


@frozen
class ChangedDecision(Generic[D]):
    """A decision in the saved cycle and in the replay. It is None in the cycle that did not make it."""

    before: D | None
    after: D | None


@frozen
class Replay:
    plan: Plan
    matches: list[ChangedDecision[MatchSummary]]
    evictions: list[ChangedDecision[EvictionSummary]]


def replay(saved: SavedCycle, policy: Policy) -> Replay:
    snapshot = saved.snapshot
    if policy is not saved.policy and (rules := _changed_rules(saved.policy, policy)):
        snapshot = _with_rules(snapshot, rules)
    plan = negotiate(snapshot, policy)
    before, after = saved.decisions, Decisions.of(plan)
    return Replay(
        plan,
        _changes(before.matches, after.matches, lambda match: (match.job, match.schedd)),
        _changes(before.evictions, after.evictions, lambda eviction: eviction.slot),
    )


def _changes(
    before: Iterable[D], after: Iterable[D], key: Callable[[D], Hashable]
) -> list[ChangedDecision[D]]:
    old, new = ({key(decision): decision for decision in decisions} for decisions in (before, after))
    return [
        ChangedDecision(old.get(each), new.get(each)) for each in old | new if old.get(each) != new.get(each)
    ]


def _changed_rules(saved: Policy, other: Policy) -> dict[str, Expr]:
    """The startd rules in which the policies differ. Other rules stay as the slot ads have them."""
    before, after = (
        {**rule_attributes(rules), **added} for rules, added in map(common_rules, (saved, other))
    )
    return {name: expr for name, expr in after.items() if expr is not before.get(name)}


def _with_rules(snapshot: Snapshot, rules: dict[str, Expr]) -> Snapshot:
    jobs = {job_key(job): job for job in snapshot.jobs}
    slots = [_claim_judged(under_rules(rules, slot), rules, jobs, snapshot.now) for slot in snapshot.slots]
    by_name = {slot.string("Name", ""): slot for slot in slots}
    return evolve(snapshot, slots=[_rolled_up(slot, by_name) for slot in slots])


def _claim_judged(
    slot: ClassAd, rules: Mapping[str, Expr], jobs: Mapping[JobKey, ClassAd], now: int
) -> ClassAd:
    """Recompute a claimed slot's `CurrentRank` and retirement time under the new rules."""
    if "RemoteUser" not in slot:
        return slot
    # A snapshot of a real pool has no running jobs, so build a stand-in from the slot's ad.
    known = slot.updated({"Owner": slot.string("RemoteUser", "").partition("@")[0]})
    job = jobs.get(JobKey(slot.string("JobId", ""), schedd_of(slot)))
    changes: dict[str, float] = {}
    if job or "Rank" in rules:
        changes["CurrentRank"] = StartdPolicy(slot, job or known, now).rank()
    if job or "MaxJobRetirementTime" in rules:
        terms, _ = review(
            slot, job or known.without("MaxJobRetirementTime"), slot.integer("JobStart", now), now
        )
        changes |= {"RetiresAt": terms.retires_at, "RetirementTimeRemaining": max(0, terms.retires_at - now)}
    return slot.updated(changes)


def _rolled_up(parent: ClassAd, slots: Mapping[str, ClassAd]) -> ClassAd:
    names = parent.get("ChildName")
    children = [slots.get(str(name)) for name in names] if isinstance(names, list) else []
    if not children or not all(children):
        return parent
    return parent.updated(
        {
            f"Child{name}": [child.number(name, 0) for child in children if child]
            for name in ("CurrentRank", "RetirementTimeRemaining")
        }
    )
