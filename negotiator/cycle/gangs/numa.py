"""Supports `NumaPolicy = "single-numa"` by giving the search one more dimension for each resource of each
NUMA node.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from classads.ad import ClassAd
from classads.nodes import Expr, ListExpr, Literal, Record, walk
from classads.scalar import evaluate
from classads.values import Value
from negotiator.cycle.gang_search.problem import Vector
from negotiator.cycle.gangs.amounts import vector_of
from negotiator.cycle.slots import carving
from negotiator.cycle.slots.table import Slots
from negotiator.cycle.state.gangs import CycleMember
from negotiator.model.resources import Resources

_Nodes = tuple[Resources, ...]
_MOST_NODES = 64


def wants_one_node(job: ClassAd) -> bool:
    return job.string("NumaPolicy", "").lower() == "single-numa"


class Numa:
    """The NUMA nodes of every slot. A slot with no `NumaNodes` is one node, and a resource that no node
    lists is not bound to a node.
    """

    def __init__(
        self, slots: Slots, resources: Sequence[str], users: Mapping[int, list[CycleMember]]
    ) -> None:
        self._slots, self._resources, self._users = slots, resources, users
        self._nodes = [_nodes_of(slots, row) for row in slots.host.tolist()]
        self._width = max(map(len, self._nodes), default=0)
        self.names = tuple(f"{name} of NUMA node {node}" for node in range(self._width) for name in resources)

    def room(self, row: int, *, emptied: bool) -> Vector:
        """What each node has, less what members are known to use of it."""
        room = [amount for node in self._nodes[row] for amount in vector_of(node, self._resources)]
        room += [0] * (len(self.names) - len(room))
        for member in () if emptied else self._users.get(int(self._slots.host[row]), ()):
            room = [left - used for left, used in zip(room, self._use(member), strict=True)]
        return tuple(room)

    def freed_by(self, host: int, claim: int | None) -> Vector:
        members = (
            member for member in self._users.get(int(self._slots.host[host]), ()) if member.row == claim
        )
        return next(map(self._use, members), (0,) * len(self.names))

    def options(self, job: ClassAd, row: int, take: Vector) -> tuple[Vector, ...]:
        """What a job takes of the nodes' dimensions, for each node that it could lie on."""
        if not self.binds(job, row):
            return ((0,) * len(self.names),)
        return tuple(self._on_node(job, row, take, node) for node in range(len(self._nodes[row])))

    def binds(self, job: ClassAd, row: int) -> bool:
        return bool(self._nodes[row]) and wants_one_node(job)

    def layout_of(self, row: int) -> object:
        """Equal for slots on which a job has the same options."""
        return id(self._nodes[row])

    def _on_node(self, job: ClassAd, row: int, take: Vector, node: int) -> Vector:
        bound = {name for listed in self._nodes[row] for name in listed} & _bound_by(job, self._resources)
        own = tuple(
            amount if name in bound else 0 for name, amount in zip(self._resources, take, strict=True)
        )
        return (0,) * (node * len(own)) + own + (0,) * ((self._width - node - 1) * len(own))

    def _use(self, member: CycleMember) -> Vector:
        row, node, job = member.row, member.numa_node, member.job
        if row is None or job is None or node is None or not 0 <= node < len(self._nodes[row]):
            return (0,) * len(self.names)
        takes = carving.takes_of(self._slots, row, self._slots.ads[row], job.ad, set()) or {}
        return self._on_node(job.ad, row, vector_of(takes, self._resources), node)


def _bound_by(job: ClassAd, resources: Sequence[str]) -> set[str]:
    """Return the resources that must come from one node. `NumaResources` is a list or a string, and may use
    Kubernetes' names.
    """
    listed = job.get("NumaResources")
    words = listed.replace(",", " ").split() if isinstance(listed, str) else listed
    if not isinstance(words, list):
        return set(resources)
    names = {word.lower().rpartition("/")[2] for word in words if isinstance(word, str)}
    return names | {f"{name}s" for name in names}


def _nodes_of(slots: Slots, row: int) -> _Nodes:
    expr = slots.ads[row].expr("NumaNodes")
    if expr is None:
        return ()
    constant = _constant_nodes(expr)
    return _read(slots.evaluate(expr, slots.ads[row])) if constant is None else constant


@lru_cache(maxsize=1024)
def _constant_nodes(expr: Expr) -> _Nodes | None:
    is_constant = all(isinstance(node, ListExpr | Record | Literal) for node in walk(expr))
    return _read(evaluate(expr, now=0)) if is_constant else None


def _read(listed: Value) -> _Nodes:
    nodes = [node for node in listed if isinstance(node, ClassAd)] if isinstance(listed, list) else []
    return tuple(
        {name.lower(): amount for name in node if (amount := node.number(name)) is not None}
        for node in nodes[:_MOST_NODES]
    )
