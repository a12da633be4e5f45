"""Applies a `Spread`'s options for what it counts: `Over`, `Present`, `MinDomains` and `AllowUndefined`."""

import numpy as np
from attrs import evolve

from classads.ad import ClassAd
from negotiator.cycle.arrays import Reads
from negotiator.cycle.gang_search.problem import NO_DOMAIN, TopologyRule
from negotiator.cycle.gangs.domains import Domains
from negotiator.cycle.slots.table import Slots
from negotiator.model.gang.ad import MAX_MEMBERS
from negotiator.model.gang.description import Constraint

_UNDEFINED = "(undefined)"


def search_rule(
    constraint: Constraint, roles: frozenset[int], domains: Domains, slots: Slots, job: ClassAd, reads: Reads
) -> TopologyRule:
    """Return a constraint in the search's terms."""
    of_rows = domains.of_rows
    if constraint.allows_undefined and (of_rows == NO_DOMAIN).any():
        of_rows = np.where(of_rows == NO_DOMAIN, domains.number_of(_UNDEFINED), of_rows)
    rule = TopologyRule(of_rows.tolist(), roles, constraint.required, constraint.max_skew, constraint.is_cap)
    if constraint.over is not None:
        counts = slots.table.evaluate_from(job, constraint.over, reads).is_true()[slots.host]
        rule = evolve(rule, counted=frozenset(of_rows[counts].tolist()) - {NO_DOMAIN})
    if constraint.min_domains > max(1, len(domains.names if constraint.over is None else rule.counted)):
        rule = evolve(rule, is_cap=True)
    return rule


def starting_counts(
    constraint: Constraint, domains: Domains, slots: Slots, job: ClassAd, reads: Reads, *, emptied: bool
) -> dict[int, int]:
    """Return the count from which each domain starts. In the empty pool, nothing is `Present`.

    With `AllowUndefined`, the slots that have no value form one domain, whose count starts so low that it
    never reaches the limit.
    """
    counts = {}
    if constraint.present is not None and not emptied:
        stated = slots.table.evaluate_from(job, constraint.present, reads).numbers(0.0)[slots.host]
        rows = np.flatnonzero((stated >= 1) & (domains.of_rows != NO_DOMAIN))
        numbers = np.minimum(stated[rows], MAX_MEMBERS).astype(int)
        counts = dict(zip(domains.of_rows[rows].tolist(), numbers.tolist(), strict=True))
    if constraint.allows_undefined and (domains.of_rows == NO_DOMAIN).any():
        counts[domains.number_of(_UNDEFINED)] = -MAX_MEMBERS
    return counts
