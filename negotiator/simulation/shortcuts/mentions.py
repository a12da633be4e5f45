"""Find which attributes and functions the cycle's expressions can read, in any ad of a simulation.

The shortcuts use this to decide which jobs and slots a cycle cannot tell apart.
"""

from collections.abc import Callable, Sequence

from classads.ad import ClassAd
from classads.names import UNFORESEEABLE_NAMES, names_in
from classads.nodes import Chain, Expr, Literal, Reference, Select, Subscript, unwrapped, walk
from negotiator.cycle.jobs.requests import SUBMITTER_KEYS
from negotiator.cycle.slots.table import USAGE_KEYS
from negotiator.model.attributes import JOB_SIZES, JOB_TERMS, JOB_WIDTHS, keys_in
from negotiator.pools.foresight import OPEN
from negotiator.pools.startd.ads import CLAIM_TIMERS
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
_TERMS = tuple(map(Reference, JOB_TERMS))


class Mentions:
    """Sets of lower-case attribute and function names.

    `accepting` decides whether a slot and a job match. `asking` decides what a job requests and whether
    it takes part in the cycle. `names` is everything that a cycle can read.
    """

    def __init__(self, policy: Policy, ads: Sequence[ClassAd]) -> None:
        self._ads = [*ads, CLAIM_TIMERS]
        self._exprs: dict[str, set[Expr]] = {}
        keys = {key for layout in {ad.layout for ad in self._ads} for key in layout.index}
        requests = {key for key in keys if key.startswith("request")}.union(JOB_WIDTHS).difference(JOB_SIZES)
        amounts = tuple(map(Reference, requests))
        constraints = (policy.negotiator_slot_constraint, policy.negotiator_job_constraint)
        ranks = (policy.negotiator_pre_job_rank, policy.negotiator_post_job_rank, policy.preemption_rank)
        rules = (*ranks, policy.preemption_requirements, *_TERMS)
        sizing = self.of(*map(Reference, JOB_SIZES))
        self.accepting = self.of(OPEN)
        self.asking = sizing | self.of(*amounts, *constraints)
        self.names = self.accepting | self.asking | self.of(*rules)

        otherwise = self.of(OPEN, *amounts, *constraints, *rules, skip=_tests_room)
        self.sizes = () if "target" in sizing else tuple(name for name in JOB_SIZES if name not in otherwise)
        """Job attributes that only decide whether it fits, so that a lower value never loses a match."""
        self.only_in_sizes = sizing - otherwise if self.sizes else frozenset()

    def of(self, *roots: Expr | None, skip: Callable[[Expr], bool] | None = None) -> frozenset[str]:
        """The names that these expressions can read, outside the parts to `skip`."""
        names: set[str] = set()
        exprs = {root for root in roots if root is not None}
        while exprs:
            new = {
                name for expr in exprs for name in (*names_in(expr, skip), *_named_otherwise(expr))
            } - names
            names |= new
            exprs = {expr for key in new for expr in self._expressions_named(key)}
        return frozenset(names)

    def _expressions_named(self, key: str) -> set[Expr]:
        if key not in self._exprs:
            entries = (ad.entry(key) for ad in self._ads)
            self._exprs[key] = {entry.expr for entry in entries if entry is not None and entry.value is None}
        return self._exprs[key]


def _named_otherwise(expr: Expr) -> set[str]:
    """Return the attributes that an expression reads by subscript, as in `TARGET["Name"]`.

    If it could read any attribute, as `TARGET[name]` can, the result includes `eval`.
    """
    subscripts = {name.lower() for part in walk(expr) if (name := _subscript_of(part))}
    parts = () if _reads_one_name(expr) else walk(expr, skip=_reads_one_name)
    return subscripts | {"eval" for part in parts if _is_an_ad(part)}


def _reads_one_name(expr: Expr) -> bool:
    return (isinstance(expr, Select) and _is_an_ad(expr.base)) or _subscript_of(expr) is not None


def _subscript_of(expr: Expr) -> str | None:
    match expr:
        case Subscript(base, Literal(str(name))) if _is_an_ad(base):
            return name
    return None


def _is_an_ad(expr: Expr) -> bool:
    return isinstance(expr, Reference) and expr.key in _SCOPES


def _tests_room(expr: Expr) -> bool:
    if isinstance(expr, Chain) and expr.operators in (("<=",), (">=",), (">",), ("<",)):
        return set(map(_name_of, expr.operands)) in ({"requestmemory", "memory"}, {"requestdisk", "disk"})
    return _name_of(expr) == "withinresourcelimits"


def _name_of(expr: Expr) -> str | None:
    expr = unwrapped(expr)
    return expr.key if isinstance(expr, Reference | Select) else None
