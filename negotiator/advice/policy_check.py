"""Checks a policy against the slot and job ads of a pool."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property

import numpy as np
from attrs import evolve

from classads.ad import ClassAd
from classads.names import names_in
from classads.nodes import Expr, Literal, Logical, unwrapped
from classads.spelling import nearest
from classads.unparser import unparse_plainly
from classads.values import ERROR, UNDEFINED, is_true
from negotiator.cycle.negotiation import open_cycle
from negotiator.model.jobs import submitter_of
from negotiator.model.snapshot import Snapshot
from policies.language.values import quoted
from policies.lint.checking import PoolFacts, lint
from policies.lint.findings import PolicyFinding, misspelling
from policies.lint.rules import PolicyRule, mentions, published, reads_clock, rules_of
from policies.policy import Policy

_CONDITIONS = frozenset(
    {"START", "PREEMPTION_REQUIREMENTS", "NEGOTIATOR_SLOT_CONSTRAINT", "NEGOTIATOR_JOB_CONSTRAINT"}
    | {"NEGOTIATOR_SLOT_POOLSIZE_CONSTRAINT", "GROUP_DYNAMIC_MACH_CONSTRAINT"}
)
_NUMBERS = frozenset(
    {"RANK", "NEGOTIATOR_PRE_JOB_RANK", "NEGOTIATOR_POST_JOB_RANK", "PREEMPTION_RANK", "SLOT_WEIGHT"}
    | {"MAXJOBRETIREMENTTIME"}
)
_OF_CLAIMS = frozenset({"PREEMPTION_REQUIREMENTS", "PREEMPTION_RANK", "MAXJOBRETIREMENTTIME"})
_WITHOUT_JOB = ("_CONSTRAINT", "_WEIGHT")
# Attributes with these endings change over time, so a condition on one may become true later.
_TEMPORARY = ("prio", "inuse", "runtime", "remaining", "idle", "loadavg", "state", "activity", "random")
_MOST_KINDS_OF_JOB = 200


def check_against(policy: Policy, snapshot: Snapshot, *, is_real: bool = False) -> list[PolicyFinding]:
    """Run the checks of `policies.lint` with this pool's facts, then those that evaluate rules on its ads."""
    pool = _PoolAds(policy, snapshot)
    findings = lint(policy, evolve(pool.facts, is_real=is_real))
    misspelt = {each.location for each in findings if each.code in ("unknown-attribute", "unknown-function")}
    for rule in rules_of(policy):
        if rule.knob in _CONDITIONS | _NUMBERS and not isinstance(rule.expr, Literal):
            reported = {name for name in names_in(rule.expr) if rule.place_of(name) in misspelt}
            findings += _judged(pool, rule, reported)
    return [*findings, *_misspelt_groups(policy, snapshot.jobs)]


class _PoolAds:
    """A pool's ads, on which a policy's expressions can be tried."""

    def __init__(self, policy: Policy, snapshot: Snapshot) -> None:
        self.cycle = cycle = open_cycle(snapshot, policy)
        self.jobs = snapshot.jobs
        samples = {ad.layout: ad for ad in (*snapshot.slots, *snapshot.jobs)}.values()
        self.facts = PoolFacts(
            {entry.key: entry.name for ad in samples for entry in ad.entries},
            cycle.pool_weight or None,
            bool(cycle.slots.partitionable.any()) if len(cycle.slots) else None,
        )

    @cached_property
    def not_yet_published(self) -> set[str]:
        return published(self.cycle.policy) - self.facts.attributes.keys()

    def values(self, rule: PolicyRule, expr: Expr) -> set[Hashable]:
        """Return which of true, false, undefined and error `expr` gives in this pool, or none if that is
        unknown.
        """
        if names_in(expr) & self.not_yet_published:
            return set()
        if rule.knob.endswith(("JOB_CONSTRAINT", "SLOT_CONSTRAINT")):  # the cycle has dropped those who fail
            ads = self.jobs if "JOB" in rule.knob else self.cycle.snapshot.slots
            return {_outcome(self.cycle.slots.evaluate(expr, ad)) for ad in ads}
        if rule.knob.endswith(_WITHOUT_JOB):
            return self._on_slots(rule, expr, ClassAd(), set())
        reads: set[str] = set()
        if not self.jobs:
            values = self._on_slots(rule, expr, ClassAd(), reads)
            return set() if any(name.lower() in reads for name, _ in mentions(expr)) else values
        return self._on_pairs(rule, expr, reads)

    def _on_pairs(self, rule: PolicyRule, expr: Expr, reads: set[str]) -> set[Hashable]:
        cycle = self.cycle
        keys: tuple[str, ...] = ("accountinggroup", "owner")
        values: set[Hashable] = set()
        seen: set[Hashable] = set()
        for job in self.jobs:
            if (keys, job.signature(keys)) in seen:
                continue
            submitter = cycle.submitters.peek(submitter_of(job, cycle.policy.uid_domain))
            values |= self._on_slots(rule, expr, cycle.as_presented(job, submitter, submitter.group), reads)
            if True in values:
                break
            keys = tuple(sorted({*keys, *reads}))
            seen.add((keys, job.signature(keys)))
            if len(seen) > _MOST_KINDS_OF_JOB:
                return set()
        return values

    def _on_slots(self, rule: PolicyRule, expr: Expr, job: ClassAd, reads: set[str]) -> set[Hashable]:
        cycle = self.cycle
        if rule.knob in _OF_CLAIMS:
            codes, values = cycle.slots.table.evaluate(expr, job, reads).codes()
            return {_outcome(values[code]) for code in np.unique(codes[cycle.slots.claimed]).tolist()}
        # The empty pool lacks the attributes that the negotiator inserts, so only its true results count.
        now, emptied = (each.table.evaluate(expr, job, reads) for each in (cycle.slots, cycle.empty_pool))
        codes, values = now.codes()
        found = {_outcome(values[code]) for code in np.unique(codes).tolist()}
        return found | {True} if emptied.is_true().any() else found


def _outcome(value: object) -> Hashable:
    if value is UNDEFINED:
        return UNDEFINED
    return is_true(value) if isinstance(value, int | float) else ERROR


def _judged(pool: _PoolAds, rule: PolicyRule, reported: set[str]) -> Iterator[PolicyFinding]:
    """Report the first clause of a rule, or else the whole rule, that is always undefined or always false."""
    is_condition = rule.knob in _CONDITIONS
    for part in dict.fromkeys([*(_clauses(rule.expr) if is_condition else ()), rule.expr]):
        if names_in(part) & reported or not (values := pool.values(rule, part)) or True in values:
            continue
        what = (
            rule.name if part is rule.expr else f"the clause {quoted(unparse_plainly(part))} of {rule.name}"
        )
        absent = [name for name, _ in mentions(part) if name.lower() not in pool.facts.attributes]
        place = rule.place_of(absent[0]) if absent else rule.location
        if False not in values:
            kind = "undefined" if UNDEFINED in values else "an error"
            fix = f"no ad has {', '.join(absent)}: publish it, or give a default with ?:" if absent else None
            yield PolicyFinding("always-undefined", place, f"{what} is always {kind} in this pool", fix)
            return
        if is_condition and not (
            reads_clock(part) or any(name.endswith(_TEMPORARY) for name in names_in(part))
        ):
            fix = f"no ad has {', '.join(absent)}" if absent else None
            yield PolicyFinding("always-false", place, f"{what} is always false in this pool", fix)
            return


def _clauses(expr: Expr) -> Iterator[Expr]:
    expr = unwrapped(expr)
    if isinstance(expr, Logical) and expr.operator == "&&":
        for operand in expr.operands:
            yield from _clauses(operand)
    else:
        yield expr


def _misspelt_groups(policy: Policy, jobs: Sequence[ClassAd]) -> Iterator[PolicyFinding]:
    """Report a group in `GROUP_NAMES` that no job names, when jobs name one that is spelt almost the same."""
    listed = {group.name.lower(): group.name for group in policy.groups}
    named = {job.string("AccountingGroup", "").partition("@")[0].rpartition(".")[0] for job in jobs}
    unused = [name for key, name in listed.items() if key not in set(map(str.lower, named))]
    if definition := policy.config.definition("GROUP_NAMES"):
        for group in sorted(named):
            if group.lower() not in listed and (near := nearest(group, unused)):
                message = f"no job names the group {near}, but some name {group}, which has no quota"
                yield misspelling("unknown-group", definition.location, message, group)
