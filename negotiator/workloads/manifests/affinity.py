"""Turns pods' rules about other pods into what the cycle understands.

A rule about pods that are already bound becomes a condition in `Requirements`. A rule about pods of the same
gang becomes a `Pack`, a `Spread` or a role affinity. What neither can say exactly gets a warning.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

from classads.nodes import Expr, literal, reference
from negotiator.workloads.manifests.bound_pods import in_domains
from negotiator.workloads.manifests.drafts import Draft, DraftConstraint, Pods, PodSet
from negotiator.workloads.manifests.expressions import all_of, binary
from negotiator.workloads.manifests.manifest import Manifest
from negotiator.workloads.manifests.pod_rules import PodRule, RuleKind
from negotiator.workloads.manifests.selectors import domain_of, has_domain

# A job lists domains under these names, so that `why` shows a short clause that names the kind of rule.
_DOMAIN_LISTS = {
    RuleKind.AFFINITY: "OpenByPodAffinity",
    RuleKind.ANTI_AFFINITY: "ClosedByPodAntiAffinity",
    RuleKind.HOST_PORT: "ClosedByHostPort",
    RuleKind.SPREAD: "ClosedByTopologySpread",
}
_ONLY_PREFERRED = "is only a preference here"


def apply_rules(drafts: Sequence[Draft], manifest: Manifest) -> None:
    """Give each draft the conditions and constraints that its pods' rules amount to."""
    everyone = [(draft, each) for draft in drafts for each in draft.pod_sets() if each.size]
    for draft in drafts:
        _Translation(draft, everyone, manifest).apply()


class _Translation:
    """Translates the rules of one draft."""

    def __init__(self, draft: Draft, everyone: Sequence[tuple[Draft, PodSet]], manifest: Manifest) -> None:
        self._draft, self._everyone, self._manifest = draft, everyone, manifest
        self._bound = manifest.bound_pods
        self._sets = [each for each in draft.pod_sets() if each.size]
        self._members = self._sets if draft.is_gang else []
        self._conflicts: dict[str, set[frozenset[str]]] = defaultdict(set)  # pairs of roles, by topology key
        self._constraints: list[DraftConstraint] = []
        self._affinities: list[dict[str, object]] = []
        self._lists: dict[str, list[str]] = {}  # of domains, for the role in hand

    def apply(self) -> None:
        for own in self._sets:
            own.role.pods = self._with_conditions(own)
        apart = [entry for key in self._conflicts for entry in self._keep_apart(key)]
        self._draft.constraints += dict.fromkeys(self._constraints)
        entries = {"RoleAffinity": self._affinities, "RoleAntiAffinity": apart}
        self._draft.attributes |= {name: listed for name, listed in entries.items() if listed}

    def _with_conditions(self, own: PodSet) -> Pods:
        """Translate a role's rules, and those of bound pods about it."""
        self._lists = {}
        repelled = self._bound.repelling(own.pods.labels)
        conditions = [self._by_domain(RuleKind.ANTI_AFFINITY, *pair) for pair in repelled.items()]
        if self._lists and not self._manifest.sees_all_pods:
            own.role.origin.warn("is kept away from bound pods with anti-affinity, even after they end")
        for rule in own.pods.rules:
            self._warn_of_unseen_pods(rule, own)
            conditions += self._translate(rule, own)
        evicts = self._manifest.knobs.priority_classes is not None
        if self._lists and evicts and own.pods.attributes.integer("PriorityClassValue", 0) > 0:
            own.role.origin.warn("may evict pods to get their resources, but never to meet its rules")
        return own.pods.having(self._lists).requiring(all_of(conditions)) if conditions else own.pods

    def _translate(self, rule: PodRule, own: PodSet) -> list[Expr]:
        """Note what a rule asks of the gang, and return what it asks of each slot."""
        selected = [each for each in self._members if rule.selects(each.pods.labels)]
        if _names(selected) == (own.role.name,) and own.size == 1:
            selected = []
        counts = self._bound.counts(rule, own.pods.attributes)
        if not rule.required:
            if counts.total():
                rule.origin.warn("takes no account of the pods that are already bound")
            self._prefer(rule, own, selected)
            return []
        if rule.repels:
            self._conflicts[rule.key].update(frozenset(_names([own, other])) for other in selected)
            return [self._by_domain(rule.kind, rule.key, counts)]
        translate = self._affinity if rule.kind is RuleKind.AFFINITY else self._spread
        return [has_domain(rule.key), translate(rule, own, selected, counts)]

    def _affinity(self, rule: PodRule, own: PodSet, selected: list[PodSet], counts: Counter[str]) -> Expr:
        """A pod that selects itself may go anywhere, as long as no pod that it selects is placed yet."""
        others = [each for each in selected if rule not in each.pods.rules]
        terms = (each for each in own.pods.rules if each.required and each.kind is RuleKind.AFFINITY)
        if any(self._bound.counts(term, own.pods.attributes) for term in terms):
            if others:
                rule.origin.warn("counts the pods that are already bound, but not those of this file")
            return self._by_domain(rule.kind, rule.key, counts)
        if rule.selects(own.pods.labels):
            if others:
                rule.origin.warn(f"{_ONLY_PREFERRED}, because it selects both its own pods and others")
            if selected:
                self._constraints.append(
                    DraftConstraint(domain_of(rule.key), not others, self._roles(selected))
                )
        elif selected:
            self._keep_near(rule, own, selected)
        elif self._bound and not self._selected_elsewhere(rule, own):
            return self._by_domain(rule.kind, rule.key, ())
        else:
            rule.origin.warn("is not honoured: it selects no pod that is placed with this one")
        return literal(True)

    def _keep_near(self, rule: PodRule, own: PodSet, partners: list[PodSet]) -> None:
        theirs = (each for partner in partners for each in partner.pods.rules)
        if any(each.required and each.kind is RuleKind.AFFINITY for each in theirs):
            rule.origin.warn("selects pods that have an affinity too, and is kept whichever would come first")
        needs_all = "MinAvailable" not in self._draft.attributes and partners[0].role.minimum is None
        if needs_all and sum(partner.size for partner in partners) == 1:
            self._constraints.append(
                DraftConstraint(domain_of(rule.key), roles=self._roles([own, *partners]))
            )
        else:
            self._affinities.append(
                {"By": domain_of(rule.key), "Roles": _names([own]), "To": _names(partners)}
            )

    def _spread(self, rule: PodRule, own: PodSet, selected: list[PodSet], counts: Counter[str]) -> Expr:
        counts_itself = rule.selects(own.pods.labels)
        if selected and counts_itself:
            is_shared = all(rule in each.pods.rules for each in selected)
            if not is_shared:
                rule.origin.warn(f"{_ONLY_PREFERRED}, because it selects pods that do not have the same rule")
            options = {
                "Over": rule.over,
                "Present": self._bound.count_in_domain(rule.key, counts) if counts.total() else None,
                "MinDomains": rule.min_domains if rule.min_domains > 1 else None,
            }
            stated = tuple((name, value) for name, value in options.items() if value is not None)
            roles = self._roles(selected)
            self._constraints.append(
                DraftConstraint(domain_of(rule.key), is_shared, roles, rule.max_skew, options=stated)
            )
            return literal(True)
        if selected:
            rule.origin.warn("does not select its own pods, and counts only those that are already bound")
        least = min(counts.values()) if len(counts) >= rule.min_domains else 0
        full = [name for name, count in counts.items() if count + counts_itself - least > rule.max_skew]
        return self._by_domain(rule.kind, rule.key, full)

    def _prefer(self, rule: PodRule, own: PodSet, selected: list[PodSet]) -> None:
        if not selected:
            if not (self._manifest.sees_all_pods and self._bound):
                rule.origin.warn("is not honoured: it selects no other pod that is placed with this one")
        elif rule.kind is RuleKind.SPREAD and not rule.selects(own.pods.labels):
            rule.origin.warn("is not honoured: it does not select the pods that it is written in")
        else:
            skew = None if rule.kind is RuleKind.AFFINITY else rule.max_skew
            self._constraints.append(
                DraftConstraint(domain_of(rule.key), False, self._roles([own, *selected]), skew)
            )

    def _keep_apart(self, key: str) -> Iterator[dict[str, object]]:
        """Bind each set of roles whose pods all conflict to one per domain, and yield the other conflicts."""
        pairs, by = self._conflicts[key], domain_of(key)
        alone = [each for each in self._members if each.size == 1 or frozenset(_names([each])) in pairs]
        covered: set[frozenset[str]] = set()
        for first in alone:
            together = [first]
            for other in alone:
                if all(each is not other and frozenset(_names([each, other])) in pairs for each in together):
                    together.append(other)
            inside = {frozenset(names) for size in (1, 2) for names in combinations(_names(together), size)}
            if (inside & pairs) - covered:
                covered |= inside
                options = () if has_domain(key) is literal(True) else (("AllowUndefined", True),)
                self._constraints.append(
                    DraftConstraint(by, roles=self._roles(together), max_per_domain=1, options=options)
                )
        others: dict[str, list[str]] = defaultdict(list)
        for first_name, second_name in sorted(sorted(pair) for pair in pairs - covered):
            others[first_name].append(second_name)
        for name, avoided in others.items():
            yield {"By": by, "Roles": [name], "To": avoided}

    def _warn_of_unseen_pods(self, rule: PodRule, own: PodSet) -> None:
        if self._selected_elsewhere(rule, own):
            rule.origin.warn(
                "takes no account of some pods in this file, which are placed apart from its own"
            )
        elif rule.required and not self._manifest.sees_all_pods:
            bound = " and those that are bound now" if self._bound else ""
            rule.origin.warn(f"takes account only of the pods in this file{bound}, not of other submissions")
        values = set(self._bound.domains(rule.key).values())
        if len({value.lower() for value in values}) < len(values) and self._members:
            rule.origin.warn(f"treats values of {rule.key} that differ only in letter case as one domain")

    def _selected_elsewhere(self, rule: PodRule, own: PodSet) -> bool:
        """Whether a rule selects pods of the file that are not in one gang with its own."""
        return any(
            rule.selects(other.pods.labels)
            for draft, other in self._everyone
            if draft is not self._draft or not (draft.is_gang or (other.role is own.role and own.size == 1))
        )

    def _by_domain(self, kind: RuleKind, key: str, domains: Iterable[str]) -> Expr:
        """Return the condition that a slot is outside these domains or, for affinity, in one of them."""
        listed, attracts = sorted(domains), kind is RuleKind.AFFINITY
        if not (listed or attracts):
            return literal(True)
        name = _DOMAIN_LISTS[kind]
        name += str(len(self._lists)) if name in self._lists else ""
        self._lists[name] = listed
        return self._bound.while_bound(binary(in_domains(key, reference(name)), "is", attracts))

    def _roles(self, sets: Sequence[PodSet]) -> tuple[str, ...]:
        """The names of these roles in the gang's order, or none if they are all of the gang."""
        names = tuple(name for name in _names(self._members) if name in _names(sets))
        return () if len(names) == len(self._members) else names


def _names(sets: Sequence[PodSet]) -> tuple[str, ...]:
    return tuple(each.role.name for each in sets)
