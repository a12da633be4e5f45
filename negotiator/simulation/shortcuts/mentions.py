"""Find which attributes and functions the cycle's expressions can read, in any ad of a simulation.

The shortcuts use this to decide which jobs and slots a cycle cannot tell apart.
"""

from collections.abc import Callable, Iterable, Sequence

from classads.ad import ClassAd
from classads.names import UNFORESEEABLE_NAMES, names_in
from classads.nodes import Chain, Expr, Reference, Select, unwrapped, walk
from negotiator.cycle.jobs.requests import SUBMITTER_KEYS
from negotiator.cycle.slots.table import USAGE_KEYS
from negotiator.model.attributes import JOB_SIZES, JOB_TERMS, JOB_WIDTHS, keys_in
from negotiator.pools.foresight import OPEN
from policies.policy import Policy

OF_A_CYCLE = UNFORESEEABLE_NAMES.union(
    SUBMITTER_KEYS,
    USAGE_KEYS,
    keys_in("""
        RemoteUserPrio RemoteUserFloor RemoteGroup RemoteGroupQuota RoomFreedAt MachineMatchCount userMap
        ResourcesInUseByUser ResourcesInUseByUsersGroup
    """),
)
"""The attributes and functions whose values only a cycle knows."""
_SCOPES = {"my", "self", "target", "other", "root", "toplevel", "parent"}
_WIDTHS = tuple(map(Reference, JOB_WIDTHS))
_TERMS = tuple(map(Reference, JOB_TERMS))


class Mentions:
    """Sets of lower-case attribute and function names.

    `accepting` decides whether a slot and a job match. `asking` decides what a job requests and whether
    it takes part in the cycle. `names` is everything that a cycle can read.
    """

    def __init__(self, policy: Policy, ads: Sequence[ClassAd]) -> None:
        constraints = (policy.negotiator_slot_constraint, policy.negotiator_job_constraint)
        ranks = (policy.negotiator_pre_job_rank, policy.negotiator_post_job_rank, policy.preemption_rank)
        rules = (*ranks, policy.preemption_requirements, *_TERMS)
        sizing = _reached(map(Reference, JOB_SIZES), ads)
        self.accepting = _reached([OPEN], ads)
        self.asking = sizing | _reached((*_WIDTHS, *constraints), ads)
        self.names = self.accepting | self.asking | _reached(rules, ads)
        self._ads = ads

        otherwise = _reached((OPEN, *_WIDTHS, *constraints, *rules), ads, _tests_room)
        self.sizes = () if "target" in sizing else tuple(name for name in JOB_SIZES if name not in otherwise)
        """Job attributes that only decide whether it fits, so that a lower value never loses a match."""
        self.only_in_sizes = sizing - otherwise if self.sizes else frozenset()

    def of(self, *roots: Expr | None) -> frozenset[str]:
        """The names that these expressions can read."""
        return _reached(roots, self._ads)


def _reached(
    roots: Iterable[Expr | None], ads: Sequence[ClassAd], skip: Callable[[Expr], bool] | None = None
) -> frozenset[str]:
    names: set[str] = set()
    exprs = {root for root in roots if root is not None}
    while exprs:
        new = {name for expr in exprs for name in names_in(expr, skip)} - names
        names |= new
        if not _SCOPES.isdisjoint(names):
            names.update("eval" for expr in exprs if _uses_a_whole_ad(expr))
        entries = (ad.entry(key) for key in new for ad in ads)
        exprs = {entry.expr for entry in entries if entry is not None and entry.value is None}
    return frozenset(names)


def _uses_a_whole_ad(expr: Expr) -> bool:
    """Whether it has a part such as `TARGET[name]`, which like `eval` can read any attribute."""
    parts = walk(expr, skip=lambda part: isinstance(part, Select) and isinstance(part.base, Reference))
    is_select = isinstance(expr, Select) and isinstance(expr.base, Reference)
    return not is_select and any(isinstance(part, Reference) and part.key in _SCOPES for part in parts)


def _tests_room(expr: Expr) -> bool:
    if isinstance(expr, Chain) and expr.operators in (("<=",), (">=",), (">",), ("<",)):
        return set(map(_name_of, expr.operands)) in ({"requestmemory", "memory"}, {"requestdisk", "disk"})
    return _name_of(expr) == "withinresourcelimits"


def _name_of(expr: Expr) -> str | None:
    expr = unwrapped(expr)
    return expr.key if isinstance(expr, Reference | Select) else None
