"""The tree of accounting groups: their quotas, and how unused quota (surplus) is shared."""

from collections.abc import Iterator, Mapping, Sequence
from math import floor, inf

from attrs import define, field

from negotiator.model.jobs import ROOT_GROUP
from policies.policy import Policy


@define(eq=False)
class GroupNode:
    """An accounting group, with its configured quota and this cycle's demand and allocation."""

    name: str
    parent: "GroupNode | None" = field(default=None, repr=False)
    static_quota: float | None = None
    dynamic_quota: float = 0.0
    accept_surplus: bool = True
    autoregroup: bool = False
    prio_factor: float | None = None
    children: dict[str, "GroupNode"] = field(factory=dict)  # by the last part of the name, in lower case

    subtree_quota: float = 0.0
    quota: float = 0.0  # the subtree's quota minus that of its subgroups
    demand: float = 0.0
    allocation: float = 0.0

    def lineage(self) -> Iterator["GroupNode"]:
        """This group, then those above it."""
        group: GroupNode | None = self
        while group:
            yield group
            group = group.parent

    def subtree(self) -> list["GroupNode"]:
        """This group and those below it, level by level."""
        groups = [self]
        for group in groups:
            groups.extend(group.children.values())
        return groups

    def home_of(self, submitter: str) -> "GroupNode":
        """The group that a submitter belongs to: `a.b` for `a.b.user@domain`, or the nearest one above."""
        group = self
        for part in submitter.rsplit("@", 1)[0].lower().split(".")[:-1]:
            if part not in group.children:
                break
            group = group.children[part]
        return group


def group_tree(policy: Policy) -> GroupNode:
    """Build the tree and return its root. As in HTCondor, a group whose parent is not listed is left out."""
    root = GroupNode(ROOT_GROUP)
    known = {"": root}
    for listed in sorted(policy.groups, key=lambda group: group.name.lower()):
        path, _, last = listed.name.lower().rpartition(".")
        if (parent := known.get(path)) and last not in parent.children:
            known[listed.name.lower()] = parent.children[last] = GroupNode(
                listed.name,
                parent,
                static_quota=listed.quota,
                dynamic_quota=(listed.dynamic_quota or 0.0) if listed.quota is None else 0.0,
                accept_surplus=listed.accept_surplus,
                autoregroup=listed.autoregroup,
                prio_factor=listed.prio_factor,
            )
            root.autoregroup |= listed.autoregroup
    return root


def assign_quotas(group: GroupNode, total: float, oversubscribe: bool) -> None:
    """Divide `total` over a subtree. Static quotas come first; dynamic ones are fractions of the rest."""
    if total <= 0:
        return
    children = group.children.values()
    static = sum(child.static_quota or 0.0 for child in children)
    granted = static if oversubscribe else min(static, total)
    per_fraction = max(0.0, total - granted) / max(1.0, sum(child.dynamic_quota for child in children))
    for child in children:
        quota = (
            child.static_quota * (granted / static)
            if child.static_quota
            else child.dynamic_quota * per_fraction
        )
        assign_quotas(child, quota, oversubscribe)
    rest = max(0.0, total - sum(child.subtree_quota for child in children))
    group.subtree_quota = total
    group.quota = total if oversubscribe and group.parent else rest


def allocate(group: GroupNode) -> float:
    """Allocate to each group up to its demand, and return the surplus that this subtree cannot use."""
    group.allocation = min(group.demand, group.quota)
    surplus = group.quota - group.allocation
    for child in group.children.values():
        surplus += allocate(child)
    return _hand_down(group, surplus)


def allocate_whole_slots(group: GroupNode, last_served: Mapping[str, int]) -> float:
    """Round allocations down to whole slots, hand out the sum of the fractions, and return what is left.

    The groups that have waited longest come first. `last_served` says when each last got a match.
    """
    spare = group.allocation - floor(group.allocation)
    group.allocation -= spare
    spare += sum(allocate_whole_slots(child, last_served) for child in group.children.values())
    while round(spare, 6) >= 1 and _unmet(group) >= 1:
        for taker in sorted(_takers(group), key=lambda taker: last_served.get(taker.name, 0)):
            if round(spare, 6) >= 1 and taker.demand - taker.allocation > 0:
                taker.allocation += 1
                spare -= 1
    return spare


def _takers(group: GroupNode) -> list[GroupNode]:
    """The groups of this subtree that surplus can reach."""
    below = (taker for child in group.children.values() if child.accept_surplus for taker in _takers(child))
    return [*below, group]


def _unmet(group: GroupNode) -> float:
    return sum(max(0.0, taker.demand - taker.allocation) for taker in _takers(group))


def _hand_down(group: GroupNode, surplus: float) -> float:
    """Share surplus among a group and its subgroups by quota, and return what none of them wants."""
    if surplus <= 0:
        return 0.0
    children = [child for child in group.children.values() if child.accept_surplus]
    weights = [child.subtree_quota for child in children] + [group.quota]
    wants = [*map(_unmet, children), max(0.0, group.demand - group.allocation)]
    *parts, own = divide(surplus, weights, wants)
    for child, part in zip(children, parts, strict=True):
        _hand_down(child, part)
    group.allocation += own
    return max(0.0, surplus - sum(wants))


def divide(amount: float, weights: Sequence[float], wants: Sequence[float]) -> list[float]:
    """Divide `amount` by weight, giving nobody more than it wants. Zero weights share what is left
    equally.
    """
    if amount >= sum(wants):
        return list(wants)
    parts, unmet = [0.0] * len(wants), list(wants)
    for tier in (weights, [1.0] * len(wants)):
        while amount > 0 and (total := sum(w for w, want in zip(tier, unmet, strict=True) if want > 0)):
            offers = [amount * (w / total) if want > 0 else 0.0 for w, want in zip(tier, unmet, strict=True)]
            taken = list(map(min, offers, unmet))
            parts = [part + more for part, more in zip(parts, taken, strict=True)]
            unmet = [want - more for want, more in zip(unmet, taken, strict=True)]
            amount = 0.0 if taken == offers else amount - sum(taken)
    return parts


def top_up(amount: float, weights: Sequence[float], held: Sequence[float]) -> list[float]:
    """Divide `amount` so as to equalise held / weight, starting with those who hold least.

    A zero weight gets nothing, unless all weights are zero.
    """
    if not any(weights):
        weights = [1.0] * len(weights)
    level, total_weight = inf, 0.0
    for height, weight, has in sorted((h / w, w, h) for w, h in zip(weights, held, strict=True) if w):
        if height >= level:
            break
        amount += has
        total_weight += weight
        level = amount / total_weight
    return [max(0.0, level * weight - has) for weight, has in zip(weights, held, strict=True)]
