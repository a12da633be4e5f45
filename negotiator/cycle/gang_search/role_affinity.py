"""Keeps some roles near others, or away from them, by searching again with fewer slots.

Unlike a `Pack` or `Spread`, such a rule treats its two sides differently. So the search ignores it, and each
placement that breaks a rule leads to a few narrower problems, which are tried depth first.
"""

from collections.abc import Iterator, Sequence

from attrs import evolve, frozen

from negotiator.cycle.gang_search.placement import place
from negotiator.cycle.gang_search.problem import (
    NO_DOMAIN,
    BoundRule,
    NoPlacement,
    Placement,
    Problem,
    TopologyRule,
)

_MAX_SEARCHES = 60

_Bans = frozenset[tuple[int, int]]
"""Pairs of a role and a slot that it may not use."""


@frozen(eq=False)
class AffinitySide:
    """The roles on one side of a rule, and the domains in which they already have members."""

    roles: frozenset[int]
    occupied: frozenset[int]


@frozen(eq=False)
class AffinityRule:
    """Each member of `own` shares a domain with one of `others` or, if the rule `repels`, with none."""

    domains: Sequence[int]
    own: AffinitySide
    others: AffinitySide
    repels: bool


def place_with_affinity(problem: Problem, rules: Sequence[AffinityRule]) -> Placement | NoPlacement:
    """Return the placement with the most members that was found to keep all the rules."""
    if not rules:
        return place(problem)
    found = _narrowed(problem, rules)
    attracting = [rule for rule in rules if not rule.repels]
    if attracting and _size(found) < sum(demand.waiting for demand in problem.gang.all_demands()):
        return max(found, _narrowed(_with_partners_spread(problem, attracting), rules), key=_size)
    return found


def _size(found: Placement | NoPlacement) -> int:
    return len(found.members) if isinstance(found, Placement) else -1


def _with_partners_spread(problem: Problem, rules: Sequence[AffinityRule]) -> Problem:
    """Prefer to spread the roles that others need near them, which opens more domains to those others."""
    root = problem.gang
    spreads = (
        BoundRule(
            TopologyRule(rule.domains, rule.others.roles, required=False, max_skew=1),
            tuple(demand for demand in root.all_demands() if demand.role in rule.others.roles),
        )
        for rule in rules
    )
    return evolve(problem, gang=evolve(root, constraints=(*root.constraints, *spreads)))


def _narrowed(problem: Problem, rules: Sequence[AffinityRule]) -> Placement | NoPlacement:
    pending = [frozenset[tuple[int, int]]().union(*(_first_bans(problem, rule) for rule in rules))]
    tried: set[_Bans] = set()
    best: Placement | None = None
    # Narrowing covers every way to keep roles apart, but not every way to bring them together.
    is_exhaustive = True
    most = 0
    while pending and len(tried) < _MAX_SEARCHES and not (best and len(best.members) >= most):
        if (bans := pending.pop()) in tried:
            continue
        tried.add(bans)
        found = place(_without(problem, bans))
        if isinstance(found, NoPlacement):
            if len(tried) == 1:
                return _explained(found, problem, bans)
            is_exhaustive &= not found.gave_up
        elif best is None or len(found.members) > len(best.members):
            most = max(most, len(found.members))
            if broken := next((rule for rule in rules if _breaches(rule, found)), None):
                is_exhaustive &= broken.repels
                pending += reversed([bans | more for more in _repairs(problem, broken, found) if more - bans])
            else:
                best = found
    return best or NoPlacement(None, gave_up=bool(pending) or not is_exhaustive, topology=True)


def _explained(refusal: NoPlacement, problem: Problem, bans: _Bans) -> NoPlacement:
    """Blame the rules if the gang would fit without their first bans."""
    if bans and isinstance(place(problem), Placement):
        return NoPlacement(None, gave_up=refusal.gave_up, topology=True)
    return refusal


def _first_bans(problem: Problem, rule: AffinityRule) -> _Bans:
    if not rule.repels:
        return _ban(problem, rule, rule.own, {NO_DOMAIN})
    return _ban(problem, rule, rule.own, set(rule.others.occupied)) | _ban(
        problem, rule, rule.others, set(rule.own.occupied)
    )


def _used(rule: AffinityRule, side: AffinitySide, found: Placement) -> set[int]:
    slots = (member.slot for member in found.members if member.demand.role in side.roles)
    return {rule.domains[slot] for slot in slots} - {NO_DOMAIN}


def _breaches(rule: AffinityRule, found: Placement) -> set[int]:
    """The domains in which a placement breaks the rule."""
    own, others = _used(rule, rule.own, found), _used(rule, rule.others, found) | rule.others.occupied
    return own & others if rule.repels else own - others


def _repairs(problem: Problem, rule: AffinityRule, found: Placement) -> Iterator[_Bans]:
    """Yield bans that may mend a placement: first those that keep one side where it is, then small ones."""
    every, breach = {NO_DOMAIN, *rule.domains}, {min(_breaches(rule, found))}
    for staying, moving in ((rule.others, rule.own), (rule.own, rule.others)):
        kept = _used(rule, staying, found) | staying.occupied
        yield _ban(problem, rule, staying, every - kept) | _ban(
            problem, rule, moving, kept if rule.repels else every - kept
        )
    yield _ban(problem, rule, rule.own, breach)
    if rule.repels:
        yield _ban(problem, rule, rule.others, breach)
    else:
        for domain in sorted(_used(rule, rule.others, found)):
            yield _ban(problem, rule, rule.others, {domain})
            yield _ban(problem, rule, rule.own, every - {domain})


def _ban(problem: Problem, rule: AffinityRule, side: AffinitySide, domains: set[int]) -> _Bans:
    return frozenset(
        (role, slot) for role in side.roles for slot in problem.offers[role] if rule.domains[slot] in domains
    )


def _without(problem: Problem, bans: _Bans) -> Problem:
    offers = [
        {slot: cost for slot, cost in own.items() if (role, slot) not in bans}
        for role, own in enumerate(problem.offers)
    ]
    return evolve(problem, offers=offers)
