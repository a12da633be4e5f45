"""Explains why a gang, or the rest of one, waits: which role, resource or domain is short, and by how
much.
"""

from collections import Counter
from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from classads.ad import ClassAd
from negotiator.cycle.arrays import TOLERANCE
from negotiator.cycle.gang_search.problem import NoPlacement, Placement, Shortage
from negotiator.cycle.gangs.amounts import UNIT
from negotiator.cycle.gangs.evictable import Evictable, EvictionScope
from negotiator.cycle.gangs.problem import ProblemBuilder
from negotiator.cycle.gangs.supply import Supply
from negotiator.cycle.slots import carving
from negotiator.cycle.slots.never import shortfall, why_never
from negotiator.cycle.slots.requirements import fit
from negotiator.cycle.state.cycle import Cycle
from negotiator.cycle.state.gangs import CycleGang, MemberState
from negotiator.model.gang.description import Constraint, Role
from negotiator.model.jobs import job_key
from negotiator.model.plan import Reason, Why
from negotiator.model.wording import counted, unit_of


class RoleShortfall(NamedTuple):
    """A role needs more places than there are, in all or in the best domain of a `Pack`."""

    role: Role
    need: int
    have: int
    pack: Constraint | None = None


def why_counted_out(cycle: Cycle, gang: CycleGang, short: RoleShortfall, *, is_reserved: bool) -> Why:
    """The reason for a gang that counting refused. `is_reserved` says that only reservations keep it out."""
    who = "it" if len(gang.description.member_roles) == 1 else f"role {short.role.name}"
    where = f" in one {short.pack.label}, and the best has" if short.pack else ", and the slots for it have"
    detail = (
        f"The gang does not fit now: {who} needs {counted(short.need, 'place')}{where} {short.have},"
        f" {short.need - short.have} short."
    )
    if is_reserved:
        return Why(Reason.RESERVED, f"{detail} More is free, but reserved for {_other_holders(cycle, gang)}.")
    return Why(Reason.TOPOLOGY if short.pack else Reason.GANG_NO_ROOM, detail)


def why_incomplete(gang: CycleGang) -> Why:
    here = Counter(
        member.position.role.path for member in gang.members if member.state is not MemberState.AWAY
    )
    away = sum(member.state is MemberState.AWAY for member in gang.members)
    description = gang.description
    detail = f"The gang has {here.total()} of the {description.minimum} jobs that it needs"
    if here.total() >= description.minimum:
        detail = "The gang lacks jobs"
    short = [role.name for role in description.member_roles if here[role.path] < description.needed_of(role)]
    detail += f"; too few are of {_roles(short)}" if short and len(description.member_roles) > 1 else ""
    return Why(
        Reason.GANG_INCOMPLETE, detail + (f"; {away} more are held or being evicted." if away else ".")
    )


def why_never_placed(builder: ProblemBuilder, refusal: NoPlacement | None) -> Why | None:
    """Return why a refused gang would not fit however many slots came free, or None if it might.

    The reason is permanent, unless it is a limit that the submitter's own running jobs use up.
    """
    found = refusal if refusal and builder.finds_all_free else builder.solve(builder.best_supply, share=0)
    if isinstance(found, Placement) or found.gave_up:
        return None
    roles = found.shortage.roles if found.shortage else ()
    for kind in (builder.kind_of[role] for role in roles if role in builder.kind_of):
        if not kind.could_ever_fit.any():
            never = _why_no_slot(builder, kind.job)
            who = "" if builder.gang.solo else f"Role {kind.role.name}: "
            return Why(never.reason, who + never.detail, permanent=True)
    why = _described(builder, found, "even in the empty pool", Reason.TOO_BIG)
    short = found.shortage
    may_pass = (
        short and short.budget is not None and short.need <= _whole_limit(builder, short.budget) + TOLERANCE
    )
    return _with_scarce_resource(why, builder, found, builder.empty_supply)._replace(permanent=not may_pass)


def why_not_now(builder: ProblemBuilder, refusal: NoPlacement) -> Why:
    """Return why a gang that could fit the empty pool does not fit now."""
    cycle, who = builder.cycle, _subject(builder.gang)
    if any(kind.intrudes.any() for kind in builder.kinds) and _fits(
        builder.solve(builder.free_supply(heed_reservations=False))
    ):
        holders = _other_holders(cycle, builder.gang)
        return Why(Reason.RESERVED, f"{who} would fit, but the room is reserved for {holders}.")
    for kind in builder.kinds:
        if guarded := cycle.guards.stopped.get(job_key(kind.job)):
            return guarded
    is_protected = (builder.slots.retirement_left >= 1).any()
    if is_protected and (later := Evictable(builder, EvictionScope(after_retirement=True))):
        found = builder.solve(later.added_to(builder.free_supply()), share=0)
        waits = (
            [later.claim(claim.id).retires_at - cycle.now for claim in found.victims]
            if isinstance(found, Placement)
            else []
        )
        if any(waits):
            return Why(
                Reason.RETIREMENT, f"{who} could preempt once retirement has ended, in {max(waits)} s."
            )
    why = _described(builder, refusal, "now", Reason.BUSY)
    return _with_scarce_resource(why, builder, refusal, builder.free_supply())


def why_no_more(builder: ProblemBuilder) -> Why:
    """Return why no member beyond the gang's minimum fits."""
    placed = sum(member.is_placed for member in builder.gang.members)
    has = f"The gang has its minimum, with {placed} members"
    if not _fits(builder.solve(builder.free_supply(), limited=False)):
        if (builder.rules or builder.affinities) and _fits(
            builder.solve_without_rules(builder.free_supply())
        ):
            return Why(Reason.TOPOLOGY, f"{has}; there is no free room for more where its constraints allow.")
        return Why(Reason.GANG_NO_ROOM, f"{has}; there is no free room for more.")
    ledger = builder.cycle.ledger
    reached = (ledger.limit_reached(kind.limits_on(int(kind.fits.argmax()))) for kind in builder.kinds)
    name = next(filter(None, reached), None)
    reason, limit = _limit(builder, 1 + builder.limit_names.index(name) if name else 0)
    return Why(reason, f"{has}; {limit} allows no more.")


def _why_no_slot(builder: ProblemBuilder, job: ClassAd) -> Why:
    """Return why no slot suits a member. Its requests must fit the slot even if the requirements do not say
    so.
    """
    empty = builder.cycle.empty_pool.exact.handing_out(builder.slots.hands_out)
    if never := why_never(empty, job, set()):
        return never
    wanted, sizes = carving.requested(empty, job, set()), carving.usable_room(empty, job, set())
    return Why(Reason.TOO_BIG, shortfall(wanted, sizes, fit(empty, job, set()).matching))


def _other_holders(cycle: Cycle, gang: CycleGang) -> str:
    return ", ".join(key.name for key in cycle.ledger.reservations if key != gang.key)


def _fits(found: Placement | NoPlacement) -> bool:
    return isinstance(found, Placement) and bool(found.members)


def _subject(gang: CycleGang) -> str:
    """The opening words of a reason. They do not name the gang, so that identical gangs can share it."""
    return "It" if gang.solo else "The gang"


def _described(builder: ProblemBuilder, refusal: NoPlacement, when: str, for_lone_job: Reason) -> Why:
    who, short = _subject(builder.gang), refusal.shortage
    reason = (
        for_lone_job if builder.gang.solo else Reason.TOPOLOGY if refusal.topology else Reason.GANG_NO_ROOM
    )
    if short and short.budget is not None:
        reason, limit = _limit(builder, short.budget)
        return Why(reason, f"{who} needs {short.need:g}, and {limit} leaves {short.have:g}.")
    if refusal.gave_up:
        detail = f"{who} was not placed: the search reached its step bound, so a placement may exist."
        return Why(reason, detail, gave_up=True)
    if builder.gang.solo:
        return Why(reason, f"No {'one NUMA node' if builder.numa else 'slot'} has room for it {when}.")
    for constraint, (rule, domains) in builder.rules.items():
        binds = not (short and short.roles and rule.roles.isdisjoint(short.roles))
        if rule.required and binds and not domains.names:
            cause = f"no slot has a value for {constraint.label}"
            return Why(Reason.TOPOLOGY, f"{who} does not fit {when}: {cause}.")
    if short:
        return Why(reason, f"{who} does not fit {when}: {_shortage(builder, short)}.")
    what = "keeps its constraints" if refusal.topology else "fits the slots"
    return Why(
        reason, f"{who} does not fit {when}: the room adds up, but no arrangement of its members {what}."
    )


def _with_scarce_resource(why: Why, builder: ProblemBuilder, refusal: NoPlacement, supply: Supply) -> Why:
    """Where a role is short of places, name the resource that runs out, if one does."""
    short = refusal.shortage
    if why.reason is not Reason.GANG_NO_ROOM or not short or short.resource or len(short.roles) != 1:
        return why
    kind = builder.kind_of.get(next(iter(short.roles)))
    if kind is None or not (rows := supply.offered[kind] & builder.slots.partitionable).any():
        return why
    needs = kind.takes[rows].min(axis=0) / UNIT * short.need
    haves = (supply.free[supply.offered[kind]] / UNIT).sum(axis=0)
    lacks = [
        (have / need, name, need, have)
        for name, need, have in zip(builder.resources, needs, haves, strict=True)
        if have < need
    ]
    if not lacks:
        return why
    _, name, need, have = min(lacks)
    return why._replace(
        detail=f"{why.detail} That takes {need:.10g} {unit_of(name, need)}, and they have {have:.10g}."
    )


def _shortage(builder: ProblemBuilder, short: Shortage) -> str:
    names = list(dict.fromkeys(builder.roles[role].name for role in short.roles))
    who = (
        "it needs"
        if len(builder.gang.description.member_roles) == 1
        else f"{_roles(names)} need{'s' * (len(names) == 1)}"
    )
    scale = UNIT if short.resource else 1
    need, have = short.need / scale, short.have / scale
    what = (
        unit_of(builder.dimensions[short.resource], need)
        if short.resource
        else "places"
        if need != 1
        else "place"
    )
    lack = f"{have:.10g}, {need - have:.10g} short"
    for constraint, (rule, domains) in builder.rules.items():
        if rule is short.rule:
            by, best = constraint.label, None if short.domain is None else domains.names[short.domain]
            if short.packs:
                return (
                    f"it needs room for {need:g} inner gangs, each in one {by}, and there is room for {lack}"
                )
            if rule.is_cap:
                return (
                    f"{who} {need:g} {what}, at most {constraint.max_skew} in each {by}, and there are {lack}"
                )
            if constraint.max_skew:
                return f"{who} {need:g} {what} spread by {by}, and {best} holds the spread to {lack}"
            where = f"the best, {best}, has" if best else "they have"
            return f"{who} {need:.10g} {what} in one {by}, and {where} {lack}"
    return f"{who} {need:.10g} {what}, and the slots for {'it' if len(names) == 1 else 'them'} have {lack}"


def _whole_limit(builder: ProblemBuilder, budget: int) -> float:
    """What a limit would leave if nothing ran."""
    ledger, submitter = builder.cycle.ledger, builder.gang.submitter
    if budget:
        return builder.cycle.policy.concurrency_limit(builder.limit_names[budget - 1])
    groups = () if submitter.group.autoregroup else submitter.group.lineage()
    quotas = [ledger.hard_quota(group) for group in groups if not group.accept_surplus]
    ceiling = submitter.account.ceiling
    return min([inf if ceiling is None or ceiling < 0 else ceiling, *quotas])


def _limit(builder: ProblemBuilder, budget: int) -> tuple[Reason, str]:
    ledger, submitter = builder.cycle.ledger, builder.gang.submitter
    if budget:
        name = builder.limit_names[budget - 1]
        return (
            Reason.CONCURRENCY_LIMIT,
            f"the concurrency limit {name} of {builder.cycle.policy.concurrency_limit(name):g}",
        )
    group = ledger.tightest_quota(submitter.group)[1]
    if group and ledger.quota_room(submitter) < ledger.ceiling_room(submitter):
        return Reason.QUOTA, f"the quota of {ledger.hard_quota(group):g} of group {group.name}"
    return Reason.CEILING, f"the ceiling of {submitter.account.ceiling or 0:g} of {submitter.name}"


def _roles(names: Sequence[str]) -> str:
    return f"role {names[0]}" if len(names) == 1 else f"roles {', '.join(names[:-1])} and {names[-1]}"
