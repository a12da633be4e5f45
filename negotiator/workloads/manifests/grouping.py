"""Gathers the pods of a file into gangs, across the objects that they are written in."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple, TypeVar

from attrs import evolve

from negotiator.model.gang.ad import MAX_ROLES
from negotiator.workloads.manifests.drafts import Draft, DraftRole, Membership

_T = TypeVar("_T", bound=Hashable)
MAX_RELATED = 1000  # templates that select other pods; each is compared with all

BoundMembers = Mapping[tuple[str, Hashable], int]
"""How many pods of each gang already run, by the gang's name and namespace."""


class _Part(NamedTuple):
    """A role, and the workload that it was written in."""

    draft: Draft
    role: DraftRole


def grouped(drafts: Sequence[Draft], bound: BoundMembers) -> list[Draft]:
    """Return the gangs, and the drafts of plain jobs, in the order written."""
    parts = [_Part(draft, role) for draft in drafts if not draft.is_gang for role in draft.roles]
    named: dict[tuple[str, Hashable], list[tuple[_Part, Membership]]] = defaultdict(list)
    for part in parts:
        if membership := part.role.membership:
            named[membership.name, membership.scope].append((part, membership))
    _check_related(drafts)
    result = [draft for draft in drafts if draft.is_gang]
    result += [each for key, members in named.items() for each in _named_gang(members, bound.get(key, 0))]
    result += _unnamed([part for part in parts if part.role.membership is None])
    return sorted((draft for draft in result if draft.size), key=lambda draft: draft.origin.value.line)


def linked(items: Sequence[_T], links_of: Callable[[_T], Iterable[_T]]) -> list[list[_T]]:
    """Return the sets of items that are linked directly or through others, each in the order given."""
    sets = {item: [item] for item in items}
    for item in items:
        for other in links_of(item):
            if sets[item] is not sets[other]:
                smaller, larger = sorted((sets[item], sets[other]), key=len)
                larger += smaller
                sets.update(dict.fromkeys(smaller, larger))
    ordered: dict[int, list[_T]] = defaultdict(list)
    for item in items:
        ordered[id(sets[item])].append(item)
    return list(ordered.values())


def _check_related(drafts: Sequence[Draft]) -> None:
    related = [each.role for draft in drafts for each in draft.pod_sets() if each.pods.rules]
    if len(related) > MAX_RELATED:
        raise related[MAX_RELATED].origin.error(
            f"is past the limit of {MAX_RELATED} templates with pod affinity, spread or host ports",
            "split the file",
        )


def _named_gang(members: list[tuple[_Part, Membership]], running: int) -> list[Draft]:
    """Return the gang, whose `running` pods count towards its minimum."""
    parts, memberships = [part for part, _ in members], [membership for _, membership in members]
    stated = max(memberships, key=lambda membership: membership.minimum or 0)
    if len({membership.minimum for membership in memberships} - {None}) > 1:
        stated.origin.warn(f"differs among the pods of {stated.name}: the greatest, {stated.minimum}, counts")
    size = sum(role.size for _, role in parts)
    minimum = size if stated.minimum is None else max(stated.minimum - running, 1 if running else 0)
    if stated.is_open and stated.minimum is None:
        stated.origin.warn(f"names a gang but no minimum: all {size} of its pods in this file are needed")
    if minimum > size:
        if not stated.is_open:
            cause = f"is {stated.minimum}, more than the {size} replicas in all"
            raise stated.origin.error(cause, "lower it, or add replicas")
        return _awaiting_others(parts, evolve(stated, minimum=minimum), size)
    gang = _gang(stated.name, parts)
    gang.attributes |= stated.attributes
    for role in gang.roles:
        role.constraints = [*(role.membership.constraints if role.membership else ()), *role.constraints]
    if running:
        if any(role.constraints or (role.pods and role.pods.has_topology) for role in gang.roles):
            stated.origin.warn(f"is of {stated.name}, whose topology takes no account of its bound pods")
    else:
        _require_subgroups(gang.roles)
    if minimum < size or any(role.minimum is not None for role in gang.roles):
        gang.attributes["MinAvailable"] = minimum
    return [gang]


def _require_subgroups(roles: Sequence[DraftRole]) -> None:
    """Give the roles of each KAI subgroup its minimum."""
    by_subgroup = defaultdict(list)
    for role in roles:
        if role.membership and (subgroup := role.membership.subgroup):
            by_subgroup[subgroup.name].append((role, subgroup))
    for members in by_subgroup.values():
        subgroup, size = members[0][1], sum(role.size for role, _ in members)
        if subgroup.minimum > size:
            subgroup.origin.warn(f"is {subgroup.minimum}, but only the {size} pods in this file are needed")
        if len(members) > 1 and 0 < subgroup.minimum < size:
            subgroup.origin.warn(f"is not honoured, because the pods of {subgroup.name} differ")
        elif subgroup.minimum:
            for role, _ in members:
                role.minimum = min(role.replicas, subgroup.minimum)


def _awaiting_others(parts: list[_Part], stated: Membership, size: int) -> list[Draft]:
    """Make plain jobs, which unlike a gang ad can wait for the members of later submissions."""
    stated.origin.warn(f"asks for {stated.minimum} pods, but this file has {size}: they wait for the rest")
    namespace = parts[0].draft.namespace
    name = stated.name if namespace == "default" else f"{namespace}/{stated.name}"
    attributes = {**stated.attributes, "GangName": name, "GangSize": stated.minimum}
    return [evolve(draft, roles=[role], attributes=draft.attributes | attributes) for draft, role in parts]


def _unnamed(parts: list[_Part]) -> list[Draft]:
    """Pods that are placed in relation to each other form a gang too, but one that needs only one member."""

    def selected(part: _Part) -> Iterable[_Part]:
        rules = part.role.pods.rules if part.role.pods and part.role.size else ()
        near = (other for other in parts if other.draft.namespace == part.draft.namespace)
        return (
            other
            for other in (near if rules else ())
            if other.role.pods
            and other.role.size
            and any(rule.selects(other.role.pods.labels) for rule in rules)
        )

    gangs = []
    plain: dict[Draft, list[DraftRole]] = defaultdict(list)
    for together in linked(parts, selected):
        (draft, role), *others = together
        is_related = others or (role.size > 1 and together[0] in selected(together[0]))
        if is_related and len(_merged(together)) <= MAX_ROLES:
            gangs.append(_gang(draft.name, together))
            gangs[-1].attributes["MinAvailable"] = 1
            for each in gangs[-1].roles:
                each.minimum = None
        else:
            for draft, role in together:
                plain[draft].append(role)
    return gangs + [evolve(draft, roles=roles) for draft, roles in plain.items()]


def _gang(name: str, parts: list[_Part]) -> Draft:
    """Make one gang of these roles. Those that have the same name are numbered."""
    parts = _merged(parts)
    uses = Counter(role.name.lower() for _, role in parts)
    names = {
        (draft, role.name): role.name if uses[role.name.lower()] == 1 else f"{role.name}-{number}"
        for number, (draft, role) in enumerate(parts)
    }
    roles = []
    for draft, role in parts:
        if any((draft, earlier) not in names for earlier in role.starts_after):
            role.origin.warn("starts after pods that are not in its gang, and will not wait for them")
        after = [names[draft, earlier] for earlier in role.starts_after if (draft, earlier) in names]
        roles.append(evolve(role, name=names[draft, role.name], starts_after=after))
    first = parts[0].draft
    return Draft(name, first.namespace, first.origin, roles, True, dict(first.attributes))


def _merged(parts: list[_Part]) -> list[_Part]:
    """Make one role of lone pods that are alike, and name it by what their names share."""
    rules = [rule for _, role in parts if role.pods for rule in role.pods.rules]
    selecting = {term.key for rule in rules for selector in rule.selectors for term in selector.terms}
    alike: dict[Hashable, list[_Part]] = defaultdict(list)
    for part in parts:
        pods, membership = part.role.pods, part.role.membership
        if pods and part.role.origin.path.lower() == "pod":
            labels = frozenset(pair for pair in pods.labels.labels.items() if pair[0] in selecting)
            slicings = tuple((each.size, each.pack) for each in pods.slicings)
            subgroup = membership and membership.subgroup and membership.subgroup.name
            alike[pods.attributes, pods.rules, pods.constraints, slicings, labels, subgroup].append(part)
        else:
            alike[part].append(part)
    return [same[0] if len(same) == 1 else _as_one(same) for same in alike.values()]


def _as_one(pods: list[_Part]) -> _Part:
    draft, first = pods[0]
    columns = zip(*(role.name.split("-") for _, role in pods), strict=False)
    shared = takewhile(lambda words: len(set(words)) == 1, columns)
    name = "-".join(words[0] for words in shared) or first.name
    return _Part(draft, evolve(first, name=name, replicas=len(pods)))
