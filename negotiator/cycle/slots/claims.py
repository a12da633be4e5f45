"""Recognises the claims that no job can preempt.

A cycle only charges their submitters for them, so a pool need fetch only a few of their attributes.
"""

from classads.ad import ClassAd
from classads.nodes import Expr, Literal, unwrapped
from classads.parser import parse
from classads.values import is_true
from policies.policy import Policy

_RUNNING = (
    'DynamicSlot =?= true && State =?= "Claimed" && isString(RemoteUser) && isUndefined(PreemptingUser)'
)
_RANKS_ALL_ALIKE = 'member(unparse(Rank), {"", "0", "0.0"}) && (CurrentRank ?: 0) >= 0'


def unpreemptable(policy: Policy) -> Expr:
    """A constraint for a collector query. It is true of exactly the dynamic slots that no job can preempt."""
    if not policy.negotiator_consider_preemption:
        return parse(_RUNNING)
    return parse("false" if preempts_by_priority(policy) else f"({_RUNNING} && {_RANKS_ALL_ALIKE}) =?= true")


def is_unpreemptable(slot: ClassAd, policy: Policy) -> bool:
    """`unpreemptable` for one ad, without evaluating anything."""
    return _literal(slot, "dynamicslot") is True and is_locked(slot, policy)


def is_locked(slot: ClassAd, policy: Policy) -> bool:
    """Whether a slot of any kind is claimed, and can be preempted neither by rank nor by priority."""
    if policy.negotiator_consider_preemption and preempts_by_priority(policy):
        return False
    if _literal(slot, "state") != "Claimed":
        return False
    if slot.entry("preemptinguser") or not isinstance(user := _literal(slot, "remoteuser"), str) or not user:
        return False
    if not policy.negotiator_consider_preemption:
        return True
    rank, current = _literal(slot, "rank", 0), _literal(slot, "currentrank", 0)
    return rank == 0 and isinstance(current, int | float) and current >= 0


def preempts_by_priority(policy: Policy) -> bool:
    rule = policy.preemption_requirements and unwrapped(policy.preemption_requirements)
    return not isinstance(rule, Literal) or is_true(rule.value)


def _literal(slot: ClassAd, key: str, absent: object = None) -> object:
    entry = slot.entry(key)
    return absent if entry is None else entry.value
