"""Finds known traps: policies that load and evaluate, but do not do what they seem to say."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from classads.ad import ClassAd
from classads.names import CLOCK_NAMES, names_in
from classads.nodes import Call, Chain, Elvis, Expr, walk
from classads.scalar import evaluate
from classads.values import is_true
from policies.config import Config
from policies.knobs import declared
from policies.lint.findings import PolicyFinding
from policies.lint.rules import PolicyRule, mentions, reads_clock
from policies.policy import Policy
from policies.startd import SlotRules, makes_partitionable_slots

_NOW = 2_000_000_000
_A_MONTH = 30 * 86400


def traps(
    policy: Policy, rules: Sequence[PolicyRule], pool_has_partitionable: bool | None
) -> Iterator[PolicyFinding]:
    for rule in rules:
        if rule.knob == "PREEMPTION_REQUIREMENTS" and policy.negotiator_consider_preemption:
            yield from _priority_loop(policy, rule)
        if not isinstance(config := policy.startd_config, Config):
            continue
        if rule.knob == "START":
            yield from _unguarded_delay(rule)
            partitionable = makes_partitionable_slots(config)
            if pool_has_partitionable is not False if partitionable is None else partitionable:
                yield from _delay_that_works_once(rule)
        elif rule.knob == "RANK" and policy.negotiator_consider_preemption:
            yield from _rank_loop(rule)
            yield from _no_retirement(policy, config, rule)
        elif rule.knob == "MAXJOBRETIREMENTTIME":
            yield from _short_retirement(config, rule)
        elif (
            rule.knob == "PREEMPT"
            and _constant(rule.expr)
            and _beside(config, rule, "maxjobretirementtime") == 0
        ):
            message = f"{rule.name} is always true, so each job is evicted as it starts, and matched again"
            yield PolicyFinding("preemption-loop", rule.location, message, "set MAXJOBRETIREMENTTIME")


def _unguarded_delay(rule: PolicyRule) -> Iterator[PolicyFinding]:
    guarded = {name for node in walk(rule.expr) for name in _tested_for_undefined(node)}
    if "lastheardfrom" in names_in(rule.expr) - guarded:
        yield PolicyFinding(
            "unguarded-delay",
            rule.place_of("LastHeardFrom"),
            f"{rule.name} reads LastHeardFrom, which is undefined when the slot checks a match again,"
            " so the slot refuses the job that it was matched with",
            "write (isUndefined(LastHeardFrom) || ...) around the delay",
        )


def _tested_for_undefined(node: Expr) -> set[str]:
    if isinstance(node, Elvis):
        return names_in(node.preferred)
    tests_type = isinstance(node, Call) and node.key in ("isundefined", "isinteger")
    is_exact = isinstance(node, Chain) and not {"is", "isnt"}.isdisjoint(node.operators)
    return names_in(node) if tests_type or is_exact else set()


def _delay_that_works_once(rule: PolicyRule) -> Iterator[PolicyFinding]:
    names = names_in(rule.expr)
    if not reads_clock(rule.expr) or names & {"roomfreedat", "partitionableslot"}:
        return
    for since in ("EnteredCurrentState", "EnteredCurrentActivity"):
        if since.lower() in names:
            yield PolicyFinding(
                "delay-works-once",
                rule.place_of(since),
                f"{rule.name} counts from {since}, which never moves on a partitionable slot,"
                " so the delay holds only once, after the machine starts",
                f"count from (RoomFreedAt ?: {since}), or use POLICY : DelayedGuestStart",
            )


def _no_retirement(policy: Policy, config: Config, rule: PolicyRule) -> Iterator[PolicyFinding]:
    unprotected = _beside(config, rule, "maxjobretirementtime") == 0 and not policy.evicted_job_guarantee
    if unprotected and mentions(rule.expr):
        yield PolicyFinding(
            "no-retirement",
            rule.location,
            f"{rule.name} lets a sponsor evict a guest with no retirement time,"
            " so a long guest job may be restarted again and again and never finish",
            "set MAXJOBRETIREMENTTIME or EVICTED_JOB_GUARANTEE",
        )


def _short_retirement(config: Config, rule: PolicyRule) -> Iterator[PolicyFinding]:
    retirement, vacate = _constant(rule.expr), _beside(config, rule, "machinemaxvacatetime")
    if retirement and vacate and 0 < retirement < vacate and _beside(config, rule, "want_vacate") != 0:
        yield PolicyFinding(
            "short-retirement",
            rule.location,
            f"{rule.name} ({retirement:g} s) is shorter than MachineMaxVacateTime ({vacate:g} s)."
            " SIGTERM comes that long before retirement ends, so a job gets it at once",
            f"make the retirement longer than {vacate:g} s, or MachineMaxVacateTime shorter",
        )


def _rank_loop(rule: PolicyRule) -> Iterator[PolicyFinding]:
    if names_in(rule.expr) & {"random", "currentrank", *CLOCK_NAMES}:
        yield PolicyFinding(
            "preemption-loop",
            rule.location,
            f"{rule.name} gives one job different values at different times,"
            " so an evicted job can come to outrank the job that evicted it",
            "rank by what a job is, not by the clock, chance or CurrentRank",
        )


def _priority_loop(policy: Policy, rule: PolicyRule) -> Iterator[PolicyFinding]:
    """Report a `PREEMPTION_REQUIREMENTS` under which two similar users could evict each other for ever."""
    if any(_evicts(rule, priority, ran) for priority in (1.0, 2.0) for ran in (0, _A_MONTH)):
        problem = "lets a user evict another whose priority is no worse"
    elif _evicts(rule, 0.999, 0):
        problem = "lets the slightest edge in priority evict a job that has just started"
    else:
        return
    message = f"{rule.name} {problem}, so two users can evict each other for ever"
    if policy.corrections.settle:
        message += " (the correction `settle` stops that, but it is off under --stock and in a real pool)"
    fix = "add: && RemoteUserPrio > 1.2 * TARGET.SubmitterUserPrio"
    yield PolicyFinding("preemption-loop", rule.location, message, fix)


def _evicts(rule: PolicyRule, relative_priority: float, seconds_run: int) -> bool:
    began = dict.fromkeys(("JobStart", "EnteredCurrentState", "EnteredCurrentActivity"), _NOW - seconds_run)
    ran = dict.fromkeys(("TotalJobRunTime", "TotalClaimRunTime"), seconds_run)
    slot = {"RemoteUserPrio": 1000.0, "RemoteUser": "a", "RemoteOwner": "a", "LastHeardFrom": _NOW}
    job: dict[str, object] = dict.fromkeys(("SubmitterUserPrio", "SubmittorPrio"), 1000 * relative_priority)
    for name in ("UserResourcesInUse", "GroupResourcesInUse", "GroupQuota"):
        slot[f"Remote{name}"] = job[f"Submitter{name}"] = 10
    claim = ClassAd({**slot, **began, **ran, "State": "Claimed", "Activity": "Busy"})
    return is_true(evaluate(rule.expr, claim, ClassAd({**job, "Owner": "b", "User": "b"}), _NOW))


def _beside(config: Config, rule: PolicyRule, field: str) -> float | None:
    """Return the value of another rule of the same slots, such as their retirement time, if it is a
    constant.
    """
    prefix = rule.name.rpartition(".")[2][: -len(rule.knob)]
    expr = declared(SlotRules)[field].read(config, prefixes=[prefix])
    return _constant(expr) if isinstance(expr, Expr) else None


def _constant(expr: Expr) -> float | None:
    value = None if mentions(expr) or reads_clock(expr) else evaluate(expr, now=_NOW)
    return value if isinstance(value, int | float) else None
