"""Rewrite Requirements for the best case: every condition that changes over time is assumed to be met."""

from collections.abc import Iterable, Sequence

from attrs import evolve

from classads.ad import ClassAd
from classads.names import CLOCK_ATTRIBUTES, CLOCK_NAMES, UNFORESEEABLE_NAMES, attributes_in
from classads.nodes import Call, Conditional, Expr, Logical, Unary, literal, unwrapped, walk, with_children
from negotiator.advice.clauses import own_name
from policies.policy import Policy

_CHANGING = """
    CurrentTime ServerTime RoomFreedAt State Activity
    EnteredCurrentState EnteredCurrentActivity KeyboardIdle ConsoleIdle LoadAvg CondorLoadAvg TotalLoadAvg
    TotalCondorLoadAvg CpuBusy CpuIsBusy CpuBusyTime NumDynamicSlots MonitorSelfAge Draining
    LastRejMatchTime SubmitterUserPrio SubmittorPrio SubmitterUserResourcesInUse SubmitterGroupResourcesInUse
    ChildRemoteUser ChildRemoteOwner ChildAccountingGroup
"""


class BestCase:
    """Rewrites ads and policies so that conditions that change over time always hold.

    An attribute changes over time if it is known to (such as `KeyboardIdle`), or if its expression in any
    of `ads` reads one that does.
    """

    def __init__(self, ads: Sequence[ClassAd]) -> None:
        self._ads = ads
        self._changes = dict.fromkeys([*CLOCK_ATTRIBUTES, *_CHANGING.lower().split()], True)
        self._by_itself = frozenset(self._changes)
        self._at_best: dict[tuple[Expr, bool], Expr] = {}

    def changes(self, expr: Expr) -> bool:
        return any(map(_is_changing_call, walk(expr))) or any(
            map(self._attribute_changes, attributes_in(expr))
        )

    def of_ads(self, ads: Iterable[ClassAd]) -> tuple[ClassAd, ...]:
        return tuple(map(self._of_ad, ads))

    def of_policy(self, policy: Policy) -> Policy:
        jobs, slots = policy.negotiator_job_constraint, policy.negotiator_slot_constraint
        if not (jobs or slots):
            return policy
        return evolve(
            policy,
            negotiator_job_constraint=None if jobs and self.changes(jobs) else jobs,
            negotiator_slot_constraint=None if slots and self.changes(slots) else slots,
        )

    def _of_ad(self, ad: ClassAd) -> ClassAd:
        """Rewrite `Requirements` and the attributes that it refers to, such as `Start`.

        A resource request that changes over time is replaced by its smallest possible value.
        """
        changed: dict[str, Expr] = {}
        pending, seen = ["requirements", "negotiatorrequirements"], set()
        while pending:
            key = pending.pop()
            entry = None if key in seen else ad.entry(key)
            seen.add(key)
            if entry is not None and entry.value is None and self._attribute_changes(key):
                best = changed[entry.name] = self._best(entry.expr, True)
                pending += attributes_in(best)
        for key in (key for key in ad.layout.index if key.startswith("request")):
            if (entry := ad.entry(key)) and entry.value is None and self.changes(entry.expr):
                changed[entry.name] = literal(int(key == "requestcpus"))
        is_named = [
            key for key in seen if key not in ad and self._changes.get(key) and "requirements" not in key
        ]
        return ad.updated(changed | dict.fromkeys(is_named, literal(True))) if changed else ad

    def _best(self, expr: Expr, wanted: bool) -> Expr:
        if (expr, wanted) not in self._at_best:
            self._at_best[expr, wanted] = (
                self._rewritten(unwrapped(expr), wanted) if self.changes(expr) else expr
            )
        return self._at_best[expr, wanted]

    def _rewritten(self, expr: Expr, wanted: bool) -> Expr:
        match expr:
            case Logical(_, operands):
                return with_children(expr, tuple(self._best(operand, wanted) for operand in operands))
            case Unary("!", operand):
                return Unary("!", self._best(operand, not wanted))
            case Conditional(test, then, otherwise) | Call(_, (test, then, otherwise)) if _is_choice(expr):
                branches = (self._best(then, wanted), self._best(otherwise, wanted))
                if self.changes(test):
                    return Logical("||" if wanted else "&&", branches)
                return with_children(expr, (test, *branches))
        name = own_name(expr)
        return expr if wanted and name and name not in self._by_itself else literal(wanted)

    def _attribute_changes(self, key: str) -> bool:
        if key not in self._changes:
            self._changes[key] = False  # for an attribute that refers to itself
            entries = {ad.entry(key) for ad in self._ads}
            exprs = {entry.expr for entry in entries if entry is not None and entry.value is None}
            self._changes[key] = any(map(self.changes, exprs))
        return self._changes[key]


def _is_changing_call(node: Expr) -> bool:
    if not isinstance(node, Call) or (node.key == "abstime" and node.arguments):  # absTime(x) is a fixed date
        return False
    return node.key in CLOCK_NAMES or node.key in UNFORESEEABLE_NAMES


def _is_choice(expr: Expr) -> bool:
    return not isinstance(expr, Call) or expr.key == "ifthenelse"
