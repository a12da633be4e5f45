"""Gather the pods of a file into gangs, across the objects that they are written in."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple, TypeVar

from attrs import evolve

from classads.errors import InputError
from negotiator.workloads.manifests.affinity import affinity_constraints, selects
from negotiator.workloads.manifests.drafts import Draft, DraftRole, Membership

_T = TypeVar("_T", bound=Hashable)
MAX_RELATED = 1000  # templates that select other pods; each is compared with all


class _Part(NamedTuple):
    draft: Draft
    role: DraftRole


def grouped(drafts: Sequence[Draft]) -> list[Draft]:
    """Gangs, and drafts of plain jobs, in the order written."""
    parts = [_Part(draft, role) for draft in drafts if not draft.is_gang for role in draft.roles]
    named: dict[Hashable, list[tuple[_Part, Membership]]] = defaultdict(list)
    for part in parts:
        if membership := part.role.membership:
            named[membership.name, membership.scope].append((part, membership))
    _check_related(drafts)
    result = [draft for draft in drafts if draft.is_gang]
    result += [each for members in named.values() for each in _named_gang(members)]
    result += _unnamed([part for part in parts if part.role.membership is None])
    for draft in result:
        if draft.is_gang:
            draft.constraints += dict.fromkeys(affinity_constraints(draft, result))
    return sorted(result, key=lambda draft: draft.origin.value.line)


def linked(items: Sequence[_T], links_of: Callable[[_T], Iterable[_T]]) -> list[list[_T]]:
    """The sets of items that links hold together, each in the order given."""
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
    related = [role for draft in drafts for role, pods in draft.templates() if pods.rules]
    if len(related) > MAX_RELATED:
        raise related[MAX_RELATED].origin.error(
            f"is past the limit of {MAX_RELATED} templates with pod affinity or spread", "split the file"
        )


def _named_gang(members: list[tuple[_Part, Membership]]) -> list[Draft]:
    parts, memberships = [part for part, _ in members], [membership for _, membership in members]
    stated = max(memberships, key=lambda membership: membership.minimum or 0)
    if len({membership.minimum for membership in memberships} - {None}) > 1:
        stated.origin.warn(f"differs among the pods of {stated.name}: the greatest, {stated.minimum}, counts")
    size = sum(role.size for _, role in parts)
    minimum = size if stated.minimum is None else stated.minimum
    if stated.is_open and stated.minimum is None:
        stated.origin.warn(f"names a gang but no minimum: all {size} of its pods in this file are needed")
    if minimum > size:
        if not stated.is_open:
            raise _too_few(stated, size)
        return _awaiting_others(parts, stated, size)
    gang = _gang(stated.name, parts)
    gang.attributes |= stated.attributes
    if minimum < size or any(role.minimum is not None for role in gang.roles):
        gang.attributes["MinAvailable"] = minimum
    return [gang]


def _too_few(stated: Membership, size: int) -> InputError:
    return stated.origin.error(
        f"is {stated.minimum}, more than the {size} replicas in all", "lower it, or add replicas"
    )


def _awaiting_others(parts: list[_Part], stated: Membership, size: int) -> list[Draft]:
    """Plain jobs can wait for those of later submissions, which a gang ad cannot."""
    stated.origin.warn(f"is {stated.minimum}, but this file has {size} of the pods: they wait for the rest")
    namespace = parts[0].draft.namespace
    name = stated.name if namespace == "default" else f"{namespace}/{stated.name}"
    attributes = {**stated.attributes, "GangName": name, "GangSize": stated.minimum}
    return [evolve(draft, roles=[role], attributes=draft.attributes | attributes) for draft, role in parts]


def _unnamed(parts: list[_Part]) -> list[Draft]:
    """Pods that are placed by each other form a gang too, but one that needs only one member."""

    def selected(part: _Part) -> Iterable[_Part]:
        rules = part.role.pods.rules if part.role.pods else ()
        near = (other for other in parts if other.draft.namespace == part.draft.namespace)
        return (
            other
            for other in (near if rules else ())
            if other.role.pods and any(selects(rule.selector, other.role.pods) for rule in rules)
        )

    gangs = []
    plain: dict[Draft, list[DraftRole]] = defaultdict(list)
    for together in linked(parts, selected):
        (draft, role), *others = together
        if others or (role.size > 1 and role in (part.role for part in selected(together[0]))):
            gangs.append(_gang(draft.name, together))
            gangs[-1].attributes["MinAvailable"] = 1
        else:
            plain[draft].append(role)
    return gangs + [evolve(draft, roles=roles) for draft, roles in plain.items()]


def _gang(name: str, parts: list[_Part]) -> Draft:
    """Roles of one name, from several objects, are numbered."""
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
    return Draft(name, first.namespace, first.origin, roles, is_gang=True)


def _merged(parts: list[_Part]) -> list[_Part]:
    """Lone pods that are alike are one role, named by what their names share."""
    rules = [rule for _, role in parts if role.pods for rule in role.pods.rules]
    selecting = {term.key for rule in rules for term in rule.selector}
    alike: dict[Hashable, list[_Part]] = defaultdict(list)
    for part in parts:
        pods = part.role.pods
        if pods and part.role.origin.path.lower() == "pod":
            labels = frozenset(pair for pair in pods.labels.items() if pair[0] in selecting)
            alike[pods.attributes, pods.rules, pods.constraints, labels].append(part)
        else:
            alike[part].append(part)
    return [same[0] if len(same) == 1 else _as_one(same) for same in alike.values()]


def _as_one(pods: list[_Part]) -> _Part:
    draft, first = pods[0]
    columns = zip(*(role.name.split("-") for _, role in pods), strict=False)
    shared = takewhile(lambda words: len(set(words)) == 1, columns)
    name = "-".join(words[0] for words in shared) or first.name
    return _Part(draft, evolve(first, name=name, replicas=len(pods)))
